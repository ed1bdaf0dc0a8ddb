//! `keelhaul run`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::progress::Display;
use super::{Exit, Failure, lab, logging, output, report, signals};
use crate::bundle::{self, Bundle};
use crate::lab::{HOSTS_VARIABLE, MAX_HOSTS};
use crate::run::{self, BadInput, Plan};
use crate::scenario::{Hosts, Override, SEED_LIMIT, Scenario};

/// Set by a sweep to its process id, so that its labs end with it even if it is killed.
pub(super) const PARENT_VARIABLE: &str = "KEELHAUL_PARENT";

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file, or a built-in name from `keelhaul list`
    scenario: String,
    #[command(flatten)]
    common: Common,
    /// Write the bundle to exactly this folder, instead of results/SCENARIO/TIME
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The flags that `sweep` shares.
#[derive(clap::Args)]
pub(super) struct Common {
    /// The hosts to deploy to. Without it, a local lab is made
    #[arg(long, value_name = "FILE", env = HOSTS_VARIABLE)]
    pub hosts: Option<PathBuf>,
    /// Override a key of the scenario, such as system.config.pre-vote=true
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<Override>,
    /// Repeat an earlier run's random choices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..SEED_LIMIT))]
    pub seed: Option<u64>,
}

/// Where a scenario will run, once everything that can be checked from here has been.
pub(super) enum Checked {
    InLab(u8),
    OnHosts(Box<Plan>),
}

pub(super) fn check(name: &str, common: &Common, more: &[Override]) -> Result<Checked> {
    let scenario = Scenario::load(name, &[&common.set[..], more].concat())?;
    let Some(file) = &common.hosts else {
        let count = scenario.nodes().unwrap_or(lab::DEFAULT_NODES.into());
        let Some(count) = u8::try_from(count).ok().filter(|&count| count <= MAX_HOSTS) else {
            bail!(
                "a lab has at most {MAX_HOSTS} hosts, and system.nodes is {count}. Use fewer, or --hosts"
            );
        };
        scenario.moves(&(1..=count).map(|host| format!("n{host}")).collect::<Vec<_>>())?;
        return scenario.programs().map(|_| Checked::InLab(count));
    };
    let mut hosts = Hosts::load(file)?;
    hosts.limit(scenario.nodes().unwrap_or(hosts.hosts.len()))?;
    let seed = common.seed.or(scenario.file.seed).unwrap_or_else(|| fastrand::u64(..SEED_LIMIT));
    let (moves, programs) = (scenario.moves(&hosts.names())?, scenario.programs()?);
    Ok(Checked::OnHosts(Box::new(Plan { scenario, programs, hosts, moves, seed })))
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let plan = match check(&args.scenario, &args.common, &[]).map_err(Failure::input)? {
        Checked::OnHosts(plan) => *plan,
        // The same command again, where it will find a hosts file like any other.
        Checked::InLab(hosts) => {
            if let Some(parent) = std::env::var(PARENT_VARIABLE).ok().and_then(|id| id.parse().ok())
            {
                crate::lab::die_with(parent)?;
            }
            let command =
                [std::env::current_exe()?.into()].into_iter().chain(std::env::args_os().skip(1));
            return lab::run_in_lab(hosts, command.collect());
        }
    };
    let bundle = args
        .out
        .as_deref()
        .map_or_else(|| Bundle::create_dated(&plan.scenario.name), Bundle::create)
        .map_err(Failure::input)?;
    logging::copy_to(&bundle.path(bundle::LOG))?;

    let (runtime, display) = (tokio::runtime::Runtime::new()?, Arc::new(Display::new()));
    let (outcome, interrupted) = runtime.block_on(async {
        let (interrupt, shown) = (signals::interruption()?, display.clone());
        let outcome = run::run(
            plan,
            bundle.clone(),
            Box::new(move |time, progress| shown.show(time, progress)),
            interrupt.clone(),
        )
        .await;
        anyhow::Ok((outcome, interrupt.is_cancelled()))
    })?;
    // An abandoned upload or connection may still hold a thread.
    runtime.shutdown_background();
    display.finish();

    let judged = report::judge(&bundle).unwrap_or_else(|failure| {
        output::notice(format_args!("error: {:#}", failure.error));
        report::Judged { exit: Exit::HarnessError, left_behind: None, had_error: false }
    });
    let exit = match outcome {
        Err(error) if error.is::<BadInput>() => Exit::BadInput,
        Err(error) if !judged.had_error => {
            output::notice(format_args!("error: {error:#}"));
            judged.exit.max(Exit::HarnessError)
        }
        _ if interrupted => judged.exit.max(Exit::Interrupted),
        _ => judged.exit,
    };
    judged.left_behind.into_iter().for_each(output::notice);
    Ok(exit.code())
}
