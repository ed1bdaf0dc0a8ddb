//! Reads the runs of one of the two folders, and groups them by scenario.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::analysis::runs::{Found, Run};
use crate::words::counted;

/// One scenario's runs in one folder.
#[derive(Default)]
pub(super) struct Side {
    /// The runs that ended, and passed or failed. Any other run's figures would mislead.
    pub runs: Vec<Run>,
    /// How many other runs there were.
    pub left_out: usize,
}

/// Each scenario that has a run which counts. A sentence on the other runs is added to `notes`.
pub(super) fn read(folder: &Path, notes: &mut Vec<String>) -> Result<BTreeMap<String, Side>> {
    let mut found = Found::under(folder)?;
    let mut left_out = found.damaged.len();
    for bundle in &found.unjudged {
        // An interrupted run has a summary, which names its scenario.
        match Run::read(&bundle.folder) {
            Ok(run) => found.runs.push(run),
            Err(_) => left_out += 1,
        }
    }
    found.tidy();
    let mut by_scenario = BTreeMap::<String, Side>::new();
    for run in found.runs {
        let side = by_scenario.entry(run.scenario.clone()).or_default();
        if run.verdict.is_decisive() && run.complete {
            side.runs.push(run);
        } else {
            side.left_out += 1;
            left_out += 1;
        }
    }
    by_scenario.retain(|_, side| !side.runs.is_empty());
    let name = folder.display();
    ensure!(
        !by_scenario.is_empty(),
        "{name} has no summary of a run that passed or failed. `keelhaul report {name}` tells \
         what it has"
    );
    if left_out > 0 {
        let runs = counted(left_out, "run", "runs");
        notes.push(format!(
            "Left out: {runs} in {name} that did not end with a pass or a fail. \
             `keelhaul report {name}` tells why."
        ));
    }
    Ok(by_scenario)
}
