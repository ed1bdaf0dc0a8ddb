//! The test itself: the workload and the nemesis, then the wait for recovery and the final reads.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::servers::Service;
use super::{Run, attach};
use crate::analysis;
use crate::bundle::Sighting;
use crate::history::event::{Nanos, SECOND};
use crate::history::fault::FaultEvent;
use crate::leadership::Outlook;
use crate::nemesis::Nemesis;
use crate::overlay::Member;
use crate::workload::register::{Register, Store};

/// The logs in the bundle may lag this far behind the servers.
const LOG_LAG: Nanos = SECOND;
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(super) async fn exercise(
    run: &Arc<Run>,
    members: Vec<Member>,
    services: &[Service],
) -> Result<()> {
    let (plan, workloads) = (&run.plan, workloads(run, services));
    run.phase("running the workload");
    run.live.start();
    run.recorder.sighting(&Sighting::WorkloadStart);
    let (stop, mut clients) = (run.cancel.child_token(), JoinSet::new());
    for (at, workload) in workloads.iter().enumerate() {
        clients.spawn(workload.clone().run(plan.seed + 1 + at as u64, stop.clone()));
    }

    let outcome: Result<()> = async {
        let earliest_end = Instant::now() + plan.scenario.file.workload.duration;
        let passes = plan.scenario.file.nemesis.repeat.map_or(1, u16::from);
        let halt = run.cancel.child_token();
        let guard = plan
            .scenario
            .attaches()
            .then(|| tokio::spawn(attach::halt_on_flap(run.clone(), halt.clone())));
        let faulted = nemesis(run, members, halt.clone()).run(&plan.moves, passes, plan.seed).await;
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
    }
    stop.cancel();
    clients.join_all().await;
    outcome?;

    run.phase("final reads");
    join_all(workloads.iter().map(|workload| workload.final_reads())).await;
    Ok(())
}

fn workloads(run: &Arc<Run>, services: &[Service]) -> Vec<Arc<Register>> {
    let (scenario, processes) = (&run.plan.scenario, Arc::default());
    let workload = |(section, system): (&crate::scenario::SystemSection, &Service)| {
        let recording = run.clone();
        let store = Store {
            system: section.name.clone(),
            mode: system.mode.name.to_owned(),
            has_cas: system.store.has_cas,
            nodes: run.plan.hosts.names().into_iter().zip(system.clients.iter().cloned()).collect(),
            processes: Arc::clone(&processes),
            record: Arc::new(move |event| recording.recorder.event(event)),
        };
        Register::new(scenario.file.workload.clone(), store, run.cancel.clone())
    };
    scenario.file.system.iter().zip(services).map(workload).collect()
}

fn nemesis(run: &Arc<Run>, members: Vec<Member>, cancel: CancellationToken) -> Arc<Nemesis> {
    let (watching, recording, descriptions) =
        (run.clone(), run.clone(), Mutex::new(HashMap::new()));
    let record = move |event: FaultEvent| {
        let (run, mut descriptions) =
            (&recording, descriptions.lock().unwrap_or_else(PoisonError::into_inner));
        run.recorder.fault(&event);
        tracing::debug!(?event);
        match event {
            FaultEvent::Start { id, description, .. } => {
                run.unhealed.fetch_add(1, Ordering::Relaxed);
                run.news(format!("fault: {description}"));
                descriptions.insert(id, description);
            }
            FaultEvent::Healed { id } => {
                run.unhealed.fetch_sub(1, Ordering::Relaxed);
                run.news(format!("healed: {}", descriptions.remove(&id).unwrap_or_default()));
            }
            FaultEvent::Problem { problem, .. } => {
                run.news(format!("trouble with the fault: {problem}"))
            }
            FaultEvent::Skipped { kind, reason } => run.news(format!("skipped {kind}: {reason}")),
            FaultEvent::Confirmed { .. } | FaultEvent::Heal { .. } => {}
        }
    };
    Arc::new(Nemesis {
        members,
        leaders: Box::new(move || watching.live.leaders()),
        record: Box::new(record),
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
