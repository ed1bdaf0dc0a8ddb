//! `disk-full`: fills the disk that holds a server's data.

use serde::{Deserialize, Serialize};

use super::common::data_disk::MOUNT;
use super::common::processes::Processes;
use crate::config_error::Checked;
use crate::host::DataDisk;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::Need;
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct DiskFull {}

impl Fault for DiskFull {
    const NAME: &str = "disk-full";
    const SUMMARY: &str = "Fills a server's data disk, which is then a small one of its own";
    const NEEDS: &[Need] = &[MOUNT, Need::DataDisk(DataDisk::Memory)];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let system = &context.system.name;
        let start = Processes::all(context.system).start_script();
        let change = |target| {
            // The disk is shrunk first, so that filling it takes little memory.
            let apply = format!("shrink_disk {system}\nfill_disk {system}");
            // A server that met the full disk may be exiting, and gets a second to finish.
            let undo = format!("free_disk {system}\nsleep 1\n{start}");
            HostChange::new(target, apply, undo).confirmed_by(format!(
                r#"fill_disk {system}
                [ "$(free_kilobytes {system})" = 0 ]
                echo 'a write there failed for lack of space'"#
            ))
        };
        let plan = context.on_targets(format!("disk of {} full", context.target_servers()), change);
        FaultPlan { servers: Some(ServerEffect::Impaired), ..plan }
    }

    fn draw(_: &mut MixDraw) -> DiskFull {
        DiskFull {}
    }

    fn simpler(&self) -> Vec<DiskFull> {
        Vec::new()
    }
}
