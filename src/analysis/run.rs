//! The analysis of a whole run.

use std::cmp::Reverse;

use anyhow::Result;

use super::checks;
use super::finding::{Finding, Outcome};
use super::leaders;
use super::recorded_run::RecordedRun;
use super::system::SystemAnalysis;
use crate::bundle::{Bundle, Counts, Manifest};
use crate::checker;
use crate::history::fault::Fault;
use crate::ids::PerSystem;
use crate::leadership::Timeline;
use crate::time::Nanos;

pub(crate) struct Analysis {
    pub manifest: Manifest,
    pub verdict: Outcome,
    /// The worst first. Those that leave the verdict at `pass` are warnings.
    pub findings: Vec<Finding>,
    /// Whether every recording has its end marker.
    pub complete: bool,
    pub interrupted: bool,
    /// What may remain on the hosts.
    pub left_behind: Vec<String>,
    /// The command that removes what was left behind.
    pub cleanup: Option<String>,
    pub faults: Vec<Fault>,
    pub systems: PerSystem<SystemAnalysis>,
}

/// `limits` gives the time and memory that the check of each system's history may take.
pub(crate) fn analyse(bundle: &Bundle, limits: &checker::Options) -> Result<Analysis> {
    let run = RecordedRun::read(bundle)?;
    let mut systems = PerSystem::new();
    let mut system_findings = Vec::new();
    for deployment in &run.manifest.systems {
        let mut system = SystemAnalysis::read(bundle, &run, deployment, limits)?;
        system_findings.extend(checks::check_system(bundle, &run, &mut system)?);
        systems.push(system);
    }

    let mut findings = checks::check_run(&run);
    // A system that was never tested lacks every kind of evidence, which is not worth listing.
    if run.workload_started() || total_counts(&systems) != Counts::default() {
        findings.extend(system_findings);
    }
    findings.sort_by_key(|finding| Reverse(finding.outcome));

    Ok(Analysis {
        verdict: findings.first().map_or(Outcome::Pass, |worst| worst.outcome),
        findings,
        complete: run.complete,
        interrupted: run.was_interrupted(),
        left_behind: run.leftovers().map(|leftover| leftover.what.to_owned()).collect(),
        cleanup: run.leftovers().last().map(|leftover| leftover.cleanup.to_owned()),
        manifest: run.manifest,
        faults: run.faults,
        systems,
    })
}

/// Each system's timeline as of `now`, in a run that is still going.
pub(crate) fn timelines(bundle: &Bundle, now: Nanos) -> Result<Vec<Timeline>> {
    let run = RecordedRun::read(bundle)?;
    let timeline = |deployment| {
        let system = (deployment, leaders::about(bundle, deployment)?);
        leaders::timeline(bundle, &run.manifest, system, &run.controller_events, &run.faults, now)
    };
    run.manifest.systems.iter().map(timeline).collect()
}

fn total_counts(systems: &PerSystem<SystemAnalysis>) -> Counts {
    systems.iter().map(|system| system.traffic.counts).sum()
}

impl Analysis {
    pub fn counts(&self) -> Counts {
        total_counts(&self.systems)
    }

    /// Whether any operation was called.
    pub fn has_started(&self) -> bool {
        self.counts() != Counts::default()
    }

    /// The findings that kept the run from passing.
    pub fn reasons(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.is_warning())
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_warning())
    }
}
