//! From a bundle's logs and probes to each system's timeline.

use std::fs::File;
use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Context, Result};
use jiff::tz::Offset;

use crate::bundle::{Bundle, Deployment, HostFacts, Manifest, NodeFacts, Sighting};
use crate::history::event::{Nanos, SECOND};
use crate::history::fault::Fault;
use crate::leadership::{Case, Evidence, Fact, Lore, Node, NodeId, Observation, Run, Timeline};
use crate::systems::described::Described;
use crate::systems::logs::{self, Assume, Log, Meaning, Reader, Timed, Writer};
use crate::systems::{self, About, Logs, Role, Version};

pub(super) fn about(bundle: &Bundle, deployment: &Deployment) -> Result<&'static About> {
    let Some(file) = &deployment.definition else {
        let unknown =
            || format!("this keelhaul does not know the system {}; upgrade it", deployment.name);
        return Ok(systems::find(&deployment.name).with_context(unknown)?.about());
    };
    let path = bundle.path(file);
    let text = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let described = Described::parse(file, &text)
        .ok()
        .with_context(|| format!("{} is damaged; restore it from a copy", path.display()))?;
    Ok(&described.about)
}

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

fn read_logs(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    about: &About,
) -> Result<(Evidence, Lore)> {
    let (clocks, origin) = (clocks(manifest, deployment), manifest.origin.as_nanosecond() as Nanos);
    let each_log = |read: &mut dyn FnMut(usize, &str, &Timed, File) -> std::io::Result<()>| {
        deployment.nodes.iter().zip(&clocks).enumerate().try_for_each(|(place, (node, clock))| {
            let path = bundle.path(&node.log);
            File::open(&path)
                .and_then(|file| read(place, &node.log, clock, file))
                .with_context(|| format!("cannot read {}", path.display()))
        })
    };
    match about.logs {
        Logs::Dialect(dialect) => {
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
            Ok((findings.evidence, findings.lore))
        }
        Logs::Patterns(patterns) => {
            let node = |node: &NodeFacts| Node {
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
            Ok((evidence, Lore { remedies: Vec::new(), rejoin_bug: None }))
        }
    }
}

/// `end` is the last moment recorded, which stands in for a tear-down that never came.
pub(super) fn timeline(
    bundle: &Bundle,
    manifest: &Manifest,
    (deployment, about): (&Deployment, &About),
    sightings: &[(Nanos, Sighting)],
    faults: &[Fault],
    end: Nanos,
) -> Result<Timeline> {
    let (mut evidence, lore) = read_logs(bundle, manifest, deployment, about)?;
    let seen: Vec<Observation> = sightings
        .iter()
        .filter_map(|(time, seen)| observation(&evidence, &deployment.name, *time, seen))
        .collect();
    let incumbent = seen.iter().find(|seen| seen.fact == Fact::ProbedLeader && deployment.attached);
    evidence
        .observations
        .extend(incumbent.map(|&seen| Observation { fact: Fact::FoundLeading, ..seen }));
    evidence.observations.extend(seen);

    let when = |wanted: Sighting| {
        sightings.iter().find(|(_, seen)| *seen == wanted).map(|&(time, _)| time)
    };
    let end = when(Sighting::TearDown).unwrap_or(end);
    let run = Run {
        faults: faults.to_vec(),
        systems: [about.name].into_iter().chain(about.on).map(String::from).collect(),
        has_leader: about.has_leader,
        logs_elections: match about.logs {
            Logs::Dialect(_) => true,
            Logs::Patterns(patterns) => {
                patterns.iter().any(|pattern| pattern.means == Meaning::Won)
            }
        },
        raft_port: deployment.raft_port,
        watched: when(Sighting::WorkloadStart).unwrap_or(end)..end,
        stalls: sightings.iter().filter_map(stall).collect(),
    };
    Ok(Timeline::new(Case {
        system: deployment.name.clone(),
        origin: manifest.origin,
        evidence,
        limits: deployment.stability,
        lore,
        run: Some(run),
    }))
}

fn observation(
    evidence: &Evidence,
    wanted: &str,
    time: Nanos,
    sighting: &Sighting,
) -> Option<Observation> {
    match sighting {
        Sighting::Probe { system, node, role, leader, term } if system == wanted => {
            let fact = match role {
                Role::Leader => Fact::ProbedLeader,
                Role::Follower => Fact::ProbedFollower,
                Role::Candidate => Fact::ProbedCandidate,
                Role::Unobserved => Fact::ProbedSilent,
            };
            let peer = leader.as_deref().and_then(|leader| evidence.find(leader));
            Some(Observation {
                peer,
                term: *term,
                ..Observation::new(time, evidence.find(node)?, fact)
            })
        }
        Sighting::Exit { system, node, .. } | Sighting::Stopped { system, node }
            if system == wanted =>
        {
            Some(Observation::new(time, evidence.find(node)?, Fact::Exited))
        }
        _ => None,
    }
}

/// The times with one leader and no fault, less a margin after each change for all to notice it.
pub(super) fn calm(
    timeline: &Timeline,
    faults: &[Fault],
    sightings: &[(Nanos, Sighting)],
) -> Vec<Range<Nanos>> {
    const MARGIN: Nanos = 3 * SECOND;
    let tenures = timeline.tenures.iter().map(|tenure| {
        tenure.start.map_or(0, |start| start + MARGIN)
            ..tenure.end.map_or(timeline.span.end, |end| end - MARGIN)
    });
    let troubles = faults
        .iter()
        .map(|fault| fault.start..fault.until())
        .chain(sightings.iter().filter_map(stall));
    troubles.fold(tenures.collect(), |calm, trouble| {
        let around = |calm: Range<Nanos>| {
            [
                calm.start..calm.end.min(trouble.start),
                calm.start.max(trouble.end.saturating_add(MARGIN))..calm.end,
            ]
        };
        calm.into_iter().flat_map(around).filter(|calm| !calm.is_empty()).collect()
    })
}

fn stall((time, seen): &(Nanos, Sighting)) -> Option<Range<Nanos>> {
    if let Sighting::Stall { length, .. } = seen { Some(time - length..*time) } else { None }
}
