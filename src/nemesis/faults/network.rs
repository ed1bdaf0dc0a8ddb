//! `partition`, `loss` and `delay`: what happens to the packets on some links.

use std::net::IpAddr;
use std::time::Duration;

use super::links::{self, Links, links};
use super::{Change, FaultContext, Kind, Need, Plan};
use crate::config_error::require;
use crate::nemesis::schedule::{Direction, Shape};
use crate::overlay::delay::Lane;
use crate::time::nanos;
use crate::words::format_duration;

const LONGEST_DELAY: Duration = Duration::from_secs(5);

pub(super) const PARTITION: Kind = Kind {
    name: "partition",
    summary: "Silently drops packets: of one node, halves, a bridge, a ring or one link; both ways or one",
    keys: &["shape", "direction", "ports"],
    may_be_instant: false,
    tools: &[("nft", "nftables"), ("bash", "bash")],
    needs: None,
    admits: links::admits,
    plan: dropping,
};

pub(super) const LOSS: Kind = Kind {
    name: "loss",
    summary: "Drops a `percent` of the packets on such links",
    keys: &["percent", "shape", "direction", "ports"],
    admits: |strike, setting| {
        let fits = strike.step.percent.is_some_and(|percent| (1..100).contains(&percent));
        require(fits, "percent", "give a `percent` from 1 to 99")?;
        links::admits(strike, setting)
    },
    ..PARTITION
};

pub(super) const DELAY: Kind = Kind {
    name: "delay",
    summary: "Holds each packet on such links for a `delay`, give or take a `jitter`",
    keys: &["delay", "jitter", "shape", "direction"],
    may_be_instant: false,
    tools: &[("tc", "iproute2")],
    needs: Some(Need::Netem),
    admits: |strike, setting| {
        let why = "keelhaul slows only a device of its own; use the overlay nebula or wireguard";
        require(setting.owns_overlay, "fault", why)?;
        let delay = strike.step.delay.unwrap_or_default();
        let fits = (Duration::from_millis(1)..=LONGEST_DELAY).contains(&delay);
        require(fits, "delay", "give a `delay` from \"1ms\" to \"5s\"")?;
        require(
            strike.step.jitter < Some(delay),
            "jitter",
            "the jitter must be less than the delay",
        )?;
        links::admits(strike, setting)
    },
    plan: delaying,
};

/// The other ends of the pairs in which `end` is `member`.
fn addresses(
    aim: &FaultContext,
    pairs: impl Iterator<Item = (usize, usize)>,
    member: usize,
) -> Vec<IpAddr> {
    pairs.filter(|&(end, _)| end == member).map(|(_, other)| aim.members[other].address).collect()
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn dropping(aim: &FaultContext) -> Plan {
    let (Links { targets, cuts, words }, step) = (links(aim), &aim.strike.step);
    let ports = joined(&aim.strike.ports);
    let is_isolation = step.direction.unwrap_or_default() == Direction::Both
        && matches!(step.shape.unwrap_or_default(), Shape::Isolate | Shape::Halves);
    let what = match step.percent {
        Some(percent) => format!("{percent}% of packets {words} dropped"),
        None if is_isolation => format!("{} partitioned", aim.names(&targets)),
        None => format!("packets {words} dropped"),
    };
    let mut condition = String::new();
    if !ports.is_empty() {
        condition += &format!("meta l4proto {{ tcp, udp }} th dport {{ {ports} }} ");
    }
    condition.extend(step.percent.map(|percent| format!("numgen random mod 100 < {percent} ")));

    // Packets are dropped as they arrive: a drop on the way out would give the sender an error.
    let drop_at = |member: usize| {
        let senders = addresses(aim, cuts.iter().map(|&(from, to)| (to, from)), member);
        let ip = if senders.first()?.is_ipv6() { "ip6" } else { "ip" };
        // A table a fault, so that healing is one step and touches nobody else's rules.
        let table = format!("table inet keelhaul_{}", aim.id);
        let rule = format!("{ip} saddr {{ {} }} {condition}counter drop", joined(&senders));
        Some(Change {
            member,
            apply: format!(
                "nft 'add {table} {{ chain cut {{ type filter hook input priority -300; {rule}; }}; }}'"
            ),
            undo: format!("nft 'add {table}; delete {table}'"),
            count: Some(format!(
                r"nft list {table} | sed -n 's/.*counter packets \([0-9]*\).*/\1/p'"
            )),
            witness: None,
        })
    };
    Plan {
        description: if ports.is_empty() { what } else { format!("{what} on port {ports}") },
        changes: (0..aim.members.len()).filter_map(drop_at).collect(),
        partial: step.percent.is_some(),
        targets,
        cuts,
        ..Plan::default()
    }
}

fn delaying(aim: &FaultContext) -> Plan {
    let (Links { targets, cuts, words }, step) = (links(aim), &aim.strike.step);
    let (delay, jitter) = (step.delay.unwrap_or_default(), step.jitter.unwrap_or_default());
    let lane = Lane::of_fault(aim.id);
    let delay_at = |member: usize| {
        let receivers = addresses(aim, cuts.iter().copied(), member);
        Some(Change {
            member,
            witness: Some(lane.witness(*receivers.first()?, delay - jitter)),
            apply: lane.add(&receivers, delay, jitter),
            undo: lane.remove(),
            count: None,
        })
    };
    Plan {
        description: format!("packets {words} delayed by {}", format_duration(nanos(delay))),
        changes: (0..aim.members.len()).filter_map(delay_at).collect(),
        partial: true,
        witnesses_heal: true,
        targets,
        cuts,
        ..Plan::default()
    }
}
