//! `keelhaul hunt`

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;

use super::hunt_args::{self, HuntArgs};
use super::{Exit, Failure, output};
use crate::bundle::RESULTS;
use crate::campaign::Shard;
use crate::campaign::hunt::{Hunt, HuntSettings};
use crate::nemesis::Environment;
use crate::nemesis::schedule::Explorer;
use crate::scenario::{Override, Scenario, explain, known};

const LONGEST_HUNT: Duration = Duration::from_secs(30 * 24 * 3600);
/// A finding is shrunk for an eighth of the hunt's time, within these limits.
const LEAST_TIME_TO_SHRINK: Duration = Duration::from_secs(60);
const MOST_TIME_TO_SHRINK: Duration = Duration::from_secs(15 * 60);

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file, or a built-in name from `keelhaul list`. Its own schedule is not used
    scenario: String,
    /// For how long to hunt. Confirming and shrinking the last failures may take longer
    #[arg(long = "for", value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    length: Duration,
    /// Draw only these faults [default: all that the system and the hosts take]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    faults: Vec<String>,
    /// Also destroy the data of several nodes in one trial, which no store promises to survive
    #[arg(long)]
    unfair: bool,
    /// Draw every schedule at random, with no survey, follow-up or mutation
    #[arg(long)]
    blind: bool,
    /// Be the I-th of N hunts with the same --seed, which draw different schedules
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    #[command(flatten)]
    shared: HuntArgs,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let shared = &args.shared;
    if args.length.is_zero() || args.length > LONGEST_HUNT {
        return Err(Failure::input(anyhow!("--for takes a time above zero, and up to 30 days")));
    }
    let known = known::load(shared.known.as_deref()).map_err(Failure::input)?;
    let plan = shared.plan(&args.scenario).map_err(Failure::input)?;
    let environment = plan.scenario.environment(&plan.hosts);
    let explorer = Explorer::new(&environment, &args.faults, args.unfair)
        .map_err(|(_, problem)| Failure::input(anyhow!("--faults: {}", explain(problem))))?;
    let known_kinds = Vec::from_iter(known.iter().map(|entry| (&entry.check, entry.kinds())));
    let choices =
        (known_kinds, &args.faults, args.unfair, args.blind, args.shard, shared.common.seed);
    let identity = hunt_args::identity(&plan, choices)?;
    let default_folder =
        || Path::new(RESULTS).join(&plan.scenario.name).join(format!("hunt-{identity}"));
    let folder = shared.out.clone().unwrap_or_else(default_folder);

    let settings = HuntSettings {
        scenario_name: &plan.scenario.name,
        environment: &environment,
        known: &known,
        folder: &folder,
        identity: &identity,
        seed: args.shard.own_seed(plan.seed),
        time_to_shrink: (args.length / 8).clamp(LEAST_TIME_TO_SHRINK, MOST_TIME_TO_SHRINK),
        say: &|text| output::notice(text),
    };
    let overrides = overrides_for_trials(&plan.scenario, &environment);
    let start_trials = |place: &Path| shared.trials(&args.scenario, overrides, place);
    let mut hunt = Hunt::open(settings, start_trials).map_err(Failure::input)?;
    output::notice(format_args!(
        "Hunting with {}, {} at a time, in {}. Ctrl-C keeps all so far.",
        explorer.fault_names().join(", "),
        hunt.trials.jobs,
        folder.display()
    ));
    hunt.explore(&explorer, args.length, args.blind)?;
    Ok(hunt_args::conclude(&hunt, &folder))
}

/// What suits short trials of random faults, for each key that the scenario leaves open.
fn overrides_for_trials(scenario: &Scenario, environment: &Environment) -> Vec<Override> {
    let stability = &scenario.file.stability;
    let mut overrides = Vec::new();
    if stability.flaps.is_none() {
        // As in a mix: without pre-vote, every follower that returns costs a loss.
        overrides.push(Override::new("stability.flaps", "warn"));
    }
    if stability.settle.is_none() {
        let timeouts = environment.systems.iter().map(|system| system.election_timeout);
        let settle = timeouts.max().unwrap_or_default().as_secs().clamp(2, 5);
        overrides.push(Override::new("stability.settle", format!("{settle}s")));
    }
    overrides
}
