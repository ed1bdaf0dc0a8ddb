//! `power-loss`: kills a node's processes, and loses all that they had not synced.

use serde::{Deserialize, Serialize};

use super::common::data_disk::{LOOP_DEVICES, MKFS, MOUNT, PERL};
use super::common::processes::{Processes, Signal};
use crate::config_error::Checked;
use crate::host::DataDisk;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PowerLoss {}

impl Fault for PowerLoss {
    const NAME: &str = "power-loss";
    const SUMMARY: &str = "Kills a server and loses all that it had not synced, and starts it \
                           again: at once, or after the `duration`";
    const MAY_BE_INSTANT: bool = true;
    const NEEDS: &[Need] = &[MOUNT, MKFS, PERL, LOOP_DEVICES, Need::DataDisk(DataDisk::Image)];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let system = &context.system.name;
        let processes = Processes::all(context.system);
        // Listing a family takes time, in which the server would run on after other nodes stopped.
        let stop_at_once = processes.script(|process| format!("pause_group {process}"));
        let pause = processes.script(|process| format!("! alive {process} || pause {process}"));
        let kill = processes.stop_script(Signal::Kill);
        // This file tells the undo script that the cut began and was not carried through.
        let unfinished = format!("\"$run/{system}.disk/power-is-off\"");
        let finish = format!("{kill}\nrestore_power {system}\nrm {unfinished}");
        let apply =
            format!(": >{unfinished}\n{stop_at_once}\n{pause}\ncut_power {system}\n{finish}");
        let undo =
            format!("if [ -e {unfinished} ]; then\n{finish}\nfi\n{}", processes.start_script());
        let confirm = format!(
            "{}\nprintf '; '\nlost_only_unsynced {system}",
            processes.confirm_exit_script()
        );
        let change = |target| {
            HostChange::new(target, apply.clone(), undo.clone()).confirmed_by(confirm.clone())
        };
        processes.stopping_plan(
            format!("power of {} cut", context.target_servers()),
            context,
            change,
        )
    }

    fn draw(draw: &mut MixDraw) -> PowerLoss {
        draw.maybe_instant();
        PowerLoss {}
    }

    fn simpler(&self) -> Vec<PowerLoss> {
        Vec::new()
    }
}
