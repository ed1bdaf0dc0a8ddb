//! `lag`: makes the bytes of TCP connections arrive late, after TCP has acknowledged them.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::common::links::{self, Direction, Shape};
use super::common::packet_filter::{self, Port};
use crate::config_error::{Checked, require};
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::{KernelFeature, Need};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, Magnitude, NetworkEffect};
use crate::overlay::relay::RelayOrder;
use crate::time::nanos;
use crate::words::{comma_separated, format_duration};

/// The relay's clock counts hundredths of a second.
const SHORTEST: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Lag {
    shape: Option<Shape>,
    direction: Option<Direction>,
    ports: Option<Vec<Port>>,
    #[serde(with = "humantime_serde")]
    latency: Option<Duration>,
    #[serde(with = "humantime_serde")]
    ramp: Option<Duration>,
    /// Holds all bytes until the heal, instead of for a `latency`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hold: bool,
}

impl Lag {
    fn validate_times(&self, duration: Duration) -> Checked<()> {
        if self.hold {
            let why = "`hold` keeps every byte until the heal; leave this key out, or `hold`";
            require(self.latency.is_none(), "latency", why)?;
            return require(self.ramp.is_none(), "ramp", why);
        }
        let why = "give a `latency` from \"20ms\" to \"10m\", or hold = true";
        require((SHORTEST..=LONGEST).contains(&self.latency.unwrap_or_default()), "latency", why)?;
        let why = "the latency would never be reached; make the `ramp` no longer than the duration";
        require(self.ramp.unwrap_or_default() <= duration, "ramp", why)
    }

    fn describe(&self, links: &str, ports: &[u16]) -> String {
        let in_words = |time: Duration| format_duration(nanos(time));
        let mut description = format!("bytes {links}");
        if self.ports.is_some() {
            description += &format!(" on port {}", comma_separated(ports));
        }
        match (self.latency, self.ramp) {
            (None, _) => description + " held",
            (Some(latency), None) => format!("{description} late by {}", in_words(latency)),
            (Some(latency), Some(ramp)) => {
                format!("{description} late by {} after {}", in_words(latency), in_words(ramp))
            }
        }
    }
}

impl Fault for Lag {
    const NAME: &str = "lag";
    const SUMMARY: &str = "Makes the bytes of TCP connections on such links late by a `latency`, \
                           which may grow over a `ramp`; or can `hold` them all";
    const NEEDS: &[Need] = &[
        Need::Tool { program: "perl", package: "perl-base" },
        Need::Tool { program: "nft", package: "nftables" },
        Need::Kernel(KernelFeature {
            name: "nftables-nat",
            test: "nft --check 'add table ip keelhaul_check { chain output { \
                   type nat hook output priority 0; tcp dport 1 dnat to 127.0.0.1; }; }'",
            tool: "nft",
            remedy: "modprobe -a nft_nat nft_chain_nat, or leave `lag` out",
        }),
        Need::Relay,
    ];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let environment = step.environment;
        let why = "connections must pass through a relay from their start, so `lag` is only for \
                   servers that keelhaul deploys; a running cluster takes `partition` and `loss`";
        require(environment.systems.iter().all(|system| system.is_deployed), "fault", why)?;
        let why = "the system's file has no `peer_ports`; name the ports between its nodes there";
        require(!environment.peer_ports.is_empty(), "fault", why)?;

        packet_filter::validate_ports(self.ports.as_deref(), environment)?;
        let is_relayed = |port: &Port| !port.among_peer_ports(environment).is_empty();
        let relayed = comma_separated(&environment.peer_port_numbers());
        let why = format!("only the ports between nodes pass through the relay: {relayed}");
        require(self.ports.iter().flatten().all(is_relayed), "ports", &why)?;

