//! Recordings to checks to one verdict. `run` and `report` both come this way, from disk.

mod availability;
mod leaders;
mod majority;
pub(crate) mod nights;
mod reach;
mod repeated_line;
mod requests;
pub(crate) mod runs;
mod server_logs;
mod substance;
mod summary;
mod traffic;
mod verdict;

use std::fs::File;

use anyhow::{Context, Result};

use crate::bundle::{Bundle, ControllerEvent, Counts, Deployment, HISTORY, Manifest, Recording};
use crate::checker;
use crate::history::fault::{Fault, FaultEvent};
use crate::history::{History, ReadOptions};
use crate::leadership::Timeline;
use crate::spans::Spans;
use crate::systems::SystemSpec;
use crate::time::{Nanos, nanos};
use requests::Requests;
use substance::Substance;

pub(crate) use availability::Availability;
pub(crate) use server_logs::clocks;
pub(crate) use summary::Figures;
pub(crate) use traffic::Traffic;
pub(crate) use verdict::{AVAILABILITY, Finding, Outcome, RUN, STABILITY, moment_of};

pub(crate) struct Analysis {
    pub manifest: Manifest,
    pub verdict: Outcome,
    /// The worst first. Those that leave the verdict at `pass` are warnings.
    pub findings: Vec<Finding>,
    /// Every recording has its end marker.
    pub complete: bool,
    pub interrupted: bool,
    /// The run was stopped before its final reads, for a reason that has a finding of its own.
    ended_early: bool,
    /// What may remain on the hosts, and the command that removes it.
    pub left_behind: Vec<String>,
    pub cleanup: Option<String>,
    pub faults: Vec<Fault>,
    controller_stalls: Spans,
    pub systems: Vec<SystemAnalysis>,
}

pub(crate) struct SystemAnalysis {
    pub about: &'static SystemSpec,
    pub deployment: Deployment,
    /// The version that a fault upgraded a node to, if one did.
    upgraded_to: Option<String>,
    pub history: History,
    /// Of the workload's check.
    pub report: checker::Report,
    pub timeline: Timeline,
    pub traffic: Traffic,
    pub availability: Availability,
    substance: Substance,
    /// The findings about faults that no request met.
    unreached: Vec<Finding>,
}

fn faults(events: &Recording<FaultEvent>) -> Vec<Fault> {
    Fault::collect(events.entries.iter().map(|(time, event)| (*time, event)))
}

/// Each system's timeline as of `now`, in a run that is still going.
pub(crate) fn timelines(bundle: &Bundle, now: Nanos) -> Result<Vec<Timeline>> {
    let (manifest, controller_events, faults) =
        (bundle.manifest()?, bundle.controller_events()?, faults(&bundle.fault_events()?));
    manifest
        .systems
        .iter()
        .map(|system| {
            leaders::timeline(
                bundle,
                &manifest,
                (system, leaders::about(bundle, system)?),
                &controller_events.entries,
                &faults,
                now,
            )
        })
        .collect()
}

/// `limits` gives the time and memory that the check of each system's history may take.
pub(crate) fn analyse(bundle: &Bundle, limits: &checker::Options) -> Result<Analysis> {
    let manifest = bundle.manifest()?;
    let controller_events = bundle.controller_events()?;
    let fault_events = bundle.fault_events()?;
    let faults = faults(&fault_events);
    let analyse_system = |deployment| {
        analyse_system(bundle, &manifest, deployment, &controller_events.entries, &faults, limits)
    };
    let systems = manifest.systems.iter().map(analyse_system).collect::<Result<_>>()?;
    let complete =
        bundle.has_whole_history()? && controller_events.complete && fault_events.complete;
    let stops_the_run = |seen: &ControllerEvent| {
        matches!(
            seen,
            ControllerEvent::Interrupted
                | ControllerEvent::Error { .. }
                | ControllerEvent::Exit { .. }
        )
    };
    let left = controller_events.entries.iter().filter_map(|(_, seen)| match seen {
        ControllerEvent::LeftBehind { what, cleanup } => Some((what.clone(), cleanup.clone())),
        _ => None,
    });
    let (left_behind, mut cleanups): (Vec<String>, Vec<String>) = left.unzip();
    let mut analysis = Analysis {
        manifest,
        verdict: Outcome::Unknown,
        findings: Vec::new(),
        complete,
        ended_early: !complete
            || controller_events.entries.iter().any(|(_, seen)| stops_the_run(seen)),
        controller_stalls: leaders::controller_stalls(&controller_events.entries),
        interrupted: controller_events
            .entries
            .iter()
            .any(|(_, seen)| *seen == ControllerEvent::Interrupted),
        left_behind,
        cleanup: cleanups.pop(),
        faults,
        systems,
    };
    analysis.findings =
        verdict::findings(&analysis, &controller_events.entries, &fault_events.entries);
    analysis.verdict = analysis.findings.first().map_or(Outcome::Pass, |finding| finding.outcome);
    Ok(analysis)
}

