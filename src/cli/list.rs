//! `keelhaul list`

use anyhow::anyhow;

use super::{Exit, Failure, output};
use crate::nemesis::faults::KINDS;
use crate::scenario::{Shelf, unknown};
use crate::systems::SYSTEMS;

const SHELVES: [(Shelf, &str); 4] = [
    (Shelf::Scenarios, "Scenarios (keelhaul run NAME)"),
    (Shelf::Schedules, "Schedules ([nemesis] use = NAME)"),
    (Shelf::Overlays, "Overlays ([overlay] use = NAME)"),
    (Shelf::Workloads, "Workloads ([workload] use = NAME)"),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print this built-in scenario, schedule or workload, to copy and edit
    name: Option<String>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    if let Some(name) = args.name {
        let all: Vec<(&str, &str)> = SHELVES
            .iter()
            .filter(|(shelf, _)| *shelf != Shelf::Overlays)
            .flat_map(|(shelf, _)| shelf.entries())
            .collect();
        let names: Vec<&str> = all.iter().map(|(name, _)| *name).collect();
        let (_, text) = all
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| Failure::input(anyhow!(unknown("name", &name, &names))))?;
        output::result(text.trim_end());
        return Ok(Exit::Pass);
    }
    for (shelf, title) in SHELVES {
        let description = |text: &str| {
            Some(text.parse::<toml::Table>().ok()?.get("description")?.as_str()?.to_owned())
        };
        section(
            title,
            shelf
                .entries()
                .into_iter()
                .map(|(name, text)| (name.to_owned(), description(text).unwrap_or_default())),
        );
    }
    section("Faults", KINDS.iter().map(|kind| (kind.name.to_owned(), kind.summary.to_owned())));
    let stores = SYSTEMS.iter().flat_map(|system| {
        system.about().stores.iter().map(|store| {
            let modes: Vec<&str> = store.reads.iter().map(|mode| mode.name).collect();
            let cas = if store.has_cas { "" } else { "; no CAS" };
            (
                format!("{} {}", system.about().name, store.name),
                format!("From {}; reads: {}{cas}", store.since, modes.join(", ")),
            )
        })
    });
    section("Systems and their stores, with read modes from the strongest to the weakest", stores);
    Ok(Exit::Pass)
}

fn section(title: &str, rows: impl Iterator<Item = (String, String)>) {
    output::result(title);
    rows.for_each(|(name, description)| output::result(format_args!("  {name:29} {description}")));
    output::result("");
}
