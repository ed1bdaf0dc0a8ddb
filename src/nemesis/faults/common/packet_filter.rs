//! Dropping packets with nftables, and the key `ports`, which says whose packets.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::links::AffectedLinks;
use crate::config_error::{Checked, require, unknown};
use crate::ids::NodeId;
use crate::nemesis::environment::Environment;
use crate::nemesis::fault::MixDraw;
use crate::nemesis::need::{KernelFeature, Need};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, Magnitude, NetworkEffect};
use crate::words::comma_separated;

pub(crate) const NEEDS: &[Need] = &[
    Need::Tool { program: "nft", package: "nftables" },
    // A probe dials a port with bash's /dev/tcp.
    Need::Tool { program: "bash", package: "bash" },
    Need::Kernel(KernelFeature {
        name: "nftables",
        test: "nft --check 'add table inet keelhaul_check'",
        tool: "nft",
        remedy: "modprobe nf_tables",
    }),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a port is a number from 1 to 65535, or a name such as \"raft\"")]
pub(crate) enum Port {
    Number(NonZeroU16),
    Named(String),
}

impl Port {
    /// The ports between nodes that this means. Several systems may have a port of one name.
    pub fn among_peer_ports(&self, environment: &Environment) -> Vec<u16> {
        let is_meant = |(name, number): &&(String, u16)| match self {
            Port::Number(wanted) => wanted.get() == *number,
            Port::Named(wanted) => wanted == name,
        };
        environment.peer_ports.iter().filter(is_meant).map(|&(_, number)| number).collect()
    }
}

/// Draws the key `ports` for a hunt. With only one port between nodes, it would change nothing.
pub(crate) fn explore_ports(draw: &mut MixDraw) -> Option<Vec<Port>> {
    let ports = draw.peer_ports;
    let (name, _) = draw.sometimes(ports).filter(|_| ports.len() > 1)?;
    Some(vec![Port::Named(name)])
}

pub(crate) fn validate_ports(ports: Option<&[Port]>, environment: &Environment) -> Checked<()> {
    let Some(ports) = ports else { return Ok(()) };
    let why = "name at least one port, or leave `ports` out to cut all traffic";
    require(!ports.is_empty(), "ports", why)?;
    for port in ports.iter().filter(|port| port.among_peer_ports(environment).is_empty()) {
        match port {
            Port::Number(_) => {
                let why = "with no overlay, only the ports between nodes may be cut";
                require(environment.has_overlay, "ports", why)?;
            }
            Port::Named(name) => {
                let known = environment.peer_ports.iter().map(|(name, _)| name);
                return Err(unknown("ports", "port", name, known));
            }
        }
    }
    Ok(())
}

/// The destination ports that a fault affects, in order. Empty for all traffic.
pub(crate) fn port_numbers(ports: Option<&[Port]>, environment: &Environment) -> Vec<u16> {
    let mut numbers = BTreeSet::new();
    if ports.is_none() && !environment.has_overlay {
        // Dropping all traffic on the hosts' own network could cut SSH too.
        numbers.extend(environment.peer_port_numbers());
    }
    for port in ports.into_iter().flatten() {
        match port {
            Port::Number(number) => numbers.extend([number.get()]),
            Port::Named(_) => numbers.extend(port.among_peer_ports(environment)),
        }
    }
    numbers.into_iter().collect()
}

/// Drops `percent` of the packets on some links, or all of them.
pub(crate) fn plan(
    mut description: String,
    affected: AffectedLinks,
    ports: Option<&[Port]>,
    percent: Option<u8>,
    context: &FaultContext,
) -> FaultPlan {
    let ports = port_numbers(ports, context.environment);
    let mut conditions = String::new();
    if !ports.is_empty() {
        let list = comma_separated(&ports);
        description += &format!(" on port {list}");
        conditions += &format!("meta l4proto {{ tcp, udp }} th dport {{ {list} }} ");
    }
    if let Some(percent) = percent {
        conditions += &format!("numgen random mod 100 < {percent} ");
    }
    let change = |receiver: NodeId| {
        let senders: Vec<IpAddr> =
            affected.senders_to(receiver).map(|node| context.members[node].address).collect();
        drop_on_arrival(receiver, &senders, &conditions, context)
    };
    let changes = context.members.keys().filter_map(change).collect();
    let magnitude = percent.map_or(Magnitude::Cut, |percent| Magnitude::Loss { percent });
    FaultPlan {
        description,
        changes,
        targets: affected.targets,
        network: NetworkEffect { links: affected.links, ports, magnitude },
        ..FaultPlan::default()
    }
}

/// Packets are dropped by their receiver, since a drop on the way out would give the sender an
/// error. None if the receiver has no `senders` to drop packets from.
fn drop_on_arrival(
    receiver: NodeId,
    senders: &[IpAddr],
    conditions: &str,
    context: &FaultContext,
) -> Option<HostChange> {
    let family = if senders.first()?.is_ipv6() { "ip6" } else { "ip" };
    // Each fault has a table, so that healing is one step and touches nobody else's rules.
    let table = format!("table inet keelhaul_{}", context.id);
    let senders = comma_separated(senders);
    let rule = format!("{family} saddr {{ {senders} }} {conditions}counter drop");
    let member = &context.members[receiver];
    // The hook `input` would see a relayed packet with the relay's port, and would also see the
    // bytes that the relay hands over in a peer's name. Those have crossed the link already.
    let (hook, scope) = if member.is_relayed {
        ("prerouting", format!("iifname != lo {family} daddr {} ", member.address))
    } else {
        ("input", String::new())
    };
    let chain = format!("chain cut {{ type filter hook {hook} priority -300; {scope}{rule}; }}");
    let count = format!(r"nft list {table} | sed -n 's/.*counter packets \([0-9]*\).*/\1/p'");
    Some(HostChange {
        node: receiver,
        apply: format!("nft 'add {table} {{ {chain}; }}'"),
        // Adding the table first lets the deletion succeed when there is none.
        undo: format!("nft 'add {table}; delete {table}'"),
        confirm: None,
        count_drops: Some(count),
    })
}
