//! `keelhaul doctor`

use super::plan::{self, Checked, Common};
use super::{Exit, Failure, hosts, lab, output};
use crate::run::preflight::{Status, examine};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The scenario that the hosts are to take
    #[arg(default_value = "etcd-follower-outage")]
    scenario: String,
    #[command(flatten)]
    common: Common,
}

pub(super) fn execute(args: Args) -> Result<u8, Failure> {
    let Checked { mut plan, in_lab } =
        plan::check(&args.scenario, &args.common, &[]).map_err(Failure::input)?;
    if in_lab {
        return lab::rerun_in_lab(u8::try_from(plan.hosts.hosts.len())?);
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
    Ok(exit.code())
}
