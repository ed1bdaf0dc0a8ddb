//! Reading the servers' logs of a bundle.

use std::fs::File;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use jiff::tz::Offset;

use super::availability::{MOST_OUTAGES_TOLD, Outage};
use super::repeated_line::LineCounter;
use crate::bundle::{Bundle, Deployment, HostFacts, Manifest, NodeFacts};
use crate::leadership::{Evidence, KnownIssues, LogCoverage, NodeId};
use crate::logs::{LogClock, LogFormat, LogOwner, LogReader, TimeDefaults};
use crate::time::Nanos;
use crate::version::Version;

/// What one system's logs from a run held.
pub(super) struct RunLogs {
    pub evidence: Evidence,
    pub known_issues: KnownIssues,
    pub coverage: LogCoverage,
}

/// The clock of each node's log.
pub(crate) fn clocks(
    manifest: &Manifest,
    deployment: &Deployment,
    format: &LogFormat,
) -> Vec<LogClock> {
    let clock = |host: &HostFacts| {
        // Only the servers that keelhaul starts are sure to log in UTC.
        let offset = Offset::from_seconds(host.utc_offset).ok().filter(|_| deployment.attached);
        let zone = offset.unwrap_or(Offset::UTC).to_time_zone();
        let origin = manifest.origin.as_nanosecond() as Nanos + host.clock_correction();
        LogClock::new(format, TimeDefaults { zone, now: manifest.origin }, origin)
    };
    manifest.hosts.iter().map(clock).collect()
}

pub(super) fn read(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    format: &LogFormat,
) -> Result<RunLogs> {
    let origin = manifest.origin.as_nanosecond() as Nanos;
    let version = deployment.version.as_deref().and_then(Version::find);
    let name_and_address = |node: &NodeFacts| {
        (node.name.clone(), SocketAddr::new(node.address, deployment.raft_port).to_string())
    };
    let nodes = deployment.nodes.iter().map(name_and_address);
    let mut reader = LogReader::for_cluster(&format, version, nodes);
    let mut silent_nodes = Vec::new();
    let logs = deployment.nodes.iter().zip(clocks(manifest, deployment, format));
    for (node, (facts, clock)) in (0..).map_while(NodeId::new).zip(logs) {
        let path = bundle.path(&facts.log);
        let cannot_read = || format!("cannot read {}", path.display());
        let owner = LogOwner::Node { node, offset: clock.origin - origin };
        let file = File::open(&path).with_context(cannot_read)?;
        let (contents, outcome) = reader.read(&facts.log, owner, &clock.defaults, file);
        outcome.with_context(cannot_read)?;
        let has_spoken = match format.sees_every_start() {
            true => contents.known_lines > 0,
            false => contents.has_timed_line,
        };
        // A running server that keelhaul attaches to may have nothing to say.
        if !has_spoken && !deployment.attached {
            silent_nodes.push(facts.name.clone());
        }
    }
    let system = reader.finish(origin).pop().context("the run has no node")?;
    Ok(RunLogs {
        evidence: system.evidence,
        known_issues: system.known_issues,
        coverage: LogCoverage { knows_wins: format.knows_wins(), silent_nodes },
    })
}

/// Gives each of the first outages the line that the servers logged most during it.
pub(super) fn quote_repeated_lines(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    format: &LogFormat,
    outages: &mut [Outage],
) -> Result<()> {
    if outages.is_empty() {
        return Ok(());
    }
    let told = outages.iter_mut().take(MOST_OUTAGES_TOLD);
    let mut counters: Vec<_> = told.map(|outage| (outage, LineCounter::default())).collect();
    for (node, clock) in deployment.nodes.iter().zip(clocks(manifest, deployment, format)) {
        let path = bundle.path(&node.log);
        let count = |number: u32, time: Option<Nanos>, message: &str| {
            for (outage, counter) in &mut counters {
                if time.is_some_and(|time| (outage.start..outage.end).contains(&time)) {
                    counter.add(&node.log, number, message);
                }
            }
        };
        File::open(&path)
            .and_then(|file| clock.each_line(file, count))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    for (outage, counter) in counters {
        outage.repeated_line = counter.commonest();
    }
    Ok(())
}
