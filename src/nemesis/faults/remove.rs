//! `remove`: takes a member out of the cluster and stops it, and later adds it again.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal};
use crate::config_error::{Checked, require};
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, MembershipAction};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Remove {
    data: Option<DataOnReturn>,
    process: Option<String>,
}

/// What a removed member comes back with. By default its data is wiped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DataOnReturn {
    Wiped,
    Kept,
}

impl Remove {
    fn wipes(&self) -> bool {
        self.data != Some(DataOnReturn::Kept)
    }
}

impl Fault for Remove {
    const NAME: &str = "remove";
    const SUMMARY: &str =
        "Removes a member and stops it, then adds it again with its `data` wiped or kept";
    const MAY_BE_INSTANT: bool = true;
    const MAY_OVERLAP_IN_MIX: bool = false;
    const DESTROYS_DATA: bool = true;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_replaceable_member()?;
        let why = "the system's file has no [membership]; add one";
        require(step.system.has_membership, "fault", why)?;
        let why = "this system refuses a removed member's data for ever; use data = \"wiped\"";
        require(step.system.rejoins_with_data || self.wipes(), "data", why)?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let change = |target| HostChange {
            // Adding the member again stops all its processes, so the heal starts them all.
            undo: Processes::all(context.system).start_script(),
            ..processes.stop(target, Signal::Term)
        };
        let what = if self.wipes() { "removed and wiped" } else { "removed" };
        let description = format!("{} {what}", context.target_servers());
        FaultPlan {
            membership: Some(MembershipAction::Remove { wipe: self.wipes() }),
            ..processes.stopping_plan(description, context, change)
        }
    }

    fn draw(draw: &mut MixDraw) -> Remove {
        let keeps_data = draw.system.rejoins_with_data && draw.rng.bool();
        Remove { data: keeps_data.then_some(DataOnReturn::Kept), process: None }
    }

    fn simpler(&self) -> Vec<Remove> {
        match self.data {
            Some(_) => vec![Remove { data: None, process: self.process.clone() }],
            None => Vec::new(),
        }
    }
}
