//! `keelhaul timeline --scenario`: saves a scenario that recreates the first cause, and says how
//! to use it.

use std::path::Path;

use anyhow::Result;

use super::{output, remedies};
use crate::campaign::reproduce::{Draft, LoggedCluster, NoScenario};
use crate::scenario::programs::installed_versions;

/// Returns what to tell the user. Nothing is written unless a fault can recreate the cause.
///
/// The worst of the `clusters` comes first. The first one that has a cause is taken.
pub(super) fn write_scenario(file: &Path, clusters: &[LoggedCluster]) -> Result<String> {
    let explained = clusters.iter().find(|cluster| !cluster.timeline.causes.is_empty());
    let incident = match explained.ok_or(NoScenario::NoCause).and_then(LoggedCluster::incident) {
        Ok(incident) => incident,
        Err(why) => return Ok(format!("No scenario was written: {why}.")),
    };
    let draft = Draft::new(&incident, &installed_versions(incident.system));
    output::file(file, draft.text())?;

    let name = file.to_string_lossy();
    let title = incident.system.spec().title;
    let mut lines = vec![format!(
        "Wrote {name}, which recreates the cause {} on {title}.",
        incident.cause.name
    )];
    lines.extend(draft.caveats.iter().map(|caveat| format!("  note: {caveat}")));
    lines.push("\nSee it flap in a local lab:".to_owned());
    lines.push(format!("    keelhaul run {}", remedies::as_argument(&name)));
    let sweeps = remedies::sweeps(&name, &[], &draft.remedies);
    lines.push(format!("\n{}", sweeps.as_deref().unwrap_or("No sweep can test its remedies.")));
    Ok(lines.join("\n"))
}
