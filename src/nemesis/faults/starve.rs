//! `starve`: gives a server only a share of a CPU, or none for stretches.
//!
//! Nothing competes with the server for the CPU, so the controller and the other nodes lose none.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::common::processes::{self, Processes};
use crate::config_error::{Checked, require};
use crate::host::CAN_LIMIT_CPU;
use crate::ids::NodeId;
use crate::nemesis::fault::{Fault, MixDraw, StepContext};
use crate::nemesis::need::{KernelFeature, Need};
use crate::nemesis::plan::{FaultContext, FaultPlan, HostChange, ServerEffect};
use crate::time::nanos;
use crate::words::format_duration;

/// An idle server needs little more than this, so a larger share is often never used up.
const DEFAULT_PERCENT: u8 = 1;
/// Finding and signalling a server's processes takes tens of milliseconds.
const SHORTEST_STRETCH: Duration = Duration::from_millis(100);
const LONGEST_STALL: Duration = Duration::from_secs(3600);

const CPU_LIMIT_NEEDS: &[Need] = &[
    Need::Tool { program: "findmnt", package: "util-linux" },
    Need::Kernel(KernelFeature {
        name: "CPU cgroup that keelhaul may use",
        test: CAN_LIMIT_CPU,
        tool: "findmnt",
        remedy: "start a lab as root, and a container with --privileged --cgroupns=host. Or give \
                 `starve` a `stall`, which needs no cgroup",
    }),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Starve {
    process: Option<String>,
    /// The share of one CPU that the processes have between them.
    percent: Option<u8>,
    /// How long each stretch without a CPU is.
    #[serde(with = "humantime_serde")]
    stall: Option<Duration>,
    /// The time from the start of one stall to the start of the next.
    #[serde(with = "humantime_serde")]
    every: Option<Duration>,
}

impl Fault for Starve {
    const NAME: &str = "starve";
    const SUMMARY: &str =
        "Gives a server only a `percent` of one CPU, or none for a `stall` in `every` period";

    fn validate(&self, step: &StepContext) -> Checked<()> {
        step.require_deployed()?;
        processes::validate(self.process.as_deref(), step)?;
        let Some(stall) = self.stall else {
            let why = "`every` says how often a `stall` comes; give that too";
            require(self.every.is_none(), "every", why)?;
            let why = "give a `percent` of one CPU from 1 to 99, or for none at all a `stall`";
            return require((1..100).contains(&self.percent()), "percent", why);
        };
        require(self.percent.is_none(), "percent", "give a `percent` or a `stall`, not both")?;
        let why = "give a `stall` from \"100ms\" to \"1h\"";
        require((SHORTEST_STRETCH..=LONGEST_STALL).contains(&stall), "stall", why)?;
        let why = "`every` is the time from the start of one stall to the start of the next, so it \
                   must be at least 100 ms longer than the stall";
        require(self.period(stall) >= stall + SHORTEST_STRETCH, "every", why)
    }

    fn needs(&self) -> &'static [Need] {
        if self.stall.is_some() { &[] } else { CPU_LIMIT_NEEDS }
    }

    fn plan(&self, context: &FaultContext) -> FaultPlan {
        let processes = Processes::select(self.process.as_deref(), context.system);
        match self.stall {
            Some(stall) => plan_stalls(stall, self.period(stall), &processes, context),
            None => plan_share(self.percent(), &processes, context),
        }
    }

    /// A share is never drawn, because a server that is nearly idle might not use it up.
    fn draw(draw: &mut MixDraw) -> Starve {
        let stall = Duration::from_millis(draw.one_of(&[300, 800, 1500]));
        Starve { stall: Some(stall), ..Starve::default() }
    }

    fn explore(draw: &mut MixDraw) -> Starve {
        let process = processes::explore(draw);
        let percent = draw.sometimes(&[1, 3]);
        Starve { process, percent, stall: percent.is_none().then(|| draw.size()), every: None }
    }

    fn simpler(&self) -> Vec<Starve> {
        if let Some(stall) = self.stall {
            let half = Duration::from_millis(stall.as_millis() as u64 / 2);
            let shorter = Starve { stall: Some(half), ..self.clone() };
            return Vec::from_iter((half >= SHORTEST_STRETCH).then_some(shorter));
        }
        let double = 2 * self.percent();
        Vec::from_iter((double < 100).then(|| Starve { percent: Some(double), ..self.clone() }))
    }
}

impl Starve {
    fn percent(&self) -> u8 {
        self.percent.unwrap_or(DEFAULT_PERCENT)
    }

    fn period(&self, stall: Duration) -> Duration {
        self.every.unwrap_or(2 * stall)
    }
}

fn plan_share(percent: u8, processes: &Processes, context: &FaultContext) -> FaultPlan {
    let limit = format!("starve.{}", context.id);
    let change = |target| {
        let put_under =
            processes.script(|process| format!("put_under_cpu_limit {limit} {process}"));
        let apply = format!("make_cpu_limit {limit} {percent}\n{put_under}");
        HostChange::new(target, apply, format!("remove_cpu_limit {limit}"))
            .confirmed_by(format!("cpu_limit_was_reached {limit}"))
    };
    let description = format!("{} limited to {percent}% of a CPU", processes.describe(context));
    // A server that needs more than its share falls ever further behind.
    let servers = ServerEffect::Slowed { longest_stall: None };
    FaultPlan { servers: Some(servers), ..context.on_targets(description, change) }
}

fn plan_stalls(
    stall: Duration,
    period: Duration,
    processes: &Processes,
    context: &FaultContext,
) -> FaultPlan {
    let staller = format!("starve.{}", context.id);
    let rest = period - stall;
    let stall_repeatedly = format!(
        "stall_repeatedly {} {} {}",
        stall.as_secs_f64(),
        rest.as_secs_f64(),
        processes.names().join(" ")
    );
    let resume = processes.script(|process| format!("resume {process}"));
    let least = context.time_to_watch(stall).as_millis();
    let change = |target: NodeId| {
        let workspace = &context.members[target].workspace;
        let apply = workspace.in_background(&staller, &stall_repeatedly);
        HostChange::new(target, apply, format!("stop {staller} KILL\n{resume}"))
            .confirmed_by(format!("has_stalled {staller} {least}"))
    };
    let description = format!(
        "{} stalled for {} in every {}",
        processes.describe(context),
        format_duration(nanos(stall)),
        format_duration(nanos(period))
    );
    // A server that runs for less than half of the time may not catch up between the stalls.
    let servers = ServerEffect::Slowed { longest_stall: (rest >= stall).then_some(stall) };
    FaultPlan { servers: Some(servers), ..context.on_targets(description, change) }
}
