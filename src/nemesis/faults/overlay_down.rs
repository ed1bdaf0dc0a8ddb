//! `overlay-down`: stops the overlay on a host, as `systemctl stop` would.

use super::{Change, FaultContext, Kind, Plan, links};
use crate::config_error::require;

pub(super) const KIND: Kind = Kind {
    name: "overlay-down",
    summary: "Stops the overlay on a node, so its address and routes vanish",
    keys: &[],
    may_be_instant: false,
    tools: &[("flock", "util-linux")],
    needs: None,
    admits: |strike, setting| {
        let why = "there is no overlay to take down; use fault = \"partition\"";
        require(setting.has_overlay, "fault", why)?;
        links::admits(strike, setting)
    },
    plan,
};

/// Faults may overlap, so each leaves a mark, and the last to end brings the overlay up. The lock
/// keeps a heal from overtaking a stop that is still under way.
fn plan(aim: &FaultContext) -> Plan {
    let id = aim.id;
    let (lock, mark) = (r#"exec 9>"$run/overlay.lock"; flock 9"#, format!(r#""$run"/down-{id}"#));
    let change = |target: usize| {
        let member = &aim.members[target];
        let mut down = format!("{lock}\nif [ -e {mark} ]; then\n{}\nfi", member.switch.down);
        if member.carries_ssh {
            down = member.workspace.delayed(&format!("stopping-{id}"), &down);
        }
        let undo = format!(
            "{lock}\nrm -f {mark}\nset -- \"$run\"/down-*\nif [ ! -e \"$1\" ]; then\n{}\nfi",
            member.switch.up
        );
        Change { apply: format!("touch {mark}\n{down}"), undo, ..Change::default() }
    };
    let all = 0..aim.members.len();
    let pairs = all.clone().flat_map(|from| all.clone().map(move |to| (from, to)));
    let is_cut = |(from, to): &(usize, usize)| {
        from != to && (aim.targets.contains(from) || aim.targets.contains(to))
    };
    // Those into a target come first, so that the probes start from hosts that SSH still reaches.
    let mut cuts: Vec<(usize, usize)> = pairs.filter(is_cut).collect();
    cuts.sort_by_key(|(from, _)| aim.targets.contains(from));
    Plan {
        cuts,
        cuts_ssh: aim.targets.iter().any(|&target| aim.members[target].carries_ssh),
        ..aim.on_targets(format!("overlay down on {}", aim.names(aim.targets)), change)
    }
}
