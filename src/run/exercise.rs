//! The test itself: the workload and the nemesis, then the wait for recovery and the final reads.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::servers::Service;
use super::stage::Running;
use super::{Run, attach};
use crate::analysis;
use crate::bundle::Sighting;
use crate::history::event::{Nanos, SECOND};
use crate::leadership::Outlook;
use crate::nemesis::Nemesis;
use crate::overlay::Member;
use crate::workload::{Session, Store};

/// The logs in the bundle may lag this far behind the servers.
const LOG_LAG: Nanos = SECOND;
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) async fn exercise(
    run: &Arc<Run>,
    members: Vec<Member>,
    services: &[Service],
) -> Result<()> {
    let (plan, sessions) = (&run.plan, sessions(run, services));
    run.phase("running the workload");
    run.live.start();
    run.recorder.sighting(&Sighting::WorkloadStart);
    let mut clients = JoinSet::new();
    for (at, session) in sessions.iter().enumerate() {
        clients.spawn(session.clone().run(plan.seed + 1 + at as u64));
    }

    let outcome: Result<()> = async {
        let earliest_end = Instant::now() + plan.scenario.file.workload.duration;
        let passes = plan.scenario.file.nemesis.repeat.map_or(1, u16::from);
        let halt = run.cancel.child_token();
        let guard = plan
            .scenario
            .attaches()
            .then(|| tokio::spawn(attach::halt_on_flap(run.clone(), halt.clone())));
        let faulted =
            nemesis(run, members, services, halt.clone()).run(&plan.moves, passes, plan.seed).await;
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
        let (recording, service, about) =
            (run.clone(), &services[at], scenario.systems[at].about());
        let store = Store {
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
) -> Arc<Nemesis> {
    let stage = Box::new(Running {
        run: run.clone(),
        services: services.to_vec(),
        descriptions: Mutex::default(),
    });
    Arc::new(Nemesis {
        members,
        systems: run.plan.scenario.subjects(),
        stage,
        cancel,
        active: Mutex::default(),
    })
}

/// Asks the same analysis that will give the verdict, until it can tell either way.
async fn await_recovery(run: &Run) -> Result<()> {
    run.phase("waiting for recovery");
    loop {
        let (asked, bundle, now) =
            (Instant::now(), run.bundle.clone(), run.recorder.now() - LOG_LAG);
        let timelines =
            tokio::task::spawn_blocking(move || analysis::timelines(&bundle, now)).await??;
        if timelines.iter().all(|timeline| timeline.outlook != Some(Outlook::Pending)) {
            return Ok(());
        }
        // Long logs take long to read, and the servers may share these cores.
        run.pause(LOOK_EVERY.max(4 * asked.elapsed())).await?;
    }
}
