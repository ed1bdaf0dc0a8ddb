//! Whether a host that has been surveyed can take a scenario. Pure, but for looking at programs.

use ipnet::IpNet;

use super::layout::Layout;
use super::survey::Survey;
use super::{Check, Status};
use crate::host::{Architecture, quote};
use crate::nemesis::need::{KernelFeature, NETEM, Need};
use crate::overlay::Kind;
use crate::run::Plan;
use crate::scenario::programs::ProgramLocation;
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::words::format_duration;

/// For each server: its program, and the log that Raft sets aside at once.
const MEGABYTES_A_SERVER: u64 = 300;
/// Nebula refuses a certificate from its future, and the run waits this long for one to be valid.
const MOST_BEHIND: Nanos = 10 * SECOND;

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

/// More lines for the survey, about the units and logs that the scenario names.
pub(super) fn questions(plan: &Plan) -> String {
    let file = &plan.scenario.file;
    let attached = || file.system.iter().filter_map(|system| system.attach.as_ref());
    let units = attached()
        .filter_map(|attach| attach.unit.as_ref())
        .chain(&file.overlay.unit)
        .map(|unit| quote(unit));
    let logs = attached().filter_map(|attach| attach.log.as_ref());
    let of_units = units.map(|unit| {
        format!("systemctl is-active --quiet -- {unit} 2>/dev/null || say inactive {unit}\n")
    });
    let of_kernel = kernel_features(plan)
        .into_iter()
        .map(|feature| format!("! {} 2>/dev/null || say feature {}\n", feature.test, feature.name));
    of_units
        .chain(of_kernel)
        .chain(logs.map(|log| {
            format!(
                "[ -f \"$({})\" ] || say unreadable {}\n",
                crate::run::attach::newest(log),
                quote(log)
            )
        }))
        .collect()
}

pub(super) fn of_machine(
    plan: &Plan,
    survey: &Survey,
    clock_offset: Nanos,
    dir: &str,
) -> Vec<Check> {
    let (needed, overlay) = (tools(plan), plan.scenario.file.overlay.kind);
    let missing: Vec<String> = needed
        .iter()
        .filter(|(tool, _)| survey.has("missing", tool))
        .map(|(tool, package)| format!("{tool} (package {package})"))
        .collect();
    let names = needed.iter().map(|(tool, _)| *tool).collect::<Vec<_>>().join(", ");
    let tools = if missing.is_empty() {
        Ok(names)
    } else {
        Err(format!("it lacks {}. Install what is missing there", missing.join(", ")))
    };

    let mut features = vec![
        ("tun", overlay == Kind::Nebula, "modprobe tun"),
        (
            "wireguard",
            overlay == Kind::Wireguard,
            "Linux 5.6 or later has it, or use the overlay nebula",
        ),
    ];
    for feature in kernel_features(plan) {
        features.push((feature.name, !survey.has("missing", feature.tool), feature.remedy));
    }
    let lacking =
        features.iter().find(|(feature, needed, _)| *needed && !survey.has("feature", feature));
    let kernel = lacking.map_or(Ok(survey.one("kernel").to_owned()), |(feature, _, remedy)| {
        Err(format!("its kernel has no {feature}: {remedy}"))
    });

    let (free, wanted) = (
        survey.free_megabytes(),
        10 + MEGABYTES_A_SERVER
            * plan.scenario.file.system.iter().filter(|system| system.attach.is_none()).count()
                as u64,
    );
    let disk = match () {
        () if free < wanted => Err(format!(
            "{dir} has {free} MB free and needs {wanted}. Make room, or set the host's `dir`"
        )),
        () if !plan.programs.wanted.is_empty()
            && survey.one("mount").split(',').any(|option| option == "noexec") =>
        {
            Err(format!("{dir} is on a noexec mount. Set the host's `dir` to another place"))
        }
        () => Ok(format!("{free} MB free for {dir}")),
    };

    let said = format!(
        "{} {} the controller's",
        format_duration(clock_offset.abs()),
        if clock_offset < 0 { "behind" } else { "ahead of" }
    );
    // A container shares its kernel's clock, and the kernel names each boot.
    let own_boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let clock = match -clock_offset {
        _ if plan.needs().any(|(_, need)| need == Need::OwnClock)
            && !own_boot.is_empty()
            && survey.one("boot") == own_boot.trim() =>
        {
            let why =
                "its clock is this machine's, so it never jumps. Use a machine or VM of its own";
            Check::new("clock", Err(why.to_owned())).blaming_input()
        }
        behind if behind > MOST_BEHIND && overlay == Kind::Nebula => Check::new(
            "clock",
            Err(format!("it is {said}, so Nebula would refuse its certificate. Set the clock")),
        ),
        behind if behind.abs() > 500 * MILLISECOND => Check {
            subject: "clock",
            status: Status::Warning,
            text: format!("{said}; its log's times are corrected by that"),
        },
        _ => Check::new("clock", Ok(said)),
    };
    let architecture = Check::new("architecture", architecture(plan, survey)).blaming_input();
    vec![
        Check::new("tools", tools),
        Check::new("kernel", kernel),
        architecture,
        Check::new("disk", disk),
        clock,
    ]
}

