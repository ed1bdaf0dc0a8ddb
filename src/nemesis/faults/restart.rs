//! `restart`: shuts a server down gracefully, and starts it again.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal};
use crate::config_error::{Checked, require};
use crate::nemesis::fault::{Fault, InMix, MixDraw, StepContext};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Restart {
    process: Option<String>,
}

impl Fault for Restart {
    const NAME: &str = "restart";
    const SUMMARY: &str = "Shuts a server down in good order, and starts it again. Aimed at `each`, a rolling restart";
    const MAY_BE_INSTANT: bool = true;
    const IN_MIX: InMix = InMix::ByDefault;

    fn validate(&self, step: &StepContext) -> Checked<()> {
        let why = "give the server's `unit`, or its `stop` and `start`, in [system.attach]";
        require(step.system.is_deployed || step.system.stop_and_start.is_some(), "fault", why)?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let description = format!("{} restarted", processes.describe(context));
        processes.stopping_plan(description, context, |target| {
            match &context.system.stop_and_start {
                // The exit status of a server that keelhaul did not start is not to be had.
                Some((stop, start)) => HostChange::new(target, stop.clone(), start.clone())
                    .confirmed_by(confirm_closed(context.system.raft_port)),
                None => processes.stop(target, Signal::Term),
            }
        })
    }

    fn draw(draw: &mut MixDraw) -> Restart {
        draw.maybe_instant();
        Restart { process: None }
    }

    fn explore(draw: &mut MixDraw) -> Restart {
        Restart { process: processes::explore(draw) }
    }

    fn simpler(&self) -> Vec<Restart> {
        Vec::new()
    }
}

fn confirm_closed(port: u16) -> String {
    format!("[ -z \"$(ss -Hltn sport = :{port})\" ]\necho 'its port closed'")
}
