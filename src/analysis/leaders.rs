//! From a bundle's logs and probes to each system's timeline.

use std::fs::File;
use std::net::SocketAddr;

use anyhow::{Context, Result};

use crate::bundle::{Bundle, Deployment, Manifest, Sighting};
use crate::history::event::Nanos;
use crate::history::fault::Fault;
use crate::leadership::{Case, Evidence, Fact, Observation, Run, Timeline};
use crate::systems::logs::{Assume, Log, Reader, Writer};
use crate::systems::{self, About, Role, Version};

pub(super) fn about(deployment: &Deployment) -> Result<&'static About> {
    let system = systems::find(&deployment.name);
    Ok(system
        .with_context(|| {
            format!("this keelhaul does not know the system {}; upgrade it", deployment.name)
        })?
        .about())
}

/// `end` is the last moment recorded, which stands in for a tear-down that never came.
pub(super) fn timeline(
    bundle: &Bundle,
    manifest: &Manifest,
    deployment: &Deployment,
    sightings: &[(Nanos, Sighting)],
    faults: &[Fault],
    end: Nanos,
) -> Result<Timeline> {
    let nodes: Vec<(&str, String)> = deployment
        .nodes
        .iter()
        .map(|node| {
            (node.name.as_str(), SocketAddr::new(node.address, deployment.raft_port).to_string())
        })
        .collect();
    let assume = Assume { zone: jiff::tz::TimeZone::UTC, now: manifest.origin };
    let version = deployment.version.as_deref().and_then(Version::find);
    let mut reader = Reader::for_cluster(about(deployment)?.dialect, version, &nodes, assume);
    for (place, (node, host)) in deployment.nodes.iter().zip(&manifest.hosts).enumerate() {
        let (path, log) = (
            bundle.path(&node.log),
            Log {
                file: &node.log,
                writer: Writer::Node { place, offset: host.clock_correction() },
            },
        );
        // Only the servers that keelhaul starts are sure to log in UTC.
        let offset =
            jiff::tz::Offset::from_seconds(host.utc_offset).ok().filter(|_| deployment.attached);
        reader.assume.zone = offset.unwrap_or(jiff::tz::Offset::UTC).to_time_zone();
        File::open(&path)
            .and_then(|file| reader.read(&log, file).1)
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut findings = reader
        .finish(manifest.origin.as_nanosecond() as Nanos)
        .pop()
        .context("a cluster always has findings")?;
    let seen: Vec<Observation> = sightings
        .iter()
        .filter_map(|(time, seen)| observation(&findings.evidence, &deployment.name, *time, seen))
        .collect();
    let incumbent = seen.iter().find(|seen| seen.fact == Fact::ProbedLeader && deployment.attached);
    findings
        .evidence
        .observations
        .extend(incumbent.map(|&seen| Observation { fact: Fact::FoundLeading, ..seen }));
    findings.evidence.observations.extend(seen);

    let when = |wanted: Sighting| {
        sightings.iter().find(|(_, seen)| *seen == wanted).map(|&(time, _)| time)
    };
    let end = when(Sighting::TearDown).unwrap_or(end);
    let stall = |(time, seen): &(Nanos, Sighting)| match seen {
        Sighting::Stall { length, .. } => Some(time - length..*time),
        _ => None,
    };
    let run = Run {
        faults: faults.to_vec(),
        raft_port: deployment.raft_port,
        watched: when(Sighting::WorkloadStart).unwrap_or(end)..end,
        stalls: sightings.iter().filter_map(stall).collect(),
    };
    Ok(Timeline::new(Case {
        system: deployment.name.clone(),
        origin: manifest.origin,
        evidence: findings.evidence,
        limits: deployment.stability,
        lore: findings.lore,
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
        Sighting::Exit { system, node, .. } if system == wanted => {
            Some(Observation::new(time, evidence.find(node)?, Fact::Exited))
        }
        _ => None,
    }
}
