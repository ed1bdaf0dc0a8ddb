//! The test itself: the workload and the nemesis, then the wait for recovery and the final reads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use futures_util::future::try_join_all;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::attach;
use super::context::Run;
use super::controller::RunController;
use super::recovery::await_recovery;
use super::running_system::RunningSystem;
use crate::bundle::ControllerEvent;
use crate::ids::{PerNode, PerSystem};
use crate::nemesis::Nemesis;
use crate::overlay::Member;
use crate::workload::{Session, SystemClients};

/// This is long enough for a slow client program to start.
const FIRST_WRITE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn exercise(
    run: &Arc<Run>,
    members: PerNode<Member>,
    systems: &PerSystem<RunningSystem>,
) -> Result<()> {
    sync_data_disks(run, systems).await?;
    let sessions = sessions(run, systems);
    run.phase("running the workload");
    run.live.start();
    run.recorder.controller_event(&ControllerEvent::WorkloadStart);
    let mut clients = JoinSet::new();
    for (seed, session) in (run.plan.seed + 1..).zip(&sessions) {
        clients.spawn(session.clone().run(seed));
    }

    let outcome: Result<()> = async {
        let earliest_end = Instant::now() + run.plan.scenario.file.workload.duration;
        await_first_writes(run, &sessions).await?;
        follow_schedule(run, members, systems).await?;
        run.sleep(earliest_end.saturating_duration_since(Instant::now())).await?;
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

/// A real cluster was installed long before it loses power, so what its first start wrote is on
/// disk by then. Consul, for one, never syncs its node's id, and cannot start again without it.
async fn sync_data_disks(run: &Run, systems: &PerSystem<RunningSystem>) -> Result<()> {
    for system in systems.iter().filter(|system| run.plan.data_disk(system.id).is_some()) {
        let name = run.plan.scenario.system(system.id).spec().name;
        try_join_all(system.nodes.iter().map(|node| node.workspace.sync_data_disk(name))).await?;
    }
    Ok(())
}

/// A session of the workload for each system that no other runs on.
fn sessions(run: &Arc<Run>, systems: &PerSystem<RunningSystem>) -> Vec<Arc<Session>> {
    let scenario = &run.plan.scenario;
    let processes = Arc::default();
    let session = |system: &RunningSystem| {
        let spec = scenario.system(system.id).spec();
        let clients = system.clients(run, system.mode);
        let recording = run.clone();
        let store = SystemClients {
            system: spec.name.to_owned(),
            mode: system.mode.name.to_owned(),
            abilities: system.store.abilities,
            leader_only: spec.leader_only,
            nodes: run.plan.hosts.names().into_iter().zip(clients).collect(),
            processes: Arc::clone(&processes),
            record: Arc::new(move |event| {
                event.error = event.error.as_deref().map(|error| recording.scrubber.scrub(error));
                recording.recorder.event(event);
            }),
        };
        Session::new(scenario.file.workload.clone(), store, run.cancel.clone())
    };
    systems.iter().filter(|system| !scenario.is_base(system.id)).map(session).collect()
}

/// Has the nemesis inject and heal the faults. On an attached cluster it stops at the first flap.
async fn follow_schedule(
    run: &Arc<Run>,
    members: PerNode<Member>,
    systems: &PerSystem<RunningSystem>,
) -> Result<()> {
    let plan = &run.plan;
    let halt = run.cancel.child_token();
    let start_guard = || tokio::spawn(attach::halt_on_flap(run.clone(), halt.clone()));
    let flap_guard = plan.scenario.attaches().then(start_guard);
    let environment = plan.scenario.environment(&plan.hosts);
    let controller = Arc::new(RunController::new(run.clone(), systems.clone()));
    let nemesis = Nemesis::new(environment, members, controller, halt.clone());
    let outcome = nemesis.run(&plan.steps, plan.scenario.file.nemesis.passes(), plan.seed).await;
    halt.cancel();
    outcome?;
    if let Some(flap_guard) = flap_guard {
        flap_guard.await??;
    }
    Ok(())
}

/// A fault that struck before any write had succeeded would have nothing to lose. If no write
/// succeeds in time the schedule begins all the same, and the verdict says what that is worth.
async fn await_first_writes(run: &Run, sessions: &[Arc<Session>]) -> Result<()> {
    let all_have_written = join_all(sessions.iter().map(|session| session.first_write()));
    let waiting = tokio::time::timeout(FIRST_WRITE_TIMEOUT, all_have_written);
    run.unless_cancelled(async { Ok(waiting.await) }).await.map(drop)
}