fn architecture(plan: &Plan, survey: &Survey) -> Result<String, String> {
    let mut said = survey.one("architecture").to_owned();
    for wanted in &plan.programs.wanted {
        let location = Architecture::from_uname(survey.one("architecture"))
            .and_then(|architecture| wanted.location(architecture));
        if let ProgramLocation::ToDownload { version, .. } =
            location.map_err(|error| format!("{error:#}"))?
        {
            said += &format!("; {} {version} will be downloaded", wanted.name);
        }
    }
    Ok(said)
}

/// What else is on the host: that it has what is attached to, and nothing in the way of the rest.
pub(super) fn of_neighbours(plan: &Plan, survey: &Survey, layout: &Layout) -> Vec<Check> {
    let (scenario, overlay) = (&plan.scenario, &plan.scenario.file.overlay);
    let mut checks = Vec::new();
    checks.extend(survey.all("inactive").map(|unit| {
        Check::new("units", Err(format!("{unit} is not active. Start it, or correct `unit`")))
    }));
    checks.extend(
        survey
            .all("unreadable")
            .map(|log| Check::new("logs", Err(format!("there is no file {log}. Correct `log`")))),
    );

    let mut wanted = Vec::from_iter(
        overlay
            .is_ours()
            .then(|| (None, overlay.port, "set overlay.port to a free one".to_owned())),
    );
    for (at, section) in scenario.file.system.iter().enumerate() {
        let (name, (api_port, peer_ports)) = (&section.name, scenario.ports(at));
        if section.attach.is_some() {
            let closed = [("api_port", api_port), ("raft_port", peer_ports[0].1)]
                .into_iter()
                .find(|&(_, port)| survey.listeners(port).is_empty());
            let closed = closed.map(|(key, port)| {
                format!("nothing listens on port {port}. Start {name}, or set system.attach.{key}")
            });
            checks
                .push(Check::new("server", closed.map_or(Ok(format!("{name} is listening")), Err)));
            continue;
        }
        let remedy =
            format!("stop what holds it or, if that is {name}, test it with [system.attach]");
        wanted.push((Some(layout.apis[at].address), api_port, remedy.clone()));
        wanted.extend(
            peer_ports.iter().map(|&(_, port)| (Some(layout.overlay), port, remedy.clone())),
        );
        if survey.has("process", name) && !plan.confirmed {
            let warning = format!(
                "it already runs {name}, which a test beside it could starve. To test that cluster, use [system.attach]; to deploy beside it, give --yes"
            );
            checks.push(Check::new("server", Err(warning)).blaming_input());
        }
    }
    let taken = wanted.iter().find(|(address, port, _)| {
        survey.sockets().any(|socket| {
            socket.port == *port
                && socket.address.zip(*address).is_none_or(|(theirs, ours)| theirs == ours)
        })
    });
    if !wanted.is_empty() {
        let free =
            wanted.iter().map(|(_, port, _)| port.to_string()).collect::<Vec<_>>().join(", ")
                + " are free";
        checks.push(Check::new(
            "ports",
            taken.map_or(Ok(free), |(_, port, remedy)| {
                Err(format!("port {port} is in use; {remedy}"))
            }),
        ));
    }
    if overlay.is_ours() {
        let network = IpNet::from(overlay.network.trunc());
        let ranges = survey
            .routes()
            .map(|route| route.range)
            .chain(survey.addresses().map(|(_, address)| address.into()));
        let clash =
            ranges.into_iter().find(|range| range.contains(&network) || network.contains(range));
        let clash = clash.map(|range| format!("{network} overlaps {range}, which is in use here. Set overlay.network to a free range"));
        checks.push(
            Check::new("overlay", clash.map_or(Ok(format!("{network} is free")), Err))
                .blaming_input(),
        );
    }
    if layout.carries_ssh {
        let text =
            "SSH itself goes over the overlay, so an outage can be ended only by the host's timer"
                .to_owned();
        checks.push(Check { subject: "overlay", status: Status::Warning, text });
    }
    checks
}
