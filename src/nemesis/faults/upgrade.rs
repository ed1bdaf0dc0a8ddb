//! `upgrade`: restarts a server into the program that `system.upgrade` names.

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes, Signal};
use crate::config_error::{Checked, require};
use crate::host::quote;
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Upgrade {
    process: Option<String>,
}

impl Fault for Upgrade {
    const NAME: &str = "upgrade";
    const SUMMARY: &str =
        "A restart into the program that system.upgrade names. Aimed at `each`, a rolling upgrade";
    const MAY_BE_INSTANT: bool = true;
    const NEEDS: &[Need] = &[Need::UpgradedProgram];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()?;
        let why = "name the new program, as in system.upgrade.version = \"3.5.21\" or \
                   system.upgrade.binary";
        require(step.system.has_upgrade, "fault", why)?;
        processes::validate(self.process.as_deref(), step)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        let new_program = |node: NodeId| context.servers[node].upgrade.clone().unwrap_or_default();
        let change = |target: NodeId| {
            let (path, _) = new_program(target);
            // Each start reads the path of the server's program from this file.
            let file = format!(r#""$run/{}/program""#, context.system.name);
            let mut change = processes.stop(target, Signal::Term);
            change.apply += &format!("\nprintf '%s\\n' {} >{file}", quote(&path));
            change
        };
        let (_, title) = new_program(context.targets[0]);
        let description = format!("{} upgraded to {title}", processes.describe(context));
        processes.stopping_plan(description, context, change)
    }

    fn draw(draw: &mut MixDraw) -> Upgrade {
        draw.maybe_instant();
        Upgrade { process: None }
    }

    fn simpler(&self) -> Vec<Upgrade> {
        Vec::new()
    }
}
