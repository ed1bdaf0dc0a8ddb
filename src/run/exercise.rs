//! The test itself: the workload and the nemesis, then the wait for recovery and the final reads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::servers::Service;
use super::stage::RunController;
use super::{Run, attach};
use crate::analysis;
use crate::bundle::ControllerEvent;
use crate::leadership::Outlook;
use crate::nemesis::Nemesis;
use crate::overlay::Member;
use crate::time::{Nanos, SECOND};
use crate::workload::{Session, SystemClients};

/// The logs in the bundle may lag this far behind the servers.
const LOG_LAG: Nanos = SECOND;
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_REST: Duration = Duration::from_secs(10);
/// The wait for recovery takes at most this many times as long as the limits allow.
const STALL_ALLOWANCE: u32 = 3;
/// Enough for a slow client program to start.
const FIRST_WRITE_PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn exercise(
    run: &Arc<Run>,
    members: Vec<Member>,
    services: &[Service],
) -> Result<()> {
    let (plan, sessions) = (&run.plan, sessions(run, services));
    run.phase("running the workload");
    run.live.start();
    run.recorder.controller_event(&ControllerEvent::WorkloadStart);
    let mut clients = JoinSet::new();
    for (at, session) in sessions.iter().enumerate() {
        clients.spawn(session.clone().run(plan.seed + 1 + at as u64));
    }

    let outcome: Result<()> = async {
        let earliest_end = Instant::now() + plan.scenario.file.workload.duration;
        await_first_writes(run, &sessions).await?;
        let passes = plan.scenario.file.nemesis.passes();
        let halt = run.cancel.child_token();
        let guard = plan
            .scenario
            .attaches()
            .then(|| tokio::spawn(attach::halt_on_flap(run.clone(), halt.clone())));
        let faulted =
            nemesis(run, members, services, halt.clone()).run(&plan.steps, passes, plan.seed).await;
        halt.cancel();
        faulted?;
        if let Some(guard) = guard {
            guard.await??;
        }
        run.pause(earliest_end.saturating_duration_since(Instant::now())).await?;
        await_recovery(run).await
    }
    .await;
    if outcome.is_err() {
        run.cancel.cancel();
    } else {
        run.phase("final reads");
    }
    sessions.iter().for_each(|session| session.stop());
    clients.join_all().await;
    outcome
}

fn sessions(run: &Arc<Run>, services: &[Service]) -> Vec<Arc<Session>> {
    let (scenario, processes) = (&run.plan.scenario, Arc::default());
    let session = |at: usize| {
        let (recording, service, about) = (run.clone(), &services[at], scenario.systems[at].spec());
        let store = SystemClients {
            system: about.name.to_owned(),
            mode: service.mode.name.to_owned(),
            abilities: service.store.abilities,
            leader_only: about.leader_only,
            nodes: run
                .plan
                .hosts
                .names()
                .into_iter()
                .zip(service.clients(run, at, service.mode))
                .collect(),
            processes: Arc::clone(&processes),
            record: Arc::new(move |event| {
                event.error = event.error.as_deref().map(|error| recording.scrubber.scrub(error));
                recording.recorder.event(event);
            }),
        };
        Session::new(scenario.file.workload.clone(), store, run.cancel.clone())
    };
    (0..services.len()).filter(|&at| !scenario.is_base(at)).map(session).collect()
}

fn nemesis(
    run: &Arc<Run>,
    members: Vec<Member>,
    services: &[Service],
    cancel: CancellationToken,
) -> Nemesis {
    let environment = run.plan.scenario.environment(&run.plan.hosts);
    let controller = RunController::new(run.clone(), services.to_vec().into());
    Nemesis::new(environment, members.into(), Arc::new(controller), cancel)
}

/// A fault that struck before any write had succeeded would have nothing to lose. If none
/// succeeds in time the schedule begins all the same, and the verdict says what that is worth.
async fn await_first_writes(run: &Run, sessions: &[Arc<Session>]) -> Result<()> {
    let all_have_written = join_all(sessions.iter().map(|session| session.first_write()));
    let patient = tokio::time::timeout(FIRST_WRITE_PATIENCE, all_have_written);
    run.unless_cancelled(async { Ok(patient.await) }).await.map(drop)
}

/// Asks the same analysis that will give the verdict, until it can tell either way.
async fn await_recovery(run: &Run) -> Result<()> {
    run.phase("waiting for recovery");
    let mut was_overdue = false;
    let mut waited = Duration::ZERO;
    // Stalls put the deadline off, and on a machine that never stops stalling would do so for ever.
    let patience = longest_recovery(run)?.saturating_mul(STALL_ALLOWANCE);
    while waited < patience {
        let asked = Instant::now();
        let bundle = run.bundle.clone();
        let now = run.recorder.now() - LOG_LAG;
        let timelines =
            tokio::task::spawn_blocking(move || analysis::timelines(&bundle, now)).await??;
        let outlooks = || timelines.iter().map(|timeline| timeline.outlook.as_ref());
        let has_recovered = outlooks().all(|outlook| outlook == Some(&Outlook::Recovered));
        let is_overdue = outlooks().all(|outlook| outlook != Some(&Outlook::Pending));
        // A controller that has just been stalled may not have recorded that yet, so it looks twice.
        if has_recovered || (is_overdue && was_overdue) {
            break;
        }
        was_overdue = is_overdue;
        // Long logs take long to read, and the servers may share these cores.
        let rest = (4 * asked.elapsed()).clamp(LOOK_EVERY, LONGEST_REST);
        run.pause(rest).await?;
        waited += rest;
    }
    Ok(())
}

/// The longest that any of the run's systems may take to be seen to have recovered.
fn longest_recovery(run: &Run) -> Result<Duration> {
    let limits = run.bundle.manifest()?.systems.into_iter().map(|system| system.stability);
    let longest = limits.map(|limits| limits.recover_within.saturating_add(limits.settle)).max();
    Ok(longest.unwrap_or_default().saturating_add(LONGEST_REST))
}
