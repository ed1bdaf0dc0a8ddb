//! `kill`: ends a server with SIGKILL, and starts it again.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal};
use crate::config_error::Checked;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Kill {
    process: Option<String>,
}

impl Fault for Kill {
    const NAME: &str = "kill";
    const SUMMARY: &str =
        "Ends a server with SIGKILL, and starts it again: at once, or after the `duration`";
    const MAY_BE_INSTANT: bool = true;
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let description = format!("{} killed", processes.describe(context));
        processes.stopping_plan(description, context, |target| processes.stop(target, Signal::Kill))
    }

    fn draw(draw: &mut MixDraw) -> Kill {
        draw.maybe_instant();
        Kill { process: None }
    }

    fn explore(draw: &mut MixDraw) -> Kill {
        Kill { process: processes::explore(draw) }
    }

    fn simpler(&self) -> Vec<Kill> {
        Vec::new()
    }
}
