//! From a scenario's name and the flags to a plan, for `run`, `sweep`, `doctor` and `cleanup`.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;

use anyhow::{Result, bail};

use super::hosts::HostArgs;
use super::progress::Display;
use super::{Failure, child, lab, output};
use crate::host::Architecture;
use crate::lab::MAX_HOSTS;
use crate::overlay::Kind;
use crate::run::Plan;
use crate::scenario::programs::ProgramLocation;
use crate::scenario::{Hosts, Override, SEED_LIMIT, Scenario};
use crate::words::counted;

#[derive(clap::Args)]
pub(super) struct Common {
    /// Override a key of the scenario, such as system.config.pre-vote=true
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Override>,
    /// Repeat an earlier run's random choices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..SEED_LIMIT))]
    pub seed: Option<u64>,
    /// Agree to disturb a running cluster or overlay, or to deploy beside a running server
    #[arg(long)]
    pub yes: bool,
    #[command(flatten)]
    pub hosts: HostArgs,
}

/// A plan, with everything checked that can be from here.
pub(super) struct Checked {
    pub plan: Plan,
    /// Its hosts are only names, for a lab that is yet to be made.
    pub in_lab: bool,
}

pub(super) fn check(name: &str, common: &Common, more: &[Override]) -> Result<Checked> {
    let scenario = Scenario::load(name, &[&common.set[..], more].concat())?;
    let in_lab = !common.hosts.are_given();
    let hosts = if in_lab {
        let count = scenario.nodes().unwrap_or(lab::DEFAULT_NODES.into());
        if count > usize::from(MAX_HOSTS) {
            bail!(
                "a lab has at most {MAX_HOSTS} hosts, and system.nodes is {count}. Use fewer, or --hosts"
            );
        }
        if scenario.attaches() || scenario.file.overlay.kind == Kind::Existing {
            bail!(
                "this scenario uses what already runs on hosts, so name them with --hosts or --nodes"
            );
        }
        Hosts::of_lab(count)
    } else {
        // Deleting keys from a running cluster needs to know which, and how to reach it.
        let sets = common
            .set
            .iter()
            .filter(|set| set.path.starts_with("system."))
            .map(|set| format!("--set={}={}", set.path, set.value));
        let for_cleanup: Vec<String> =
            [name.to_owned()].into_iter().chain(sets).filter(|_| scenario.attaches()).collect();
        let mut hosts = common.hosts.load(&for_cleanup)?;
        hosts.limit(scenario.nodes().unwrap_or(hosts.hosts.len()))?;
        hosts
    };
    let seed = common.seed.or(scenario.file.seed).unwrap_or_else(|| fastrand::u64(..SEED_LIMIT));
    let (steps, programs, credentials) =
        (scenario.steps(&hosts, seed)?, scenario.programs()?, scenario.credentials()?);
    Ok(Checked {
        plan: Plan {
            scenario,
            programs,
            hosts,
            steps,
            credentials,
            seed,
            confirmed: common.yes,
            is_trial: false,
        },
        in_lab,
    })
}

/// Runs this same command again in a lab that fits the plan, and returns its exit code.
pub(super) fn rerun_in_lab(plan: &Plan) -> Result<u8, Failure> {
    if let Some(parent) = std::env::var(child::PARENT_VARIABLE).ok().and_then(|id| id.parse().ok())
    {
        crate::lab::die_with(parent)?;
    }
    // A lab has no network. Downloading starts threads, and a lab must be made before any.
    if download_for_lab(plan).map_err(Failure::input)? {
        return Err(std::process::Command::new(std::env::current_exe()?)
            .args(std::env::args_os().skip(1))
            .exec()
            .into());
    }
    lab::rerun_in_lab(u8::try_from(plan.hosts.hosts.len())?)
}

