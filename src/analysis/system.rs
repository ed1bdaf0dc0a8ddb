//! The analysis of one system of a run: its history, its leaders, and what the checks made of them.

use std::fs::File;

use anyhow::{Context, Result};

use super::check_report::CheckReport;
use super::leaders;
use super::recorded_run::RecordedRun;
use super::traffic::Traffic;
use crate::bundle::{Bundle, Deployment, HISTORY};
use crate::checker::{self, Violation};
use crate::history::fault::Fault;
use crate::history::{History, ReadOptions};
use crate::leadership::Timeline;
use crate::systems::SystemSpec;
use crate::time::Nanos;

pub(crate) struct SystemAnalysis {
    pub about: &'static SystemSpec,
    pub deployment: Deployment,
    /// The version that a fault upgraded a node to, if one did.
    upgraded_to: Option<String>,
    pub history: History,
    /// What the checker found in the history.
    pub report: checker::Report,
    pub timeline: Timeline,
    pub traffic: Traffic,
    /// What each check says of this system, in the order in which reports list them.
    pub checks: Vec<CheckReport>,
}

impl SystemAnalysis {
    /// Reads a system's history and logs. Its `checks` are still empty.
    pub(super) fn read(
        bundle: &Bundle,
        run: &RecordedRun,
        deployment: &Deployment,
        limits: &checker::Options,
    ) -> Result<SystemAnalysis> {
        let path = bundle.path(HISTORY);
        let in_file = || path.display().to_string();
        let read_options = ReadOptions {
            system: Some(deployment.name.clone()),
            independent: Some(false),
            ..ReadOptions::default()
        };
        let file = File::open(&path).with_context(in_file)?;
        let history = History::read(file, &read_options).with_context(in_file)?;
        let traffic = Traffic::of(&history, &run.controller_stalls);

        let about = leaders::about(bundle, deployment)?;
        let last_controller_event = run.controller_events.last().map_or(0, |&(time, _)| time);
        let timeline = leaders::timeline(
            bundle,
            &run.manifest,
            (deployment, about),
            &run.controller_events,
            &run.faults,
            traffic.end.max(last_controller_event),
        )?;

        let check_options = checker::Options {
            model: Some(deployment.workload.model(deployment.isolation)),
            isolation: deployment.isolation,
            negative_balances: Some(false),
            calm: leaders::calm(&timeline, &run.faults, &run.controller_events),
            suggest_flags: false,
            ..limits.clone()
        };
        let mut report = checker::check(&history, &check_options).with_context(in_file)?;
        // Violations on a node under a fault come first. A weak read mode also lags by
        // milliseconds on healthy nodes, which says less.
        report.violations.sort_by_cached_key(|violation| !met_a_fault(violation, &run.faults));

        Ok(SystemAnalysis {
            about,
            deployment: deployment.clone(),
            upgraded_to: upgraded_to(deployment, &run.faults),
            history,
            report,
            timeline,
            traffic,
            checks: Vec::new(),
        })
    }

    /// `Consul 1.7.3`, or after an upgrade `etcd 3.4.3 → 3.4.23`.
    pub fn title(&self) -> String {
        let mut title = self.about.title.to_owned();
        if let Some(version) = &self.deployment.version {
            title += &format!(" {version}");
        }
        if let Some(version) = &self.upgraded_to {
            title += &format!(" → {version}");
        }
        title
    }

    /// The nodes of a `set` run whose own copy was not compared with the cluster's.
    pub fn uncompared_replicas(&self) -> Vec<&str> {
        let Some(totals) = &self.report.set else { return Vec::new() };
        let was_compared = |node: &str| totals.replicas_compared.iter().any(|name| name == node);
        let nodes = self.deployment.nodes.iter().map(|node| node.name.as_str());
        nodes.filter(|node| !was_compared(node)).collect()
    }

    /// What the system's makers have said of a violation, if anything.
    pub fn remark(&self, violation: &Violation) -> Option<String> {
        self.about.store(&self.deployment.store)?.remark(self.about.title, violation)
    }
}

/// The moment by which a violation had happened.
pub(crate) fn moment_of(violation: &Violation) -> Option<Nanos> {
    let conflicting = violation.details.iter().filter(|operation| !operation.context);
    conflicting.filter_map(|operation| operation.call).max()
}

/// Whether any operation of a violation was sent to a node while a fault was on that node.
fn met_a_fault(violation: &Violation, faults: &[Fault]) -> bool {
    violation.details.iter().any(|operation| {
        let Some(node) = &operation.node else { return false };
        let Some(call) = operation.call else { return false };
        let was_in_force = |fault: &Fault| (fault.start..=fault.until()).contains(&call);
        faults.iter().any(|fault| fault.nodes.contains(node) && was_in_force(fault))
    })
}

/// Bundles of format 1 record the new version only as the end of an upgrade's description. It is
/// read for the system's title, and no verdict depends on it.
fn upgraded_to(deployment: &Deployment, faults: &[Fault]) -> Option<String> {
    let is_upgrade = |fault: &&Fault| {
        fault.kind == "upgrade" && fault.confirmed && fault.effect.concerns(&deployment.name)
    };
    let last_upgrade = faults.iter().rfind(is_upgrade)?;
    let (_, version) = last_upgrade.description.rsplit_once(" to ")?;
    (deployment.version.as_deref() != Some(version)).then(|| version.to_owned())
}
