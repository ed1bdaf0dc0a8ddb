//! `keelhaul doctor`

use anyhow::Result;

use super::foreground::{self, RunEnd};
use super::plan::{self, CheckedPlan};
use super::scenario_args::ScenarioArgs;
use super::{Exit, Failure, hosts, lab, output, risks};
use crate::bundle::{Bundle, ControllerEvent};
use crate::campaign::LeftBehind;
use crate::run::preflight::{Status, examine};
use crate::run::{BadInput, Plan};

const DEFAULT_SCENARIO: &str = "etcd-follower-outage";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The scenario that the hosts are to take [default: etcd-follower-outage]
    scenario: Option<String>,
    /// Also start its system, with no faults, and test the client. Implied in a lab, and for a
    /// system that a file defines
    #[arg(long)]
    start: bool,
    #[command(flatten)]
    common: ScenarioArgs,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let scenario = args.scenario.as_deref().unwrap_or(DEFAULT_SCENARIO);
    let CheckedPlan { mut plan, needs_lab } =
        plan::check(scenario, &args.common, &[]).map_err(Failure::input)?;
    if needs_lab {
        return lab::rerun_in_lab(&plan);
    }
    hosts::unlock_keys(&mut plan.hosts)?;
    let exit = check_hosts(&plan)?;
    let start_is_implied = args.scenario.is_some()
        && !plan.scenario.attaches()
        && (plan.hosts.lab || plan.scenario.definitions.iter().any(|system| system.needs_trial()));
    if exit == Exit::Pass && (args.start || start_is_implied) {
        risks::confirm(&plan).map_err(Failure::input)?;
        return start_systems(plan).map(Exit::code);
    }
    Ok(exit.code())
}

/// Makes the preflight checks, and prints each one's result.
fn check_hosts(plan: &Plan) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let mut exit = Exit::Pass;
    for host in runtime.block_on(examine(plan, &plan.hosts.workspaces(), false)) {
        output::result(&host.name);
        for check in host.checks {
            let (label, check_exit) = match check.status {
                Status::Ok => ("ok", Exit::Pass),
                Status::Warning => ("warning", Exit::Pass),
                Status::Refused => ("REFUSED", Exit::BadInput),
                Status::Failed => ("FAILED", Exit::HarnessError),
            };
            output::result(format_args!("  {label:8}{:14}{}", check.subject, check.text));
            exit = exit.max(check_exit);
        }
    }
    let readiness = if exit == Exit::Pass { "ready" } else { "not ready" };
    output::result(format_args!("\nThe hosts are {readiness} for {}.", plan.scenario.name));
    Ok(exit)
}

/// Starts the systems and tests their clients. The bundle is kept only if something is wrong.
fn start_systems(plan: Plan) -> Result<Exit, Failure> {
    let titles: Vec<&str> = plan.scenario.systems().map(|system| system.spec().title).collect();
    let titles = titles.join(" and ");
    let folder = tempfile::Builder::new().prefix("keelhaul-doctor-").tempdir()?;
    let bundle = Bundle::create(folder.path())?;
    let RunEnd { result, was_interrupted } =
        foreground::run(Plan { is_trial: true, ..plan }, &bundle)?;

    let errors = recorded_errors(&bundle)?;
    if !errors.is_empty() {
        output::notice(format_args!("The logs are in {}", folder.keep().display()));
        errors.iter().for_each(output::error);
        let is_bad_input = result.is_err_and(|error| error.is::<BadInput>());
        return Ok(if is_bad_input { Exit::BadInput } else { Exit::HarnessError });
    }
    result?;
    if was_interrupted {
        return Ok(Exit::Interrupted);
    }
    output::result(format_args!("{titles} started, and the client passed its self-test."));
    Ok(Exit::Pass)
}

fn recorded_errors(bundle: &Bundle) -> Result<Vec<String>> {
    let mut errors = Vec::new();
    for (_, event) in bundle.controller_events()?.entries {
        if let ControllerEvent::Error { message } = event {
            errors.push(message);
        } else if let ControllerEvent::LeftBehind { what, cleanup } = event {
            errors.push(LeftBehind { things: vec![what], cleanup }.to_string());
        }
    }
    Ok(errors)
}
