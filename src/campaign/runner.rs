//! The one runner of all campaigns: makes trials side by side, and knows when to stop.

use std::num::NonZeroUsize;
use std::process::Output;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::child::{self, RunCommand};
use super::left_behind::LeftBehind;
use super::resume;
use super::signals::interruption;
use super::trial::{Destination, Trial, TrialError, TrialResult};
use crate::analysis::Outcome;
use crate::analysis::runs::Run;
use crate::bundle::Bundle;
use crate::scenario::known::Known;

pub(crate) struct RunnerSettings<'a> {
    pub command: RunCommand,
    /// How many trials may be under way at once.
    pub jobs: NonZeroUsize,
    /// If given, no trial is started after one has had a failure that is not among these.
    pub stop_at_failure_unless: Option<&'a [Known]>,
}

/// Why a runner starts no more trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StopReason {
    /// A signal came.
    Interrupted,
    /// A run left something on a host, which would disturb the next run there.
    LeftBehind,
    /// A run failed.
    Failure,
}

/// A campaign's own name for a trial, with what came of that trial.
type Labelled<Label> = (Label, Result<TrialResult, TrialError>);

/// Makes trials in child processes. A campaign calls [`Runner::next_result`] until it gives None.
///
/// The runner asks for each trial only when it can start it, so a campaign may choose its next
/// trial from the results so far.
pub(crate) struct Runner<'a, Label> {
    settings: RunnerSettings<'a>,
    under_way: FuturesUnordered<LocalBoxFuture<'a, Labelled<Label>>>,
    /// Cancelled by a signal.
    interrupt: CancellationToken,
    /// Ends the trials that are under way. A signal cancels this too.
    stop: CancellationToken,
    left_behind: Vec<LeftBehind>,
    has_failure: bool,
    runtime: Runtime,
}

impl<'a, Label: 'a> Runner<'a, Label> {
    /// From now on, Ctrl-C and its like stop the runner and no longer kill the process.
    pub fn new(settings: RunnerSettings<'a>) -> Result<Self> {
        let runtime = Runtime::new()?;
        let interrupt = runtime.block_on(async { interruption() })?;
        Ok(Runner::with_interrupt(settings, runtime, interrupt))
    }

    pub(super) fn with_interrupt(
        settings: RunnerSettings<'a>,
        runtime: Runtime,
        interrupt: CancellationToken,
    ) -> Self {
        Runner {
            settings,
            under_way: FuturesUnordered::new(),
            stop: interrupt.child_token(),
            interrupt,
            left_behind: Vec::new(),
            has_failure: false,
            runtime,
        }
    }

    /// Starts trials from `next_trial` until every job is busy, then waits for one of them to end.
    /// Gives None once no trial is under way and none can be started.
    pub fn next_result(
        &mut self,
        mut next_trial: impl FnMut() -> Option<(Label, Trial)>,
    ) -> Option<Labelled<Label>> {
        while self.under_way.len() < self.settings.jobs.get() && self.stop_reason().is_none() {
            let Some((label, trial)) = next_trial() else { break };
            match self.start(trial) {
                Ok(result) => self.under_way.push(Box::pin(async { (label, result.await) })),
                Err(error) => return Some((label, Err(error))),
            }
        }
        let (label, result) = self.runtime.block_on(self.under_way.next())?;
        if let Ok(result) = &result {
            self.stop_if_needed(result);
        }
        Some((label, result))
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        if self.interrupt.is_cancelled() {
            Some(StopReason::Interrupted)
        } else if !self.left_behind.is_empty() {
            Some(StopReason::LeftBehind)
        } else if self.has_failure {
            Some(StopReason::Failure)
        } else {
            None
        }
    }

    /// What the trials so far have left on their hosts.
    pub fn left_behind(&self) -> &[LeftBehind] {
        &self.left_behind
    }

    /// Starts the trial's process at once. The future gives its result.
    fn start(
        &self,
        trial: Trial,
    ) -> Result<LocalBoxFuture<'a, Result<TrialResult, TrialError>>, TrialError> {
        let bundle = prepare_folder(&trial.destination).map_err(TrialError::Folder)?;
        let _in_runtime = self.runtime.enter();
        let process =
            self.settings.command.spawn(&trial, &bundle.folder).map_err(TrialError::Harness)?;
        let stop = self.stop.clone();
        Ok(Box::pin(async move {
            let output = child::wait(process, &stop).await.map_err(TrialError::Harness)?;
            read_result(bundle, &trial.destination, output, stop.is_cancelled())
                .map_err(TrialError::Harness)
        }))
    }

    fn stop_if_needed(&mut self, result: &TrialResult) {
        if let Some(left_behind) = &result.left_behind {
            self.left_behind.push(left_behind.clone());
            self.stop.cancel();
        }
        if let Some(known) = self.settings.stop_at_failure_unless
            && let Some(summary) = &result.summary
        {
            self.has_failure |= summary.outcome(known) == Outcome::Fail;
        }
    }
}

fn prepare_folder(destination: &Destination) -> Result<Bundle> {
    match destination {
        Destination::Dated { results, name } => Bundle::create_dated(results, name),
        Destination::Resumable { bundle, unfinished } => {
            resume::set_aside(bundle, unfinished)?;
            Ok(Bundle { folder: bundle.clone() })
        }
    }
}

fn read_result(
    bundle: Bundle,
    destination: &Destination,
    output: Output,
    was_stopped: bool,
) -> Result<TrialResult> {
    let mut result = TrialResult {
        status: output.status,
        summary: Run::read(&bundle.folder).ok(),
        summary_is_placeholder: false,
        was_stopped,
        left_behind: LeftBehind::recorded_in(&bundle),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        bundle,
    };
    if result.summary.is_none()
        && let Destination::Dated { name, .. } = destination
    {
        let status = result.status;
        let why = format!("The run ended with {status}, and left no summary. Its output says why.");
        result.summary = Some(Run::not_made(&result.bundle, name, why)?);
        result.summary_is_placeholder = true;
    }
    Ok(result)
}
