//! `keelhaul list`

use anyhow::anyhow;

use super::{Exit, Failure, output};
use crate::nemesis::FAULTS;
use crate::scenario::{Catalog, unknown};
use crate::systems::{ANY_VERSION, StoreSpec, SystemSpec, built_in};
use crate::workload::{Ability, WorkloadKind};

const CATALOGS: [(Catalog, &str); 5] = [
    (Catalog::Scenarios, "Scenarios (keelhaul run NAME)"),
    (Catalog::Schedules, "Schedules ([nemesis] use = NAME)"),
    (Catalog::Overlays, "Overlays ([overlay] use = NAME)"),
    (Catalog::Workloads, "Workloads ([workload] use = NAME)"),
    (Catalog::Systems, "Systems' files ([system] use = NAME)"),
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print this built-in scenario, schedule, workload or system's file, to copy and edit
    name: Option<String>,
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    match args.name {
        Some(name) => print_file(&name)?,
        None => print_everything(),
    }
    Ok(Exit::Pass)
}

fn print_file(name: &str) -> Result<(), Failure> {
    let catalogs = [Catalog::Scenarios, Catalog::Schedules, Catalog::Workloads, Catalog::Systems];
    let Some(text) = catalogs.iter().find_map(|catalog| catalog.get(name)) else {
        let names = catalogs.map(Catalog::names).concat();
        return Err(Failure::input(anyhow!(unknown("name", name, &names))));
    };
    output::result(text.trim_end());
    Ok(())
}

fn print_everything() {
    for (catalog, title) in CATALOGS {
        let rows = catalog.entries().into_iter().map(|(name, text)| (name, description(text)));
        print_section(title, rows);
    }
    print_section("Faults", FAULTS.iter().map(|fault| (fault.name, fault.summary)));

    let mut stores = Vec::new();
    let mut workloads = vec![(String::new(), workload_columns(|kind| kind.to_string()))];
    for system in built_in::all().iter().map(|system| system.spec()) {
        for store in system.stores {
            let name = format!("{} {}", system.name, store.name);
            stores.push((name.clone(), describe_store(store)));
            workloads.push((name, workload_columns(|kind| runs_on(kind, system, store))));
        }
    }
    let title = "Systems and their stores, with read modes from the strongest to the weakest";
    print_section(title, stores);
    print_section("Which workload runs where", workloads);
}

/// The key `description` of a TOML file.
fn description(text: &str) -> String {
    let table: toml::Table = text.parse().unwrap_or_default();
    table.get("description").and_then(toml::Value::as_str).unwrap_or_default().to_owned()
}

fn describe_store(store: &StoreSpec) -> String {
    let versions = match store.since {
        ANY_VERSION => "Any version".to_owned(),
        since => format!("From {since}"),
    };
    let modes: Vec<&str> = store.reads.iter().map(|mode| mode.name).collect();
    let cas = if store.abilities.contains(&Ability::Cas) { "" } else { "; no CAS" };
    format!("{versions}; reads: {}{cas}", modes.join(", "))
}

fn runs_on(workload: WorkloadKind, system: &SystemSpec, store: &StoreSpec) -> String {
    let is_refused = system.refusal(store, &store.reads[0], workload).is_some();
    if is_refused { "-" } else { "yes" }.to_owned()
}

/// A row of a table that has a column for each workload.
fn workload_columns(cell: impl Fn(WorkloadKind) -> String) -> String {
    let cells = WorkloadKind::ALL.map(|kind| format!("{:11}", cell(kind)));
    cells.concat().trim_end().to_owned()
}

fn print_section(title: &str, rows: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
    output::result(title);
    for (name, description) in rows {
        output::result(format_args!("  {:29} {}", name.as_ref(), description.as_ref()));
    }
    output::result("");
}
