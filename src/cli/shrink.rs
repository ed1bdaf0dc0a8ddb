//! `keelhaul shrink`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::hunt_args::{self, HuntArgs};
use super::{Exit, Failure, output};
use crate::analysis::Outcome;
use crate::analysis::runs::Run;
use crate::bundle::{RESULTS, SCENARIO, SCHEDULE};
use crate::campaign::hunt::{Candidate, Hunt, HuntSettings};
use crate::nemesis::Environment;
use crate::nemesis::schedule::Schedule;
use crate::report::serialized_name;
use crate::run::Plan;
use crate::scenario::Override;
use crate::scenario::known::{self, Known};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder of a run that failed
    bundle: PathBuf,
    /// For how long to try simpler schedules
    #[arg(long = "for", value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    length: Duration,
    #[command(flatten)]
    shared: HuntArgs,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let shared = &args.shared;
    let known = known::load(shared.known.as_deref()).map_err(Failure::input)?;
    let run = failing_run(&args.bundle, &known).map_err(Failure::input)?;
    let scenario = args.bundle.join(SCENARIO).to_string_lossy().into_owned();
    let plan = shared.plan(&scenario).map_err(Failure::input)?;
    let environment = plan.scenario.environment(&plan.hosts);
    let schedule = steps_of(&args.bundle, &plan, &environment).map_err(Failure::input)?;
    let identity = hunt_args::identity(&plan, (run.origin, plan.seed))?;
    let default_folder =
        || Path::new(RESULTS).join(&run.scenario).join(format!("shrink-{identity}"));
    let folder = shared.out.clone().unwrap_or_else(default_folder);

    let settings = HuntSettings {
        scenario_name: &run.scenario,
        environment: &environment,
        known: &known,
        folder: &folder,
        identity: &identity,
        seed: plan.seed,
        time_to_shrink: args.length.min(Duration::from_secs(u32::MAX.into())),
        say: &|text| output::notice(text),
    };
    // Flaps must count as they did in the run, although its mix is now gone.
    let flaps = serialized_name(plan.scenario.stability().flaps.unwrap_or_default());
    let overrides = vec![Override::new("stability.flaps", flaps)];
    let start_trials = |place: &Path| shared.trials(&scenario, overrides, place);
    let mut hunt = Hunt::open(settings, start_trials).map_err(Failure::input)?;
    let nodes = environment.node_names.len();
    hunt.shrink_run(&run, &Candidate { schedule, nodes, seed: plan.seed, follows: None })?;
    Ok(hunt_args::conclude(&hunt, &folder))
}

fn failing_run(bundle: &Path, known: &[Known]) -> Result<Run> {
    let name = bundle.display();
    ensure!(
        bundle.join(SCENARIO).is_file() && !bundle.join("run").is_dir(),
        "{name} is not the folder of a run. A hunt has its runs in findings/N/run, and an archive \
         must be unpacked first"
    );
    let run = Run::read(bundle)?;
    let verdict = run.verdict;
    ensure!(verdict == Outcome::Fail, "{name} has no failure to shrink: its verdict is {verdict}");
    ensure!(
        run.unexcused(known).any(|finding| finding.outcome == Outcome::Fail),
        "every failure of {name} is a known one. Leave out --known to shrink it"
    );
    Ok(run)
}

/// The steps that the run carried out. A bundle that lacks them has its scenario's drawn again.
fn steps_of(bundle: &Path, plan: &Plan, environment: &Environment) -> Result<Schedule> {
    let file = bundle.join(SCHEDULE);
    let schedule = if file.exists() {
        let damaged = || format!("{} is damaged", file.display());
        let text = std::fs::read_to_string(&file).with_context(damaged)?;
        toml::from_str(&text).with_context(damaged)?
    } else {
        output::warning(format_args!(
            "{} is missing, so the steps are drawn again from the scenario and its seed. They may \
             strike other nodes than in the run",
            file.display()
        ));
        Schedule::of_steps(&plan.steps, plan.scenario.file.nemesis.passes())
    };
    let why =
        || format!("the steps in {} do not fit its scenario or these hosts", bundle.display());
    schedule.as_if_written(environment).with_context(why)
}
