//! What a scenario must satisfy beyond the shape of its keys, with a file for each section.

mod overlay;
mod system;
mod workload;

use std::time::Duration;

use anyhow::Result;

use super::definition::Definition;
use super::file::{SEED_LIMIT, ScenarioFile, is_plain_name};
use super::messages::explain;
use super::overrides::Override;
use super::sources::{KeyPath, Sources};
use crate::config_error::{Checked, require};
use crate::ids::PerSystem;

/// Far above the times of any real test, and far below where sums of times overflow.
const LONGEST_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) fn scenario(
    file: &ScenarioFile,
    definitions: &PerSystem<Definition>,
    sources: &Sources,
) -> Result<()> {
    all_sections(file, definitions).map_err(|(dotted_key, problem)| {
        let key: KeyPath = dotted_key.split('.').map(String::from).collect();
        sources.error(&key, &explain(problem))
    })
}

/// Here and in the other files, an error's key is the whole path, such as `system.0.version`.
fn all_sections(file: &ScenarioFile, definitions: &PerSystem<Definition>) -> Checked<()> {
    top_level(file)?;
    workload::validate(&file.workload)?;
    overlay::validate(&file.overlay)?;
    times(file)?;
    remedies(file)?;
    definitions.keys().try_for_each(|id| system::validate(file, definitions, id))
}

fn top_level(file: &ScenarioFile) -> Checked<()> {
    require(
        !file.system.is_empty(),
        "system",
        "name a system: [system] with one of the names that `keelhaul list` shows",
    )?;
    require(
        file.name.as_deref().is_none_or(is_plain_name),
        "name",
        "a name becomes a folder, so use only letters, digits, `-`, `_` and `.`",
    )?;
    require(file.seed.is_none_or(|seed| seed < SEED_LIMIT), "seed", "a seed must be below 2^53")
}

fn remedies(file: &ScenarioFile) -> Checked<()> {
    for (index, remedy) in file.remedies.iter().enumerate() {
        require(
            remedy.vary.parse::<Override>().is_ok(),
            &format!("remedy.{index}.vary"),
            "write it as PATH=A,B, such as \"system.config.pre-vote=false,true\"",
        )?;
    }
    Ok(())
}

fn times(file: &ScenarioFile) -> Checked<()> {
    let times = [
        ("workload.timeout", Some(file.workload.timeout)),
        ("workload.duration", Some(file.workload.duration)),
        ("stability.forced_within", file.stability.forced_within),
        ("stability.available_within", file.stability.available_within),
        ("stability.flap_gap", file.stability.flap_gap),
        ("stability.settle", file.stability.settle),
        ("stability.recover_within", file.stability.recover_within),
    ];
    for (key, time) in times {
        require(time <= Some(LONGEST_TIME), key, "use a time of at most 30 days")?;
    }
    Ok(())
}
