//! From a scenario's name and the flags to a plan, for `run`, `sweep`, `doctor` and `cleanup`.

use anyhow::{Result, ensure};

use super::hosts::HostArgs;
use super::lab::DEFAULT_NODES;
use super::scenario_args::ScenarioArgs;
use crate::lab::MAX_HOSTS;
use crate::overlay::Kind;
use crate::run::Plan;
use crate::scenario::{Hosts, Override, SEED_LIMIT, Scenario};

/// A plan, with everything checked that can be checked without touching a host.
pub(super) struct CheckedPlan {
    pub plan: Plan,
    /// The plan's hosts are only names, for a lab that is yet to be made.
    pub needs_lab: bool,
}

/// Loads the scenario `name` with the flags' overrides, and then with `more_overrides`.
pub(super) fn check(
    name: &str,
    args: &ScenarioArgs,
    more_overrides: &[Override],
) -> Result<CheckedPlan> {
    let scenario = Scenario::load(name, &[&args.set, more_overrides].concat())?;
    let needs_lab = !args.hosts.are_given();
    let hosts = if needs_lab {
        lab_hosts(&scenario)?
    } else {
        given_hosts(&scenario, &args.hosts, &cleanup_arguments(name, &scenario, &args.set))?
    };
    let seed = args.seed.or(scenario.file.seed).unwrap_or_else(|| fastrand::u64(..SEED_LIMIT));
    let plan = Plan {
        steps: scenario.steps(&hosts, seed)?,
        programs: scenario.programs()?,
        credentials: scenario.credentials()?,
        scenario,
        hosts,
        seed,
        confirmed: args.yes,
        is_trial: false,
    };
    Ok(CheckedPlan { plan, needs_lab })
}

fn lab_hosts(scenario: &Scenario) -> Result<Hosts> {
    let count = scenario.nodes().unwrap_or(DEFAULT_NODES.into());
    ensure!(
        count <= usize::from(MAX_HOSTS),
        "a lab has at most {MAX_HOSTS} hosts, and system.nodes is {count}. Use fewer, or --hosts"
    );
    ensure!(
        !scenario.attaches() && scenario.file.overlay.kind != Kind::Existing,
        "this scenario uses what already runs on hosts, so name them with --hosts or --nodes"
    );
    Ok(Hosts::of_lab(count))
}

fn given_hosts(scenario: &Scenario, args: &HostArgs, for_cleanup: &[String]) -> Result<Hosts> {
    let mut hosts = args.load(for_cleanup)?;
    hosts.limit(scenario.nodes().unwrap_or(hosts.hosts.len()))?;
    Ok(hosts)
}

/// What `keelhaul cleanup` needs besides the hosts. To delete a run's keys from a running cluster,
/// it must know which cluster that is and how to reach it.
fn cleanup_arguments(name: &str, scenario: &Scenario, overrides: &[Override]) -> Vec<String> {
    if !scenario.attaches() {
        return Vec::new();
    }
    let of_system = overrides.iter().filter(|set| set.path.starts_with("system."));
    let mut arguments = vec![name.to_owned()];
    arguments.extend(of_system.map(Override::as_flag));
    arguments
}
