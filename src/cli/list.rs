//! `keelhaul list`

use anyhow::anyhow;

use super::{Exit, Failure, output};
use crate::nemesis::FAULTS;
use crate::scenario::{Shelf, unknown};
use crate::systems::described::Described;
use crate::systems::{SYSTEMS, Store, SystemSpec};
use crate::workload::{Ability, WorkloadKind};

const SHELVES: [(Shelf, &str); 5] = [
    (Shelf::Scenarios, "Scenarios (keelhaul run NAME)"),
    (Shelf::Schedules, "Schedules ([nemesis] use = NAME)"),
    (Shelf::Overlays, "Overlays ([overlay] use = NAME)"),
    (Shelf::Workloads, "Workloads ([workload] use = NAME)"),
    (Shelf::Systems, "Systems' files ([system] use = NAME)"),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print this built-in scenario, schedule, workload or system's file, to copy and edit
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
    section("Faults", FAULTS.iter().map(|kind| (kind.name.to_owned(), kind.summary.to_owned())));
    let described = Shelf::Systems
        .entries()
        .into_iter()
        .filter_map(|(name, text)| Some(&Described::parse(name, text).ok()?.about));
    let systems: Vec<&SystemSpec> =
        SYSTEMS.iter().map(|system| system.about()).chain(described).collect();
    let stores =
        || systems.iter().flat_map(|about| about.stores.iter().map(move |store| (*about, store)));
    let name = |about: &SystemSpec, store: &Store| format!("{} {}", about.name, store.name);
    let modes = |(about, store): (&SystemSpec, &Store)| {
        let modes: Vec<&str> = store.reads.iter().map(|mode| mode.name).collect();
        let since = about
            .release
            .map(|_| format!("From {}", store.since))
            .unwrap_or_else(|| "Defined by a file".to_owned());
        let cas = if store.abilities.contains(&Ability::Cas) { "" } else { "; no CAS" };
        (name(about, store), format!("{since}; reads: {}{cas}", modes.join(", ")))
    };
    section(
        "Systems and their stores, with read modes from the strongest to the weakest",
        stores().map(modes),
    );
    let row = |cell: &dyn Fn(WorkloadKind) -> String| {
        WorkloadKind::ALL.map(|kind| format!("{:11}", cell(kind))).concat().trim_end().to_owned()
    };
    let takes = |(about, store): (&SystemSpec, &Store)| {
        (
            name(about, store),
            row(&|kind| {
                if about.refusal(store, &store.reads[0], kind).is_none() { "yes" } else { "-" }
                    .to_owned()
            }),
        )
    };
    section(
        "Which workload runs where",
        [(String::new(), row(&|kind| kind.to_string()))].into_iter().chain(stores().map(takes)),
    );
    Ok(Exit::Pass)
}

fn section(title: &str, rows: impl Iterator<Item = (String, String)>) {
    output::result(title);
    rows.for_each(|(name, description)| output::result(format_args!("  {name:29} {description}")));
    output::result("");
}
