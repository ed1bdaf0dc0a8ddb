//! `pause`: freezes a server with SIGSTOP, and resumes it.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes};
use crate::config_error::Checked;
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pause {
    process: Option<String>,
}

impl Fault for Pause {
    const NAME: &str = "pause";
    const SUMMARY: &str = "Freezes a server with SIGSTOP, and resumes it";
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let change = |target| {
            let pause = processes.script(|process| format!("pause {process}"));
            let resume = processes.script(|process| format!("resume {process}"));
            let confirm = processes.script(check_paused) + "\necho 'the kernel showed it stopped'";
            HostChange::new(target, pause, resume).confirmed_by(confirm)
        };
        let description = format!("{} paused", processes.describe(context));
        let plan = context.on_targets(description, change);
        FaultPlan { servers: Some(ServerEffect::Impaired), ..plan }
    }

    fn draw(_: &mut MixDraw) -> Pause {
        Pause { process: None }
    }

    fn explore(draw: &mut MixDraw) -> Pause {
        Pause { process: processes::explore(draw) }
    }

    fn simpler(&self) -> Vec<Pause> {
        Vec::new()
    }
}

/// `alive` sets `$state` to the kernel's letter for the process, which is T while it is stopped.
fn check_paused(process: &str) -> String {
    format!(
        r#"alive {process}
        [ "$state" = T ]
        family_is_paused {process} || {{ echo 'because a child still runs'; exit 1; }}"#
    )
}
