//! `partition`: loses packets between one node and the others.

use super::{Aim, Change, Kind, Plan};
use crate::nemesis::schedule::Direction;

pub(super) const KIND: Kind = Kind {
    name: "partition",
    summary: "Silently drops a node's overlay packets: both ways or one, on all ports or some",
    selective: true,
    tools: &[("nft", "nftables"), ("bash", "bash")],
    plan,
};

fn plan(aim: &Aim) -> Plan {
    let name = aim.name();
    let (cuts, what): (Vec<_>, _) = match aim.strike.direction {
        Direction::Both => {
            (aim.outgoing().chain(aim.incoming()).collect(), format!("{name} partitioned"))
        }
        Direction::Out => (aim.outgoing().collect(), format!("packets from {name} dropped")),
        Direction::In => (aim.incoming().collect(), format!("packets to {name} dropped")),
    };
    let ports = aim.strike.ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
    let description = if ports.is_empty() { what } else { format!("{what} on port {ports}") };
    let changes =
        (0..aim.members.len()).filter_map(|member| drop_at(aim, member, &cuts, &ports)).collect();
    Plan { description, cuts, cuts_ssh: false, changes }
}

/// Packets are dropped as they arrive: a drop on the way out would give the sender an error.
fn drop_at(aim: &Aim, member: usize, cuts: &[(usize, usize)], ports: &str) -> Option<Change> {
    let senders = cuts
        .iter()
        .filter(|&&(_, to)| to == member)
        .map(|&(from, _)| aim.members[from].address.to_string());
    let senders =
        Some(senders.collect::<Vec<_>>().join(", ")).filter(|senders| !senders.is_empty())?;
    let on_ports = if ports.is_empty() {
        String::new()
    } else {
        format!("meta l4proto {{ tcp, udp }} th dport {{ {ports} }}")
    };
    // A table a fault, so that healing is one step and touches nobody else's rules.
    let table = format!("table inet keelhaul_{}", aim.id);
    let ip = if aim.members[member].address.is_ipv6() { "ip6" } else { "ip" };
    let chain = format!(
        "type filter hook input priority -300; {ip} saddr {{ {senders} }} {on_ports} counter drop;"
    );
    Some(Change {
        member,
        apply: format!("nft 'add {table} {{ chain cut {{ {chain} }}; }}'"),
        undo: format!("nft 'add {table}; delete {table}'"),
        count: Some(format!(r"nft list {table} | sed -n 's/.*counter packets \([0-9]*\).*/\1/p'")),
    })
}
