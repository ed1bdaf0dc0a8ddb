//! `overlay-down`: stops the overlay's daemon on one host, as `systemctl stop` would.

use super::{Aim, Change, Kind, Plan};
use crate::overlay::nebula;

pub(super) const KIND: Kind = Kind {
    name: "overlay-down",
    summary: "Stops the overlay's daemon on a node, so its address and routes vanish",
    selective: false,
    tools: &[],
    plan,
};

fn plan(aim: &Aim) -> Plan {
    let (apply, undo) = nebula::down_and_up(&aim.id.to_string());
    Plan {
        description: format!("overlay down on {}", aim.name()),
        cuts: aim.outgoing().chain(aim.incoming()).collect(),
        changes: vec![Change { member: aim.target, apply, undo, count: None }],
    }
}
