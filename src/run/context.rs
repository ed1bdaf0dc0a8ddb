//! What all the tasks of a run share.

use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::errors::Stopped;
use super::live::LiveState;
use super::plan::{KEY_ROOT, Plan};
use super::progress::{Listener, Progress};
use crate::bundle::{Bundle, ControllerEvent, Recorder};
use crate::scenario::secrets::Scrubber;

pub(super) struct Run {
    pub plan: Plan,
    pub bundle: Bundle,
    pub recorder: Recorder,
    pub scrubber: Scrubber,
    pub live: LiveState,
    /// Cancelling this heals the faults and skips to tear-down.
    pub cancel: CancellationToken,
    /// How many faults have started and have not been seen to heal.
    pub unhealed: AtomicUsize,
    listener: Listener,
    /// A random number that tells this run's cluster and keys from those of any other.
    number: u32,
}

impl Run {
    pub fn new(
        plan: Plan,
        bundle: Bundle,
        recorder: Recorder,
        listener: Listener,
        cancel: CancellationToken,
    ) -> Run {
        let scenario = &plan.scenario;
        let configs = scenario.file.system.iter().map(|system| &system.config);
        let tokens = plan.credentials.iter().filter_map(|credentials| credentials.token.clone());
        let have_leaders = scenario.systems().map(|system| system.spec().has_leader);
        Run {
            scrubber: Scrubber::new(configs, tokens),
            live: LiveState::new(have_leaders, plan.hosts.hosts.len()),
            unhealed: AtomicUsize::new(0),
            number: fastrand::u32(..),
            plan,
            bundle,
            recorder,
            cancel,
            listener,
        }
    }

    /// The name of the clusters that this run deploys.
    pub fn cluster_id(&self) -> String {
        format!("keelhaul{:08x}", self.number)
    }

    /// Every key that this run writes begins with this.
    pub fn key_prefix(&self) -> String {
        format!("{KEY_ROOT}{:08x}", self.number)
    }

    pub fn tell(&self, progress: Progress) {
        (self.listener)(self.recorder.now(), progress);
    }

    pub fn phase(&self, phase: &str) {
        tracing::info!(phase);
        self.tell(Progress::Phase(phase.to_owned()));
    }

    pub fn news(&self, news: String) {
        tracing::info!(news);
        self.tell(Progress::News(news));
    }

    /// Records a failure of keelhaul or of a host, as opposed to one of the system under test.
    pub fn error(&self, error: &anyhow::Error) {
        let message = self.scrubber.scrub(&format!("{error:#}"));
        tracing::error!(message);
        self.recorder.controller_event(&ControllerEvent::Error { message });
    }

    /// Drops `work` if the run is cancelled, so the work must be safe to abandon halfway.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel.run_until_cancelled(work).await.ok_or(Stopped)?
    }

    /// Fails if the run is cancelled meanwhile.
    pub async fn sleep(&self, time: Duration) -> Result<()> {
        if sleep_unless(&self.cancel, time).await { Ok(()) } else { Err(Stopped.into()) }
    }
}

/// Returns false as soon as `stop` is cancelled, or else true once the time is over.
pub(super) async fn sleep_unless(stop: &CancellationToken, time: Duration) -> bool {
    stop.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
}
