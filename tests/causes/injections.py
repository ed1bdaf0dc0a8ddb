"""Scenarios that make a cluster's leader flap for a known cause, drawn at random."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

Table = dict[str, object]

RAFT_SYSTEMS = ("etcd", "consul", "nomad")
# A flap takes three losses. The fourth fault allows for one that costs no loss.
FAULTS_IN_A_RUN = 4


@dataclass
class Injection:
    """What one run does to its cluster."""

    summary: str
    steps: list[Table]
    config: Table = field(default_factory=dict)
    overlay: str = "none"


@dataclass(frozen=True)
class Row:
    """A row of the table of results."""

    name: str
    draw: Callable[[Random], Injection]
    systems: tuple[str, ...] = RAFT_SYSTEMS
    # In a control nothing is wrong, so no cause may be named. Any other row's name is its cause.
    is_control: bool = False


def duration(random: Random, shortest: float, longest: float) -> str:
    """A duration between two numbers of seconds."""
    return f"{round(random.uniform(shortest, longest) * 1000)}ms"


def on_each_leader(random: Random, fault: Table) -> list[Table]:
    """The fault several times, each time on whichever node leads by then."""
    steps: list[Table] = []
    for _ in range(FAULTS_IN_A_RUN):
        steps.append({**fault, "target": "leader"})
        steps.append({"until": "healthy"})
        steps.append({"wait": duration(random, 2, 4)})
    return steps


def slow_disk(random: Random) -> Injection:
    latency = random.randint(2500, 5000)
    length = latency + 500
    fault: Table = {"fault": "slow-disk", "latency": f"{latency}ms", "duration": f"{length}ms"}
    return Injection(f"each leader's syncs take {latency}ms", on_each_leader(random, fault))


def disk_full(random: Random) -> Injection:
    length = duration(random, 4, 7)
    fault: Table = {"fault": "disk-full", "duration": length}
    return Injection(f"each leader's disk full for {length}", on_each_leader(random, fault))


def stalled(random: Random) -> Injection:
    length = duration(random, 2.5, 5)
    fault: Table = {"fault": "pause", "duration": length}
    if random.choice([True, False]):
        fault |= {"fault": "starve", "stall": length}
    return Injection(f"{fault['fault']} of each leader for {length}", on_each_leader(random, fault))


def restarts(random: Random) -> Injection:
    length = duration(random, 2, 5)
    fault: Table = {"fault": "kill", "duration": length}
    return Injection(f"each leader killed for {length}", on_each_leader(random, fault))


def network(random: Random) -> Injection:
    length = duration(random, 3, 6)
    kind = random.choice(["partition", "overlay-down"])
    overlay = "nebula" if kind == "overlay-down" else "none"
    fault: Table = {"fault": kind, "duration": length}
    if random.choice(["leader", "follower"]) == "leader":
        steps = on_each_leader(random, fault)
        return Injection(f"{kind} of each leader for {length}", steps, overlay=overlay)
    pause = duration(random, 4, 6)
    blinks: Table = {"target": "follower", "repeat": FAULTS_IN_A_RUN, "pause": pause}
    return Injection(f"{kind} of one follower for {length}", [fault | blinks], overlay=overlay)


def short_timeout(random: Random) -> Injection:
    heartbeat = random.randint(1, 2)
    timeout = random.randint(5 * heartbeat, 10)
    config: Table = {"heartbeat-interval": heartbeat, "election-timeout": timeout}
    return Injection(f"an election timeout of {timeout}ms", [{"wait": "20s"}], config)


def lock_store(random: Random) -> Injection:
    # Vault bears an outage of Consul for 10 s.
    length = duration(random, 14, 17)
    outage: list[Table] = [
        {"fault": "kill", "of": "consul", "target": "all", "duration": length},
        {"until": "healthy"},
        {"wait": duration(random, 1, 3)},
    ]
    return Injection(f"every Consul server killed for {length}", outage * FAULTS_IN_A_RUN)


def healthy(random: Random) -> Injection:
    return Injection("noise alone", [*noise(random), {"wait": duration(random, 8, 12)}])


def planned_restarts(_: Random) -> Injection:
    return Injection("each node restarted once, in turn", [{"fault": "restart", "target": "each"}])


ROWS = [
    Row("slow-disk", slow_disk),
    Row("disk-full", disk_full),
    Row("stalled", stalled),
    Row("restarts", restarts),
    Row("network", network),
    # Consul and Nomad take no timeout under a second, which ordinary work in a lab never reaches.
    Row("short-timeout", short_timeout, systems=("etcd",)),
    Row("lock-store", lock_store, systems=("vault",)),
    Row("healthy", healthy, is_control=True),
    Row("planned-restarts", planned_restarts, is_control=True),
]


def noise(random: Random) -> list[Table]:
    """A fault on a follower that may leave lines in the logs, and is too small to cost a loss."""
    faults: list[Table] = [
        {"fault": "pause", "duration": duration(random, 0.1, 0.3)},
        {"fault": "loss", "percent": random.randint(1, 3), "duration": "2s"},
    ]
    return [random.choice(faults) | {"target": "follower"}, {"wait": "1s"}]


def scenario(system: str, injection: Injection, random: Random) -> str:
    """The text of a scenario with the injection, and with noise before and after it."""
    document: Table = {
        "description": injection.summary,
        "system": {"name": system, "config": injection.config},
        "overlay": {"use": injection.overlay},
        "workload": {"rate": random.randint(20, 60), "clients": 1},
        "stability": {"settle": "2s", "recover_within": "30s"},
        "nemesis": {"steps": [{"wait": "2s"}, *noise(random), *injection.steps, *noise(random)]},
    }
    return "".join(f"{key} = {to_toml(value)}\n" for key, value in document.items())


def to_toml(value: object) -> str:
    """Python's library reads TOML, and does not write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {to_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(to_toml, value)) + "]"
    return json.dumps(value)
