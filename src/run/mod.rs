//! The controller: preflight, deployment, the test itself and tear-down. It only records.

pub(crate) mod attach;
mod exercise;
mod health;
mod live;
mod network;
pub(crate) mod preflight;
mod programs;
mod servers;
mod stage;
pub(crate) mod sweep;
mod tear_down;
mod transfers;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::bundle::{self, Bundle, ControllerEvent, Counts, Manifest, Recorder};
use crate::host::Workspace;
use crate::ids::SystemId;
use crate::nemesis::need::Need;
use crate::nemesis::schedule::{self, Step};
use crate::scenario::definition::Definition;
use crate::scenario::programs::Programs;
use crate::scenario::secrets::Scrubber;
use crate::scenario::{Hosts, Scenario};
use crate::systems::Credentials;
use crate::time::Nanos;
use live::Live;
use preflight::{Examination, Layout, Status};
use watch::Server;

/// Every key that any run writes begins with this.
pub(crate) const KEY_ROOT: &str = "keelhaul/run-";

/// Everything that was checked at the door.
pub(crate) struct Plan {
    pub scenario: Scenario,
    pub programs: Programs,
    pub hosts: Hosts,
    pub steps: Vec<Step>,
    /// One for each system.
    pub credentials: Vec<Credentials>,
    pub seed: u64,
    /// The user has agreed to the risk to what else runs on the hosts.
    pub confirmed: bool,
    /// Only start the servers and test the clients.
    pub is_trial: bool,
}

/// For whoever is watching.
pub(crate) enum Progress {
    Phase(String),
    /// A fault or a change of leader.
    News(String),
    Counts(Counts),
    Download {
        what: String,
        done: u64,
        all: Option<u64>,
    },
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
    services: Vec<servers::Service>,
    /// There may be keys of ours in the stores.
    has_written: bool,
    watchers: JoinSet<()>,
    stop_watching: CancellationToken,
}

impl Plan {
    /// What the schedule's faults need, each with the system that its fault is on.
    fn needs(&self) -> impl Iterator<Item = (SystemId, Need)> {
        schedule::needs(&self.steps)
    }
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
        probes_after_heals: true,
        hosts: Vec::new(),
        binaries: Vec::new(),
        systems: Vec::new(),
    };
    bundle.write_json(bundle::MANIFEST, &manifest)?;
    bundle.write(bundle::SCENARIO, plan.scenario.resolved(plan.seed, plan.hosts.hosts.len())?)?;
    for definition in &plan.scenario.definitions {
        bundle_definition(&bundle, definition)?;
    }
    let run = Arc::new(Run {
        scrubber: Scrubber::new(
            file.system.iter().map(|system| &system.config),
            plan.credentials.iter().filter_map(|credentials| credentials.token.clone()),
        ),
        id: format!("keelhaul{:08x}", fastrand::u32(..)),
        live: Live::new(
            plan.scenario.systems.iter().map(|system| system.spec().has_leader),
            plan.hosts.hosts.len(),
        ),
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
        services: Vec::new(),
        has_written: false,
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
        run.recorder.controller_event(&ControllerEvent::Interrupted);
    }
    let left_behind = tear_down::tear_down(&run, site).await;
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

/// Puts a system's file and its client into the bundle, so that the run can be repeated from there.
fn bundle_definition(bundle: &Bundle, definition: &Definition) -> Result<()> {
    for (name, content) in definition.files() {
        bundle.write(&name, content)?;
    }
    for file in definition.client_files()? {
        let name = file.bundled.to_string_lossy();
        let unreadable = || format!("cannot read {}", file.source.display());
        bundle.write(&name, std::fs::read(&file.source).with_context(unreadable)?)?;
        std::fs::set_permissions(bundle.path(&name), file.source.metadata()?.permissions())?;
    }
    Ok(())
}

async fn phases(run: &Arc<Run>, site: &mut Site) -> Result<()> {
    run.phase("checking the hosts");
    claim(run, site).await?;
    let layouts = examine(run, site).await?;
    let installed = run.unless_cancelled(programs::install(run, site)).await?;
    let members = network::start(run, site, &layouts, &installed).await?;
    servers::start(run, site, &layouts, &installed).await?;
    if run.plan.is_trial {
        return Ok(());
    }
    exercise::exercise(run, members, &site.services).await
}

/// Comes before the examination, since it clears away what a run whose lock has expired left.
async fn claim(run: &Arc<Run>, site: &mut Site) -> Result<()> {
    let workspaces = run.plan.hosts.workspaces();
    run.unless_cancelled(on_all(workspaces.iter().map(|workspace| workspace.remote.run("true"))))
        .await?;
    let holder = format!(
        "the run of {} that {} started on {} at {:.0} (process {})",
        run.plan.scenario.name,
        std::env::var("USER").unwrap_or_else(|_| "a user".to_owned()),
        nix::unistd::gethostname().unwrap_or_default().to_string_lossy(),
        run.recorder.origin,
        std::process::id()
    );
    let claims = join_all(
        workspaces.iter().map(|workspace| workspace.claim(&holder, &run.plan.hosts.cleanup)),
    )
    .await;
    for (workspace, _) in workspaces.iter().zip(&claims).filter(|(_, claim)| claim.is_ok()) {
        site.claimed.push(workspace.clone());
        site.watchers.spawn(watch::lock(
            run.clone(),
            workspace.clone(),
            site.stop_watching.clone(),
        ));
    }
    claims.into_iter().collect()
}

async fn examine(run: &Run, site: &mut Site) -> Result<Vec<Layout>> {
    let examined = run
        .unless_cancelled(async { Ok(preflight::examine(&run.plan, &site.claimed, true).await) })
        .await?;
    let at_least = |status: Status| {
        let of_host = |host: &Examination| {
            host.checks
                .iter()
                .filter(|check| check.status >= status)
                .map(|check| format!("{}: {}: {}", host.name, check.subject, check.text))
                .collect::<Vec<_>>()
        };
        examined.iter().flat_map(of_host).collect::<Vec<String>>()
    };
    match (at_least(Status::Failed).is_empty(), at_least(Status::Refused).join("\n")) {
        (_, problems) if problems.is_empty() => {
            at_least(Status::Warning).into_iter().for_each(|warning| run.news(warning))
        }
        (true, problems) => return Err(BadInput(problems).into()),
        (false, problems) => return Err(anyhow!(problems)),
    }
    let layouts;
    (site.manifest.hosts, layouts) = examined.into_iter().filter_map(|host| host.found).unzip();
    run.bundle.write_json(bundle::MANIFEST, &site.manifest)?;
    Ok(layouts)
}

impl Run {
    fn prefix(&self) -> String {
        format!("{KEY_ROOT}{}", self.id.trim_start_matches("keelhaul"))
    }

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
        self.recorder.controller_event(&ControllerEvent::Error { message });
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
