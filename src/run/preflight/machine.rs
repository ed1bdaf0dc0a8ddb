//! Whether a host has the tools, the kernel, the disk and the clock that a scenario needs.

use super::check::Check;
use super::survey::Survey;
use crate::host::{Architecture, DataDisk, quote};
use crate::nemesis::need::{KernelFeature, NETEM, Need};
use crate::overlay::Kind;
use crate::run::plan::Plan;
use crate::scenario::programs::ProgramLocation;
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::words::format_duration;

const MEGABYTES_A_RUN: u64 = 10;
/// This holds a server's program, and the log that Raft allocates at once.
const MEGABYTES_A_SERVER: u64 = 300;
/// Nebula refuses a certificate from its future, and the run waits this long for one to be valid.
const MOST_BEHIND: Nanos = 10 * SECOND;
const LARGEST_QUIET_OFFSET: Nanos = 500 * MILLISECOND;

/// What the scenario needs on the hosts, each with its Debian package.
pub(super) fn tools(plan: &Plan) -> Vec<(&'static str, &'static str)> {
    let file = &plan.scenario.file;
    let mut tools = vec![
        ("ip", "iproute2"),
        ("ss", "iproute2"),
        ("ping", "iputils-ping"),
        ("setsid", "util-linux"),
        ("prlimit", "util-linux"),
        ("sha256sum", "coreutils"),
    ];
    tools.extend((file.overlay.kind == Kind::Wireguard).then_some(("wg", "wireguard-tools")));
    tools.extend((!file.overlay.is_ours()).then_some(("bash", "bash")));
    tools.extend(plan.scenario.users().first().map(|_| ("setpriv", "util-linux")));
    tools.extend(file.overlay.delay.map(|_| ("tc", "iproute2")));
    for (_, need) in plan.needs() {
        if let Need::Tool { program, package } = need {
            tools.push((program, package));
        }
    }
    tools.sort_unstable();
    tools.dedup();
    tools
}

/// What the faults and the overlay's delay need of each host's kernel.
fn kernel_features(plan: &Plan) -> Vec<KernelFeature> {
    let mut features = Vec::from_iter(plan.scenario.file.overlay.delay.map(|_| NETEM));
    for (_, need) in plan.needs() {
        if let Need::Kernel(feature) = need
            && !features.contains(&feature)
        {
            features.push(feature);
        }
    }
    features
}

/// More lines for the survey's script, about the kernel's features.
pub(super) fn questions(plan: &Plan) -> String {
    let question = |feature: KernelFeature| {
        format!("! {} 2>/dev/null || say feature {}\n", feature.test, quote(feature.name))
    };
    kernel_features(plan).into_iter().map(question).collect()
}

/// `dir` is the folder that the run uses on the host.
pub(super) fn checks(plan: &Plan, survey: &Survey, clock_offset: Nanos, dir: &str) -> Vec<Check> {
    vec![
        check_tools(plan, survey),
        check_kernel(plan, survey),
        check_architecture(plan, survey),
        check_disk(plan, survey, dir),
        check_clock(plan, survey, clock_offset),
    ]
}

fn check_tools(plan: &Plan, survey: &Survey) -> Check {
    let needed = tools(plan);
    let missing: Vec<String> = needed
        .iter()
        .filter(|(tool, _)| survey.has("missing", tool))
        .map(|(tool, package)| format!("{tool} (package {package})"))
        .collect();
    if !missing.is_empty() {
        let text = format!("it lacks {}. Install what is missing there", missing.join(", "));
        return Check::failed("tools", text);
    }
    let names: Vec<&str> = needed.iter().map(|(tool, _)| *tool).collect();
    Check::ok("tools", names.join(", "))
}

fn check_kernel(plan: &Plan, survey: &Survey) -> Check {
    let mut needed = match plan.scenario.file.overlay.kind {
        Kind::Nebula => vec![("tun", "modprobe tun")],
        Kind::Wireguard => {
            vec![("wireguard", "Linux 5.6 or later has it, or use the overlay nebula")]
        }
        Kind::Existing | Kind::None => Vec::new(),
    };
    for feature in kernel_features(plan) {
        if !survey.has("missing", feature.tool) {
            needed.push((feature.name, feature.remedy));
        }
    }
    match needed.iter().find(|(feature, _)| !survey.has("feature", feature)) {
        Some((feature, remedy)) => {
            Check::failed("kernel", format!("its kernel has no {feature}: {remedy}"))
        }
        None => Check::ok("kernel", survey.one("kernel")),
    }
}

fn check_architecture(plan: &Plan, survey: &Survey) -> Check {
    let mut text = survey.one("architecture").to_owned();
    for wanted in &plan.programs.wanted {
        let architecture = Architecture::from_uname(survey.one("architecture"));
        match architecture.and_then(|architecture| wanted.location(architecture)) {
            Ok(ProgramLocation::ToDownload { version, .. }) => {
                text += &format!("; {} {version} will be downloaded", wanted.name);
            }
            Ok(_) => {}
            Err(error) => return Check::refused("architecture", format!("{error:#}")),
        }
    }
    Check::ok("architecture", text)
}

fn check_disk(plan: &Plan, survey: &Survey, dir: &str) -> Check {
    let deployed = plan.scenario.file.system.iter().filter(|system| system.attach.is_none());
    let data_disks = plan.scenario.system_ids().filter_map(|system| plan.data_disk(system));
    let needed = MEGABYTES_A_RUN
        + MEGABYTES_A_SERVER * deployed.count() as u64
        + data_disks.map(DataDisk::megabytes_on_host).sum::<u64>();
    let free = survey.free_megabytes();
    if free < needed {
        let text = format!(
            "{dir} has {free} MB free and needs {needed}. Make room, or set the host's `dir`"
        );
        return Check::failed("disk", text);
    }
    let is_noexec = survey.one("mount").split(',').any(|option| option == "noexec");
    if is_noexec && !plan.programs.wanted.is_empty() {
        let text = format!("{dir} is on a noexec mount. Set the host's `dir` to another place");
        return Check::failed("disk", text);
    }
    Check::ok("disk", format!("{free} MB free for {dir}"))
}

fn check_clock(plan: &Plan, survey: &Survey, offset: Nanos) -> Check {
    if plan.needs().any(|(_, need)| need == Need::OwnClock) && shares_our_kernel(survey) {
        let why = "its clock is this machine's, so it never jumps. Use a machine or VM of its own";
        return Check::refused("clock", why);
    }
    let direction = if offset < 0 { "behind" } else { "ahead of" };
    let difference = format!("{} {direction} the controller's", format_duration(offset.abs()));
    if -offset > MOST_BEHIND && plan.scenario.file.overlay.kind == Kind::Nebula {
        let why =
            format!("it is {difference}, so Nebula would refuse its certificate. Set the clock");
        Check::failed("clock", why)
    } else if offset.abs() > LARGEST_QUIET_OFFSET {
        Check::warning("clock", format!("{difference}; its log's times are corrected by that"))
    } else {
        Check::ok("clock", difference)
    }
}

/// A container shares its machine's kernel, and a kernel gives each boot a random id.
fn shares_our_kernel(survey: &Survey) -> bool {
    let own_boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
    own_boot.is_ok_and(|own_boot| !own_boot.is_empty() && survey.one("boot") == own_boot.trim())
}
