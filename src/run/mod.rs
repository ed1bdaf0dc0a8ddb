//! The controller: preflight, deployment, the test itself and tear-down. It only records.

mod deploy;
mod exercise;
mod live;
mod preflight;
pub(crate) mod sweep;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::bundle::{self, Bundle, Counts, Manifest, Recorder, Sighting};
use crate::history::event::Nanos;
use crate::nemesis::schedule::Move;
use crate::remote::{Remote, Workspace};
use crate::scenario::programs::Programs;
use crate::scenario::secrets::Scrubber;
use crate::scenario::{Hosts, Scenario};
use live::Live;
use watch::Server;

/// Everything that was checked at the door.
pub(crate) struct Plan {
    pub scenario: Scenario,
    pub programs: Programs,
    pub hosts: Hosts,
    pub moves: Vec<Move>,
    pub seed: u64,
}

/// For whoever is watching.
pub(crate) enum Progress {
    Phase(String),
    /// A fault or a change of leader.
    News(String),
    Counts(Counts),
}

pub(crate) type Listener = Box<dyn Fn(Nanos, Progress) + Send + Sync>;

/// An error that only showed on the hosts, and yet is the scenario's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(String);

/// A step that was cut short. Whoever cancelled it has recorded why.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
struct Stopped;

/// What all tasks of a run share.
struct Run {
    plan: Plan,
    bundle: Bundle,
    recorder: Recorder,
    listener: Listener,
    scrubber: Scrubber,
    /// Unique to this run: names its cluster and its keys.
    id: String,
    live: Live,
    /// Heals the faults and skips to tear-down.
    cancel: CancellationToken,
    /// Faults that have started and not been seen to heal.
    unhealed: AtomicUsize,
}

/// What a run has set up so far, and so must take down.
struct Site {
    manifest: Manifest,
    claimed: Vec<Workspace>,
    servers: Vec<Arc<Server>>,
    watchers: JoinSet<()>,
    stop_watching: CancellationToken,
}

/// Runs a plan into a bundle. An error is in the bundle too, if that could be written.
pub(crate) async fn run(
    plan: Plan,
    bundle: Bundle,
    listener: Listener,
    interrupt: CancellationToken,
) -> Result<()> {
    let recorder = Recorder::create(&bundle)?;
    let file = &plan.scenario.file;
    let manifest = Manifest {
        format: bundle::FORMAT,
        scenario: plan.scenario.name.clone(),
        description: file.description.clone(),
        seed: plan.seed,
        origin: recorder.origin,
        min_ok: file.workload.min_ok.get(),
        lab: plan.hosts.lab,
        hosts: Vec::new(),
        binaries: Vec::new(),
        systems: Vec::new(),
    };
    bundle.write_json(bundle::MANIFEST, &manifest)?;
    bundle.write(bundle::SCENARIO, plan.scenario.resolved(plan.seed, plan.hosts.hosts.len())?)?;
    let run = Arc::new(Run {
        scrubber: Scrubber::new(file.system.iter().map(|system| &system.config)),
        id: format!("keelhaul{:08x}", fastrand::u32(..)),
        live: Live::new(file.system.len(), plan.hosts.hosts.len()),
        cancel: interrupt.child_token(),
        unhealed: AtomicUsize::new(0),
        plan,
        bundle,
        recorder,
        listener,
    });
    let mut site = Site {
        manifest,
        claimed: Vec::new(),
        servers: Vec::new(),
        watchers: JoinSet::new(),
        stop_watching: CancellationToken::new(),
    };
    site.watchers.spawn(watch::controller(run.clone(), site.stop_watching.clone()));

    let outcome = match phases(&run, &mut site).await {
        Err(error) if error.is::<Stopped>() => Ok(()),
        outcome => outcome,
    };
    if let Err(error) = &outcome {
        run.error(error);
    }
    if interrupt.is_cancelled() {
        run.recorder.sighting(&Sighting::Interrupted);
    }
    let left_behind = tear_down(&run, site).await;
    run.recorder.finish();
    match run.recorder.failure() {
        // What could not be recorded has to be said here.
        Some(failure) => Err(anyhow!(
            "{failure}. Free some space, or choose another --out{}",
            left_behind.unwrap_or_default()
        )),
        None => outcome,
    }
}

async fn phases(run: &Arc<Run>, site: &mut Site) -> Result<()> {
    run.phase("connecting");
    let workspaces: Vec<Workspace> =
        run.plan.hosts.hosts.iter().map(|host| Workspace::new(Remote::new(host.clone()))).collect();
    let addresses = preflight::preflight(run, site, &workspaces).await?;
    let deployed = deploy::deploy(run, site, &addresses).await?;
    exercise::exercise(run, deployed).await
}

/// Returns, if anything was left behind, the sentence that says so.
async fn tear_down(run: &Arc<Run>, mut site: Site) -> Option<String> {
    run.phase("tearing down");
    run.recorder.sighting(&Sighting::TearDown);
    site.stop_watching.cancel();
    while site.watchers.join_next().await.is_some() {}
    // All at once and with SIGKILL, so that no server outlives another long enough to campaign.
    for collected in join_all(site.servers.iter().map(|server| server.stop(run))).await {
        if let Err(error) = collected {
            run.error(&error.context("cannot collect a server's log"));
        }
    }
    join_all(site.claimed.iter().map(|workspace| deploy::collect_overlay_log(run, workspace)))
        .await;

    let unhealed = run.unhealed.load(Ordering::Relaxed) > 0;
    let release = async |workspace: &Workspace| {
        let name = workspace.name();
        let mut left = workspace
            .release()
            .await
            .err()
            .map(|error| format!("the run's processes, rules and files on {name} ({error:#})"));
        if unhealed {
            left = left.or(Some(format!("a fault that would not heal may still affect {name}")));
            let _ = workspace.mark_unhealed("a heal failed").await;
        }
        left
    };
    let left: Vec<String> =
        join_all(site.claimed.iter().map(release)).await.into_iter().flatten().collect();
    let cleanup = run.plan.hosts.cleanup_command();
    for what in &left {
        run.recorder
            .sighting(&Sighting::LeftBehind { what: what.clone(), cleanup: cleanup.clone() });
    }
    (!left.is_empty()).then(|| format!("\nLeft behind: {}. Run: {cleanup}", left.join("; ")))
}

impl Run {
    fn tell(&self, progress: Progress) {
        (self.listener)(self.recorder.now(), progress);
    }

    fn phase(&self, phase: &str) {
        tracing::info!(phase);
        self.tell(Progress::Phase(phase.to_owned()));
    }

    fn news(&self, news: String) {
        tracing::info!(news);
        self.tell(Progress::News(news));
    }

    fn error(&self, error: &anyhow::Error) {
        let message = self.scrubber.scrub(&format!("{error:#}"));
        tracing::error!(message);
        self.recorder.sighting(&Sighting::Error { message });
    }

    /// For work that is safe to abandon halfway.
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel.run_until_cancelled(work).await.ok_or(Stopped)?
    }

    async fn pause(&self, time: Duration) -> Result<()> {
        Ok(self.cancel.run_until_cancelled(tokio::time::sleep(time)).await.ok_or(Stopped)?)
    }
}

/// Lets every host's step finish, so that none is still changing a host during tear-down, and
/// reports all that failed.
async fn on_all<T>(
    steps: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let (mut values, mut errors) = (Vec::new(), Vec::new());
    for outcome in join_all(steps).await {
        match outcome {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    match errors.len() {
        0 => Ok(values),
        1 => Err(errors.remove(0)),
        _ => Err(anyhow!(
            errors.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("\n")
        )),
    }
}
