//! `overlay-down`: stops the overlay on a host, as `systemctl stop` would.

use serde::{Deserialize, Serialize};

use super::common::links;
use crate::config_error::{Checked, require};
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, NetworkEffect};

/// Keeps a heal from overtaking a stop that is still under way.
const TAKE_LOCK: &str = r#"exec 9>"$run/overlay.lock"; flock 9"#;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct OverlayDown {}

impl Fault for OverlayDown {
    const NAME: &str = "overlay-down";
    const SUMMARY: &str = "Stops the overlay on a node, so its address and routes vanish";
    const NEEDS: &[Need] = &[Need::Tool { program: "flock", package: "util-linux" }];
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let why = "there is no overlay to take down; use fault = \"partition\"";
        require(step.environment.has_overlay, "fault", why)?;
        links::require_a_link(step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let description = format!("overlay down on {}", context.target_names());
        FaultPlan {
            network: NetworkEffect { links: links_of_targets(context), ..NetworkEffect::default() },
            cuts_ssh: context.targets.iter().any(|&target| context.members[target].carries_ssh),
            ..context.on_targets(description, |target| stop_overlay(target, context))
        }
    }

    fn draw(_: &mut MixDraw) -> OverlayDown {
        OverlayDown {}
    }

    fn simpler(&self) -> Vec<OverlayDown> {
        Vec::new()
    }
}

/// Outages of one host may overlap. So each leaves a marker file there, and only the last to be
/// healed brings the overlay up.
fn stop_overlay(target: NodeId, context: &FaultContext) -> HostChange {
    let member = &context.members[target];
    let marker = format!(r#""$run"/down-{}"#, context.id);
    let mut stop = format!("{TAKE_LOCK}\nif [ -e {marker} ]; then\n{}\nfi", member.switch.down);
    if member.carries_ssh {
        stop = member.workspace.delayed(&format!("stopping-{}", context.id), &stop);
    }
    let undo = format!(
        "{TAKE_LOCK}\nrm -f {marker}\nset -- \"$run\"/down-*\nif [ ! -e \"$1\" ]; then\n{}\nfi",
        member.switch.up
    );
    HostChange::new(target, format!("touch {marker}\n{stop}"), undo)
}

/// Every link to or from a target.
fn links_of_targets(context: &FaultContext) -> Vec<(NodeId, NodeId)> {
    let is_target = |node: NodeId| context.targets.contains(&node);
    let mut links = Vec::new();
    for from in context.members.keys() {
        for to in context.members.keys() {
            if from != to && (is_target(from) || is_target(to)) {
                links.push((from, to));
            }
        }
    }
    // The links into a target come first, so that probes start from hosts that SSH still reaches.
    links.sort_by_key(|&(from, _)| is_target(from));
    links
}
