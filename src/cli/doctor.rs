//! `keelhaul doctor`

use super::plan::{self, Checked, Common};
use super::{Exit, Failure, hosts, output, run};
use crate::bundle::{Bundle, ControllerEvent};
use crate::run::preflight::{Status, examine};
use crate::run::{BadInput, Plan};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The scenario that the hosts are to take [default: etcd-follower-outage]
    scenario: Option<String>,
    /// Also start its system, with no faults, and test the client. Implied in a lab, and for a system that a file defines
    #[arg(long)]
    start: bool,
    #[command(flatten)]
    common: Common,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let Checked { mut plan, in_lab } =
        plan::check(args.scenario.as_deref().unwrap_or("etcd-follower-outage"), &args.common, &[])
            .map_err(Failure::input)?;
    if in_lab {
        return plan::rerun_in_lab(&plan);
    }
    hosts::unlock_keys(&mut plan.hosts)?;
    let mut exit = Exit::Pass;
    for host in
        tokio::runtime::Runtime::new()?.block_on(examine(&plan, &plan.hosts.workspaces(), false))
    {
        output::result(&host.name);
        for check in host.checks {
            let (word, outcome) = match check.status {
                Status::Ok => ("ok", Exit::Pass),
                Status::Warning => ("warning", Exit::Pass),
                Status::Refused => ("REFUSED", Exit::BadInput),
                Status::Failed => ("FAILED", Exit::HarnessError),
            };
            output::result(format_args!("  {word:8}{:14}{}", check.subject, check.text));
            exit = exit.max(outcome);
        }
    }
    output::result(format_args!(
        "\nThe hosts are {}ready for {}.",
        if exit == Exit::Pass { "" } else { "not " },
        plan.scenario.name
    ));
    let is_implied = args.scenario.is_some()
        && !plan.scenario.attaches()
        && (plan.hosts.lab || plan.scenario.definitions.iter().any(|system| system.needs_trial()));
    if exit == Exit::Pass && (args.start || is_implied) {
        plan::confirm(&mut plan).map_err(Failure::input)?;
        exit = trial(Plan { is_trial: true, ..plan })?;
    }
    Ok(exit.code())
}

/// Its bundle is kept only if something is wrong.
fn trial(plan: Plan) -> Result<Exit, Failure> {
    let titles: Vec<&str> =
        plan.scenario.systems.iter().map(|system| system.spec().title).collect();
    let folder = tempfile::Builder::new().prefix("keelhaul-doctor-").tempdir()?;
    let bundle = Bundle::create(folder.path())?;
    let (outcome, interrupted) = run::carry_out(plan, &bundle)?;
    let mut exit = match &outcome {
        Err(error) if error.is::<BadInput>() => Exit::BadInput,
        Err(_) => Exit::HarnessError,
        Ok(()) if interrupted => Exit::Interrupted,
        Ok(()) => Exit::Pass,
    };
    let mut troubles = Vec::new();
    for (_, seen) in bundle.controller_events()?.entries {
        match seen {
            ControllerEvent::Error { message } => troubles.push(message),
            ControllerEvent::LeftBehind { what, cleanup } => {
                troubles.push(format!("left behind: {what}. Run: {cleanup}"))
            }
            _ => {}
        }
    }
    if !troubles.is_empty() {
        exit = if outcome.is_ok() { Exit::HarnessError } else { exit };
        output::notice(format_args!("The logs are in {}", folder.keep().display()));
        troubles.iter().for_each(|trouble| output::notice(format_args!("error: {trouble}")));
    } else if outcome.map(|()| exit == Exit::Pass)? {
        output::result(format_args!(
            "{} started, and the client passed its self-test.",
            titles.join(" and ")
        ));
    }
    Ok(exit)
}