/// Says whether anything had to be downloaded.
fn download_for_lab(plan: &Plan) -> Result<bool> {
    let architecture = Architecture::from_uname(
        &nix::sys::utsname::uname()?.machine().to_string_lossy().replace("arm64", "aarch64"),
    )?;
    let mut any = false;
    for wanted in plan.programs.wanted.iter().filter(|_| cfg!(target_os = "linux")) {
        if let ProgramLocation::ToDownload { .. } = wanted.location(architecture)? {
            let display = Display::new();
            let obtained =
                tokio::runtime::Runtime::new()?
                    .block_on(wanted.obtain(architecture, &|what, done, all| {
                        display.download(what, done, all)
                    }));
            display.finish();
            any |= obtained.map(|_| true)?;
        }
    }
    Ok(any)
}

/// What the run may do to things that are not its own.
fn risks(plan: &Plan) -> Vec<String> {
    let (file, hosts) = (&plan.scenario.file, plan.hosts.names().join(", "));
    let mut risks = Vec::new();
    for (at, system) in file.system.iter().enumerate().filter(|(_, system)| system.attach.is_some())
    {
        risks.push(format!(
            "This tests the running {} cluster on {hosts}. It can lose its leader, and a storm of elections can outlast the run. What is written is removed again: {}.",
            system.name,
            plan.scenario.systems[at].spec().writes
        ));
    }
    if file.overlay.kind == Kind::Existing {
        risks.push("A fault cuts the hosts' own overlay, and with it everything else that uses the overlay.".to_owned());
    }
    risks
}

pub(super) fn confirm(plan: &mut Plan) -> Result<()> {
    let risks = risks(plan);
    risks.iter().for_each(|risk| output::notice(format_args!("warning: {risk}")));
    if risks.is_empty() || plan.confirmed || std::env::var_os(child::AGREED_VARIABLE).is_some() {
        return Ok(());
    }
    if !std::io::stdin().is_terminal() {
        bail!("nothing was done. Give --yes to agree");
    }
    output::notice("Type yes to go on:");
    if std::io::stdin().lines().next().transpose()?.is_none_or(|answer| answer.trim() != "yes") {
        bail!("nothing was done");
    }
    Ok(())
}

/// For `--dry-run`.
pub(super) fn describe(Checked { plan, in_lab }: &Checked) -> String {
    let file = &plan.scenario.file;
    let mut lines =
        vec![format!("{}, seed {}", plan.scenario.name, plan.seed), "hosts:".to_owned()];
    lines.extend(plan.hosts.hosts.iter().map(|host| match (in_lab, &host.login) {
        (true, _) => format!("  {}: in a new local lab", host.name),
        (false, login) => format!(
            "  {}: {}@{} port {}, working in {}",
            host.name, login.user, login.hostname, login.port, host.dir
        ),
    }));
    lines.extend(
        plan.programs
            .wanted
            .iter()
            .map(|wanted| format!("upload {}: {}", wanted.name, wanted.describe())),
    );
    lines.push(
        format!("overlay: {}", format!("{:?}", file.overlay.kind).to_lowercase())
            + &if file.overlay.is_ours() {
                format!(" on {}, UDP port {}", file.overlay.network, file.overlay.port)
            } else {
                String::new()
            },
    );
    lines.extend(file.system.iter().map(|system| {
        format!("{} {}", if system.attach.is_some() { "attach to" } else { "deploy" }, system.name)
    }));
    let workload = &file.workload;
    lines.push(format!(
        "workload {}: {} operations a second, {} a node, {} reads",
        workload.kind,
        workload.rate,
        counted(workload.clients.get() + 1, "client", "clients"),
        workload.reads
    ));
    lines.push(format!(
        "schedule, {}:",
        counted(file.nemesis.repeat.map_or(1, |passes| passes.get().into()), "pass", "passes")
    ));
    lines.extend(plan.steps.iter().map(|step| format!("  {step}")));
    lines.push("  wait for recovery, read every key, tear down".to_owned());
    lines.extend(risks(plan).into_iter().map(|risk| format!("warning: {risk}")));
    lines.join("\n")
}