fn analyse_system(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    controller_events: &[(Nanos, ControllerEvent)],
    faults: &[Fault],
    limits: &checker::Options,
) -> Result<SystemAnalysis> {
    let path = bundle.path(HISTORY);
    let in_file = || path.display().to_string();
    let options = ReadOptions {
        system: Some(deployment.name.clone()),
        independent: Some(false),
        ..ReadOptions::default()
    };
    let history =
        History::read(File::open(&path).with_context(in_file)?, &options).with_context(in_file)?;
    let about = leaders::about(bundle, deployment)?;
    let traffic = Traffic::of(&history, &leaders::controller_stalls(controller_events));
    let end = traffic.end.max(controller_events.last().map_or(0, |&(time, _)| time));
    let timeline =
        leaders::timeline(bundle, manifest, (deployment, about), controller_events, faults, end)?;
    let options = checker::Options {
        model: Some(deployment.workload.model()),
        calm: leaders::calm(&timeline, faults, controller_events),
        suggest_flags: false,
        ..limits.clone()
    };
    let report = for_a_run(checker::check(&history, &options).with_context(in_file)?, faults);

    let requests = Requests::of(&history, deployment, about.client_is_program);
    let inputs = availability::Inputs {
        history: &history,
        requests: &requests,
        cluster: &majority::Cluster {
            faults,
            systems: [about.name].into_iter().chain(about.on).collect(),
            nodes: deployment.nodes.iter().map(|node| node.name.as_str()).collect(),
            election_timeout: nanos(deployment.stability.election_timeout()),
        },
        timeline: &timeline,
        stalls: &leaders::stalls(controller_events),
        limit: nanos(deployment.stability.available_within()),
    };
    let mut availability = availability::check(&inputs);
    server_logs::quote_repeated_lines(bundle, manifest, deployment, &mut availability.outages)?;
    Ok(SystemAnalysis {
        about,
        deployment: deployment.clone(),
        upgraded_to: upgraded_to(deployment, faults),
        unreached: reach::findings(&inputs),
        substance: Substance::of(&history, &requests),
        history,
        report,
        timeline,
        traffic,
        availability,
    })
}

/// An upgrade's description ends with the new version, in the bundles of every release.
fn upgraded_to(deployment: &Deployment, faults: &[Fault]) -> Option<String> {
    let is_upgrade = |fault: &&Fault| {
        fault.kind == "upgrade" && fault.confirmed && fault.effect.concerns(&deployment.name)
    };
    let (_, version) = faults.iter().rfind(is_upgrade)?.description.rsplit_once(" to ")?;
    Some(version.to_owned()).filter(|version| deployment.version.as_ref() != Some(version))
}

/// Puts first the violations that a node under a fault took part in: a weak read mode also lags by
/// milliseconds on healthy nodes, which says less.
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
    /// `Consul 1.7.3`, or after an upgrade `etcd 3.4.3 → 3.4.23`.
    pub fn title(&self) -> String {
        let mut title = self.about.title.to_owned();
        title.extend(self.deployment.version.as_ref().map(|version| format!(" {version}")));
        title.extend(self.upgraded_to.as_ref().map(|version| format!(" → {version}")));
        title
    }

    /// The nodes of a `set` run whose own copy was not held against the cluster's.
    pub fn uncompared_replicas(&self) -> Vec<&str> {
        let Some(totals) = &self.report.set else { return Vec::new() };
        let nodes = self.deployment.nodes.iter().map(|node| node.name.as_str());
        nodes.filter(|node| !totals.replicas_compared.iter().any(|name| name == node)).collect()
    }

    /// The name of the workload's check.
    pub fn check(&self) -> String {
        self.report.model.check().name().to_owned()
    }

    /// What the makers have said of a violation, if anything.
    pub fn remark(&self, violation: &checker::Violation) -> Option<String> {
        self.about.store(&self.deployment.store)?.remark(self.about.title, violation)
    }
}
