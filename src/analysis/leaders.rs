//! From a bundle's logs and probes to each system's timeline.

use std::ops::Range;

use anyhow::{Context, Result};

use super::server_logs::{self, RunLogs};
use crate::bundle::{Bundle, ControllerEvent, Deployment, Manifest, SCENARIO};
use crate::history::fault::Fault;
use crate::leadership::{Evidence, Fact, Observation, RunContext, Timeline, TimelineInput};
use crate::spans::Spans;
use crate::systems::{ProbedRole, System, SystemSpec, built_in};
use crate::time::{Nanos, SECOND};

pub(super) fn about(bundle: &Bundle, deployment: &Deployment) -> Result<&'static SystemSpec> {
    let Some(file) = &deployment.definition else {
        let unknown =
            || format!("this keelhaul does not know the system {}; upgrade it", deployment.name);
        return Ok(built_in::find(&deployment.name).with_context(unknown)?.spec());
    };
    let path = bundle.path(file);
    let text = std::fs::read_to_string(&path)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let system = System::parse(file, &text)
        .ok()
        .with_context(|| format!("{} is damaged; restore it from a copy", path.display()))?;
    Ok(system.spec())
}

/// `end` is the last moment recorded, which stands in for a tear-down that never came.
pub(super) fn timeline(
    bundle: &Bundle,
    manifest: &Manifest,
    (deployment, about): (&Deployment, &SystemSpec),
    controller_events: &[(Nanos, ControllerEvent)],
    faults: &[Fault],
    end: Nanos,
) -> Result<Timeline> {
    let RunLogs { mut evidence, mut known_issues, coverage: logs } =
        server_logs::read(bundle, manifest, deployment, &about.logs)?;
    known_issues.fit_to_config(&scenario_config(bundle, &deployment.name).unwrap_or_default());
    let seen: Vec<Observation> = controller_events
        .iter()
        .filter_map(|(time, seen)| observation(&evidence, &deployment.name, *time, seen))
        .collect();
    let incumbent = seen.iter().find(|seen| seen.fact == Fact::ProbedLeader && deployment.attached);
    evidence
        .observations
        .extend(incumbent.map(|&seen| Observation { fact: Fact::FoundLeading, ..seen }));
    evidence.observations.extend(seen);

    let when = |wanted: ControllerEvent| {
        controller_events.iter().find(|(_, seen)| *seen == wanted).map(|&(time, _)| time)
    };
    let end = when(ControllerEvent::TearDown).unwrap_or(end);
    let run = RunContext {
        faults: faults.to_vec(),
        systems: [about.name].into_iter().chain(about.on).map(String::from).collect(),
        has_leader: about.has_leader,
        logs,
        raft_port: deployment.raft_port,
        watched: when(ControllerEvent::WorkloadStart).unwrap_or(end)..end,
        stalls: stalls(controller_events),
        controller_stalls: controller_stalls(controller_events),
        probes_after_heals: manifest.probes_after_heals,
        clock_offset_error: (!manifest.lab)
            .then(|| manifest.hosts.iter().map(|host| host.ssh_round_trip).max().unwrap_or(0)),
    };
    Ok(Timeline::new(TimelineInput {
        system: deployment.name.clone(),
        origin: manifest.origin,
        evidence,
        limits: deployment.stability,
        known_issues,
        run: Some(run),
    }))
}

/// The `system.config` that the bundle's scenario gave a system. It only colours the remedies, so
/// a scenario that is missing or damaged is no error.
fn scenario_config(bundle: &Bundle, system: &str) -> Option<toml::Table> {
    let scenario: toml::Table =
        std::fs::read_to_string(bundle.path(SCENARIO)).ok()?.parse().ok()?;
    let sections = match scenario.get("system")? {
        toml::Value::Array(sections) => &sections[..],
        only => std::slice::from_ref(only),
    };
    let is_named = |section: &&toml::Value| section.get("name") == Some(&system.into());
    sections.iter().find(is_named)?.get("config")?.as_table().cloned()
}

fn observation(
    evidence: &Evidence,
    wanted: &str,
    time: Nanos,
    controller_event: &ControllerEvent,
) -> Option<Observation> {
    match controller_event {
        ControllerEvent::Probe { system, node, role, leader, term } if system == wanted => {
            let fact = match role {
                ProbedRole::Leader => Fact::ProbedLeader,
                ProbedRole::Follower => Fact::ProbedFollower,
                ProbedRole::Candidate => Fact::ProbedCandidate,
                ProbedRole::Unobserved => Fact::ProbedSilent,
            };
            let peer = leader.as_deref().and_then(|leader| evidence.find(leader));
            Some(Observation {
                peer,
                term: *term,
                ..Observation::new(time, evidence.find(node)?, fact)
            })
        }
        ControllerEvent::Exit { system, node, process: None, .. }
        | ControllerEvent::Stopped { system, node }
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
    controller_events: &[(Nanos, ControllerEvent)],
) -> Vec<Range<Nanos>> {
    const MARGIN: Nanos = 3 * SECOND;
    let tenures = timeline.tenures.iter().map(|tenure| {
        tenure.start.map_or(0, |start| start + MARGIN)
            ..tenure.end.map_or(timeline.span.end, |end| end - MARGIN)
    });
    let troubles = faults
        .iter()
        .map(|fault| fault.start..fault.until())
        .chain(controller_events.iter().filter_map(stall));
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

/// When a host or the controller did not run.
pub(super) fn stalls(controller_events: &[(Nanos, ControllerEvent)]) -> Spans {
    controller_events.iter().filter_map(stall).collect()
}

pub(super) fn controller_stalls(controller_events: &[(Nanos, ControllerEvent)]) -> Spans {
    let of_controller = |(_, seen): &&(_, ControllerEvent)| {
        matches!(seen, ControllerEvent::Stall { host: None, .. })
    };
    controller_events.iter().filter(of_controller).filter_map(stall).collect()
}

fn stall((time, seen): &(Nanos, ControllerEvent)) -> Option<Range<Nanos>> {
    if let ControllerEvent::Stall { length, .. } = seen {
        Some(time.saturating_sub(*length)..*time)
    } else {
        None
    }
}