        self.validate_times(step.duration)?;
        links::validate(self.shape, self.direction, step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let affected = links::choose(self.shape, self.direction, context);
        let ports = match self.ports.as_deref() {
            None => context.environment.peer_port_numbers(),
            named => packet_filter::port_numbers(named, context.environment),
        };
        let change = |receiver: NodeId| {
            let senders: Vec<IpAddr> =
                affected.senders_to(receiver).map(|node| context.members[node].address).collect();
            let ramp = self.ramp.unwrap_or_default();
            let order =
                RelayOrder { id: context.id, senders, ports: &ports, latency: self.latency, ramp };
            let change = HostChange::new(receiver, order.give_script(), order.withdraw_script());
            (!order.senders.is_empty()).then(|| change.confirmed_by(order.confirm_script()))
        };
        let changes = context.members.keys().filter_map(change).collect();
        // A hold lasts until it has been confirmed, however short its duration.
        let longest = self.latency.unwrap_or(context.duration.max(Duration::from_secs(1)));
        FaultPlan {
            description: self.describe(&affected.description, &ports),
            changes,
            targets: affected.targets,
            network: NetworkEffect {
                links: affected.links,
                ports,
                magnitude: Magnitude::Delay { longest },
            },
            is_confirmed_by_any_host: true,
            confirm_fails_once_healed: true,
            ..FaultPlan::default()
        }
    }

    fn draw(draw: &mut MixDraw) -> Lag {
        let direction = Some(draw.one_of(&[Direction::Both, Direction::In, Direction::Out]));
        let latency = draw.one_of(&[None, Some(300), Some(1500), Some(4000)]);
        let latency = latency.map(Duration::from_millis);
        let has_ramp = latency.is_some() && draw.rng.bool();
        let ramp = draw.duration.filter(|_| has_ramp).map(|duration| duration / 2);
        Lag { direction, latency, ramp, hold: latency.is_none(), ..Lag::default() }
    }

    fn explore(draw: &mut MixDraw) -> Lag {
        let (shape, direction) = links::explore(draw);
        let ports = packet_filter::explore_ports(draw);
        let latency = draw.size();
        // To a server's timers, a hold or a sudden lag is much like a partition, so both are rare.
        let ramp = match draw.sometimes(&[true, false]) {
            Some(true) => return Lag { shape, direction, ports, hold: true, ..Lag::default() },
            Some(false) => None,
            None => Some(latency),
        };
        // The fault has to outlast its ramp, and the first bytes that are as late as they get.
        draw.duration = draw.duration.map(|time| time.max(latency) + ramp.unwrap_or_default());
        Lag { shape, direction, ports, latency: Some(latency), ramp, hold: false }
    }

    fn simpler(&self) -> Vec<Lag> {
        let mut versions = Vec::new();
        if self.shape.is_some() {
            versions.push(Lag { shape: None, ..self.clone() });
        }
        if self.direction.is_some() {
            versions.push(Lag { direction: None, ..self.clone() });
        }
        if self.ports.is_some() {
            versions.push(Lag { ports: None, ..self.clone() });
        }
        if self.ramp.is_some() {
            versions.push(Lag { ramp: None, ..self.clone() });
        }
        let half = Duration::from_millis(self.latency.unwrap_or_default().as_millis() as u64 / 2);
        if half >= SHORTEST {
            versions.push(Lag { latency: Some(half), ..self.clone() });
        }
        versions
    }
}

#[cfg(test)]
mod tests {
    use crate::ids::SystemId;
    use crate::nemesis::fixtures::{environment, schedule};

    #[test]
    fn keys_that_make_no_sense_and_running_clusters_are_refused() {
        let refused_key = |keys: &str, is_deployed: bool| {
            let mut environment = environment(3);
            environment.systems[SystemId::default()].is_deployed = is_deployed;
            let step = format!("fault = 'lag', target = 'n1', duration = '5s', {keys}");
            schedule(&[&step]).expand(&environment, 1).err().map(|error| error.key)
        };
        let cases = [
            ("hold = true, ports = ['raft', 8301]", None),
            ("latency = '1s', ramp = '5s'", None),
            ("direction = 'in'", Some("latency")),
            ("latency = '5ms'", Some("latency")),
            ("latency = '1s', hold = true", Some("latency")),
            ("ramp = '1s', hold = true", Some("ramp")),
            ("latency = '1s', ramp = '6s'", Some("ramp")),
            ("latency = '1s', ports = [22]", Some("ports")),
        ];
        for (keys, expected) in cases {
            assert_eq!(refused_key(keys, true).as_deref(), expected, "{keys}");
        }
        assert_eq!(refused_key("hold = true", false).as_deref(), Some("fault"));
    }
}
