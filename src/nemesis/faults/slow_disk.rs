//! `slow-disk`: makes syncs on the disk that holds a server's data slow, always or now and then.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::common::data_disk::{LOOP_DEVICES, MKFS, MOUNT, PERL};
use crate::config_error::{Checked, require};
use crate::host::DataDisk;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::{KernelFeature, Need};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};
use crate::time::nanos;
use crate::words::format_duration;

const SHORTEST: Duration = Duration::from_millis(1);
/// After two minutes the kernel reports a task as hung, and some hosts are set to panic then.
/// A sync may have to wait for the one before it.
const LONGEST: Duration = Duration::from_secs(50);

const FUSE: Need = Need::Kernel(KernelFeature {
    name: "FUSE",
    test: "{ [ -c /dev/fuse ] && (: </dev/fuse); }",
    tool: "mount",
    remedy: "modprobe fuse, or start a container with --privileged",
});

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SlowDisk {
    #[serde(with = "humantime_serde")]
    latency: Duration,
    /// Only one sync in each such period is slow.
    #[serde(with = "humantime_serde")]
    every: Option<Duration>,
}

impl Fault for SlowDisk {
    const NAME: &str = "slow-disk";
    const SUMMARY: &str =
        "Makes each sync of a server's data take a `latency`, or only one sync in `every` period";
    const NEEDS: &[Need] =
        &[MOUNT, MKFS, PERL, LOOP_DEVICES, FUSE, Need::DataDisk(DataDisk::ServedImage)];

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()?;
        let why = "give a `latency` from \"1ms\" to \"50s\"";
        require((SHORTEST..=LONGEST).contains(&self.latency), "latency", why)?;
        let why = "`every` is the time from the start of one stall to the start of the next, so it \
                   must be longer than the latency. Leave it out to slow every sync";
        require(self.every.is_none_or(|every| every > self.latency), "every", why)
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let system = &context.system.name;
        let latency = self.latency.as_millis();
        let every = self.every.unwrap_or_default().as_millis();
        // The timed sync may come when a stall is already under way, and see only the rest of it.
        let expected = if self.every.is_some() { self.latency / 2 } else { self.latency };
        let least = context.time_to_watch(expected).as_millis();
        let change = |target| {
            let apply = format!("slow_disk {system} {latency} {every}");
            let undo = format!("restore_disk_speed {system}");
            HostChange::new(target, apply, undo)
                .confirmed_by(format!("sync_is_slow {system} {least}"))
        };
        // A sync may have to wait for the one before it.
        let servers = ServerEffect::Slowed { longest_stall: Some(2 * self.latency) };
        FaultPlan { servers: Some(servers), ..context.on_targets(self.describe(context), change) }
    }

    fn draw(draw: &mut MixDraw) -> SlowDisk {
        SlowDisk { latency: Duration::from_millis(draw.one_of(&[200, 700, 2000])), every: None }
    }

    fn explore(draw: &mut MixDraw) -> SlowDisk {
        let latency = draw.size();
        SlowDisk { latency, every: draw.sometimes(&[2 * latency]) }
    }

    fn simpler(&self) -> Vec<SlowDisk> {
        let half = Duration::from_millis(self.latency.as_millis() as u64 / 2);
        Vec::from_iter((half >= SHORTEST).then_some(SlowDisk { latency: half, ..*self }))
    }
}

impl SlowDisk {
    fn describe(&self, context: &FaultContext) -> String {
        let servers = context.target_servers();
        let latency = format_duration(nanos(self.latency));
        match self.every.map(|every| format_duration(nanos(every))) {
            Some(every) => format!("disk of {servers} stalled for {latency} in every {every}"),
            None => format!("disk of {servers} slowed to {latency} a sync"),
        }
    }
}
