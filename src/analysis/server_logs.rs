//! Reading the servers' logs of a bundle.

use std::fs::File;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use jiff::tz::Offset;

use super::availability::{MOST_OUTAGES_TOLD, Outage};
use super::repeated_line::LineCounter;
use crate::bundle::{Bundle, Deployment, HostFacts, Manifest, NodeFacts};
use crate::leadership::{Evidence, KnownIssues, LogCoverage, NodeId, ObservedNode};
use crate::logs::{self, Assume, Log, Meaning, Reader, Timed, Writer};
use crate::systems::SystemSpec;
use crate::time::Nanos;
use crate::version::Version;

/// The clock of each node's log.
pub(crate) fn clocks(manifest: &Manifest, deployment: &Deployment) -> Vec<Timed> {
    let clock = |host: &HostFacts| {
        // Only the servers that keelhaul starts are sure to log in UTC.
        let offset = Offset::from_seconds(host.utc_offset).ok().filter(|_| deployment.attached);
        let assume =
            Assume { zone: offset.unwrap_or(Offset::UTC).to_time_zone(), now: manifest.origin };
        Timed { assume, origin: manifest.origin.as_nanosecond() as Nanos + host.clock_correction() }
    };
    manifest.hosts.iter().map(clock).collect()
}

pub(super) fn evidence(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    about: &SystemSpec,
) -> Result<(Evidence, KnownIssues)> {
    let (clocks, origin) = (clocks(manifest, deployment), manifest.origin.as_nanosecond() as Nanos);
    let each_log = |read: &mut dyn FnMut(usize, &str, &Timed, File) -> std::io::Result<()>| {
        deployment.nodes.iter().zip(&clocks).enumerate().try_for_each(|(place, (node, clock))| {
            let path = bundle.path(&node.log);
            File::open(&path)
                .and_then(|file| read(place, &node.log, clock, file))
                .with_context(|| format!("cannot read {}", path.display()))
        })
    };
    match about.logs.dialect {
        Some(dialect) => {
            let address =
                |node: &NodeFacts| SocketAddr::new(node.address, deployment.raft_port).to_string();
            let nodes: Vec<(&str, String)> =
                deployment.nodes.iter().map(|node| (node.name.as_str(), address(node))).collect();
            let version = deployment.version.as_deref().and_then(Version::find);
            let mut reader = Reader::for_cluster(
                dialect,
                version,
                &nodes,
                Assume { zone: jiff::tz::TimeZone::UTC, now: manifest.origin },
            );
            each_log(&mut |place, name, clock, file| {
                reader.assume = clock.assume.clone();
                reader
                    .read(
                        &Log {
                            file: name,
                            writer: Writer::Node { place, offset: clock.origin - origin },
                        },
                        file,
                    )
                    .1
            })?;
            let findings = reader.finish(origin).pop().context("a cluster always has findings")?;
            Ok((findings.evidence, findings.known_issues))
        }
        None => {
            let patterns = &about.logs.patterns;
            let node = |node: &NodeFacts| ObservedNode {
                name: node.name.clone(),
                address: Some(node.address.to_string()),
            };
            let mut evidence = Evidence {
                nodes: deployment.nodes.iter().map(node).collect(),
                ..Evidence::default()
            };
            each_log(&mut |place, name, clock, file| {
                evidence.files.push(name.to_owned());
                NodeId::new(place).map_or(Ok(()), |node| {
                    logs::evidence(patterns, clock, node, file, &mut evidence)
                })
            })?;
            Ok((evidence, KnownIssues::default()))
        }
    }
}

/// `evidence` is what [`evidence`] read from the logs.
pub(super) fn coverage(
    bundle: &Bundle,
    deployment: &Deployment,
    about: &SystemSpec,
    evidence: &Evidence,
) -> LogCoverage {
    let is_silent = |(place, node): &(usize, &NodeFacts)| match about.logs.dialect {
        // A running server that keelhaul attaches to may have nothing to say.
        _ if deployment.attached => false,
        // Every server that starts logs its role, but a user's patterns need not match that line.
        Some(_) => !evidence.observations.iter().any(|seen| seen.node.index() == *place),
        None => bundle.path(&node.log).metadata().is_ok_and(|file| file.len() == 0),
    };
    let silent = deployment.nodes.iter().enumerate().filter(is_silent);
    LogCoverage {
        knows_wins: match about.logs.dialect {
            Some(_) => true,
            None => {
                let patterns = &about.logs.patterns;
                patterns.iter().any(|pattern| pattern.means == Meaning::Won)
            }
        },
        silent_nodes: silent.map(|(_, node)| node.name.clone()).collect(),
    }
}

/// Gives each of the first outages the line that the servers logged most during it.
pub(super) fn quote_repeated_lines(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    outages: &mut [Outage],
) -> Result<()> {
    if outages.is_empty() {
        return Ok(());
    }
    let told = outages.iter_mut().take(MOST_OUTAGES_TOLD);
    let mut counters: Vec<_> = told.map(|outage| (outage, LineCounter::default())).collect();
    for (node, clock) in deployment.nodes.iter().zip(clocks(manifest, deployment)) {
        let path = bundle.path(&node.log);
        let count = |number: u32, _: &str, time: Option<Nanos>, message: &str| {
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
