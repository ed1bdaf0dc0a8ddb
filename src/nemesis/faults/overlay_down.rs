//! `overlay-down`: stops the overlay on one host, as `systemctl stop` would.

use super::{Aim, Change, Kind, Plan};

pub(super) const KIND: Kind = Kind {
    name: "overlay-down",
    summary: "Stops the overlay on a node, so its address and routes vanish",
    selective: false,
    tools: &[("flock", "util-linux")],
    plan,
};

/// Faults may overlap, so each leaves a mark, and the last to end brings the overlay up. The lock
/// keeps a heal from overtaking a stop that is still under way.
fn plan(aim: &Aim) -> Plan {
    let (member, id) = (&aim.members[aim.target], aim.id);
    let (lock, mark) = (r#"exec 9>"$run/overlay.lock"; flock 9"#, format!(r#""$run"/down-{id}"#));
    let mut down = format!("{lock}\nif [ -e {mark} ]; then\n{}\nfi", member.switch.down);
    if member.carries_ssh {
        down = member.workspace.delayed(&format!("stopping-{id}"), &down);
    }
    let apply = format!("touch {mark}\n{down}");
    let undo = format!(
        "{lock}\nrm -f {mark}\nset -- \"$run\"/down-*\nif [ ! -e \"$1\" ]; then\n{}\nfi",
        member.switch.up
    );
    Plan {
        description: format!("overlay down on {}", aim.name()),
        cuts: aim.incoming().chain(aim.outgoing()).collect(),
        cuts_ssh: member.carries_ssh,
        changes: vec![Change { member: aim.target, apply, undo, count: None }],
    }
}
