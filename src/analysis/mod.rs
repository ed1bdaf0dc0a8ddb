//! Recordings to checks to one verdict. `run` and `report` both come this way, from disk.

mod leaders;
pub(crate) mod nights;
pub(crate) mod runs;
mod summary;
mod traffic;
mod verdict;

use std::fs::File;

use anyhow::{Context, Result};

use crate::bundle::{Bundle, Counts, Deployment, HISTORY, Manifest, Recording, Sighting};
use crate::checker;
use crate::history::event::Nanos;
use crate::history::fault::{Fault, FaultEvent};
use crate::history::{History, ReadOptions};
use crate::leadership::Timeline;
use crate::systems::About;

pub(crate) use leaders::clocks;
pub(crate) use summary::Figures;
pub(crate) use traffic::Traffic;
pub(crate) use verdict::{Finding, Outcome, RUN, STABILITY, moment_of};

pub(crate) struct Analysis {
    pub manifest: Manifest,
    pub verdict: Outcome,
    /// The worst first. Those that leave the verdict at `pass` are warnings.
    pub findings: Vec<Finding>,
    /// Every recording has its end marker.
    pub complete: bool,
    pub interrupted: bool,
    /// What may remain on the hosts, and the command that removes it.
    pub left_behind: Vec<String>,
    pub cleanup: Option<String>,
    pub faults: Vec<Fault>,
    pub systems: Vec<SystemAnalysis>,
}

pub(crate) struct SystemAnalysis {
    pub about: &'static About,
    pub deployment: Deployment,
    pub history: History,
    /// Of the workload's check.
    pub report: checker::Report,
    pub timeline: Timeline,
    pub traffic: Traffic,
}

fn faults(events: &Recording<FaultEvent>) -> Vec<Fault> {
    Fault::collect(events.entries.iter().map(|(time, event)| (*time, event)))
}

/// Each system's timeline as of `now`, in a run that is still going.
pub(crate) fn timelines(bundle: &Bundle, now: Nanos) -> Result<Vec<Timeline>> {
    let (manifest, sightings, faults) =
        (bundle.manifest()?, bundle.sightings()?, faults(&bundle.fault_events()?));
    manifest
        .systems
        .iter()
        .map(|system| {
            leaders::timeline(
                bundle,
                &manifest,
                (system, leaders::about(bundle, system)?),
                &sightings.entries,
                &faults,
                now,
            )
        })
        .collect()
}

/// `limits` gives the time and memory that the check of each system's history may take.
pub(crate) fn analyse(bundle: &Bundle, limits: &checker::Options) -> Result<Analysis> {
    let (manifest, sightings, fault_events) =
        (bundle.manifest()?, bundle.sightings()?, bundle.fault_events()?);
    let (faults, mut systems) = (faults(&fault_events), Vec::new());
    let path = bundle.path(HISTORY);
    let in_file = || path.display().to_string();
    for deployment in &manifest.systems {
        let options = ReadOptions {
            system: Some(deployment.name.clone()),
            independent: Some(false),
            ..ReadOptions::default()
        };
        let history = History::read(File::open(&path).with_context(in_file)?, &options)
            .with_context(in_file)?;
        let (about, traffic) = (leaders::about(bundle, deployment)?, Traffic::of(&history));
        let end = traffic.end.max(sightings.entries.last().map_or(0, |&(time, _)| time));
        let timeline = leaders::timeline(
            bundle,
            &manifest,
            (deployment, about),
            &sightings.entries,
            &faults,
            end,
        )?;
        let calm = leaders::calm(&timeline, &faults, &sightings.entries);
        let options =
            checker::Options { model: Some(deployment.workload.model()), calm, ..limits.clone() };
        let report = for_a_run(checker::check(&history, &options).with_context(in_file)?, &faults);
        systems.push(SystemAnalysis {
            about,
            deployment: deployment.clone(),
            history,
            report,
            timeline,
            traffic,
        });
    }
    let left = sightings.entries.iter().filter_map(|(_, seen)| match seen {
        Sighting::LeftBehind { what, cleanup } => Some((what.clone(), cleanup.clone())),
        _ => None,
    });
    let (left_behind, mut cleanups): (Vec<String>, Vec<String>) = left.unzip();
    let mut analysis = Analysis {
        manifest,
        verdict: Outcome::Unknown,
        findings: Vec::new(),
        complete: bundle.has_whole_history()? && sightings.complete && fault_events.complete,
        interrupted: sightings.entries.iter().any(|(_, seen)| *seen == Sighting::Interrupted),
        left_behind,
        cleanup: cleanups.pop(),
        faults,
        systems,
    };
    analysis.findings = verdict::findings(&analysis, &sightings.entries, &fault_events.entries);
    analysis.verdict = analysis.findings.first().map_or(Outcome::Pass, |finding| finding.outcome);
    Ok(analysis)
}

/// Puts first the violations that a node under a fault took part in: a weak read mode also lags by
/// milliseconds on healthy nodes, which says less. The hint for Knossos's users has no place here.
fn for_a_run(mut report: checker::Report, faults: &[Fault]) -> checker::Report {
    let under_fault = |operation: &checker::Detail| {
        let strikes =
            |fault: &Fault| operation.node.as_ref().is_some_and(|node| fault.nodes.contains(node));
        faults.iter().any(|fault| {
            strikes(fault)
                && operation.call.is_some_and(|call| (fault.start..=fault.until()).contains(&call))
        })
    };
    report.violations.sort_by_cached_key(|violation| !violation.details.iter().any(under_fault));
    for violation in &mut report.violations {
        violation.explanation =
            violation.explanation.replace(checker::NIL_HINT, "").replace(checker::INIT_HINT, "");
    }
    report
}

impl Analysis {
    pub fn counts(&self) -> Counts {
        self.systems.iter().map(|system| system.traffic.counts).sum()
    }

    pub fn has_started(&self) -> bool {
        self.counts() != Counts::default()
    }

    pub fn reasons(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome != Outcome::Pass)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome == Outcome::Pass)
    }
}

impl SystemAnalysis {
    /// `Consul 1.7.3`
    pub fn title(&self) -> String {
        format!("{} {}", self.about.title, self.deployment.version.as_deref().unwrap_or_default())
            .trim_end()
            .to_owned()
    }

    /// The name of the workload's check.
    pub fn check(&self) -> String {
        if self.report.model.is_linearizability() {
            "linearizability".to_owned()
        } else {
            self.report.model.to_string()
        }
    }

    /// What the makers have said of a violation, if anything.
    pub fn remark(&self, violation: &checker::Violation) -> Option<String> {
        self.about.store(&self.deployment.store)?.remark(self.about.title, violation)
    }
}
