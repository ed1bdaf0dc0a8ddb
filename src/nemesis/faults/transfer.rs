//! `transfer`: tells the leader to hand the lead over.

use serde::{Deserialize, Serialize};

use crate::config_error::{Checked, require};
use crate::nemesis::environment::TestedSystem;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan, MembershipAction};
use crate::nemesis::target::Target;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Transfer {}

impl Fault for Transfer {
    const NAME: &str = "transfer";
    const SUMMARY: &str = "Tells the leader to hand over to another voter";
    const MAY_BE_INSTANT: bool = true;
    const NEEDS: &[Need] = &[Need::LeaderTransfer];
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let mut why = "this system cannot be told to hand the lead over; use `restart`.".to_owned();
        why += &match step.system.transfer_since {
            Some(since) => format!(" ({} can from {since}.)", step.system.title),
            None => " (Its file has no [transfer].)".to_owned(),
        };
        require(step.system.may_transfer, "fault", &why)?;
        let why = "a lone node has no successor; use at least 2 nodes";
        require(step.node_count() >= 2, "fault", why)?;
        let why = "only the \"leader\" can hand over";
        require(matches!(step.target, Target::Leader(_)), "target", why)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        FaultPlan {
            description: format!("{} told to hand over", context.target_servers()),
            targets: context.targets.to_vec(),
            membership: Some(MembershipAction::Transfer),
            ..FaultPlan::default()
        }
    }

    fn draw(draw: &mut MixDraw) -> Transfer {
        draw.target = draw.leader_if_any();
        draw.duration = None;
        Transfer {}
    }

    fn simpler(&self) -> Vec<Transfer> {
        Vec::new()
    }

    fn is_sure_to_work(system: &TestedSystem) -> bool {
        system.can_transfer
    }
}
