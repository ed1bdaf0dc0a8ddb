//! One run that a campaign asks for, and what came of it.

use std::path::PathBuf;
use std::process::ExitStatus;

use super::exit::Exit;
use super::left_behind::LeftBehind;
use crate::analysis::Outcome;
use crate::analysis::runs::Run;
use crate::bundle::Bundle;
use crate::scenario::{Override, SEED_LIMIT};

/// How many lines of a run's stderr are quoted when nothing else says why the run broke.
const STDERR_LINES_QUOTED: usize = 8;
/// The most runs that one command makes.
pub(super) const MAX_TRIALS: usize = 100_000;

/// One run that is yet to be made.
pub(crate) struct Trial {
    /// A file, or a built-in name.
    pub scenario: String,
    /// Applied after the overrides that all trials share.
    pub overrides: Vec<Override>,
    /// With none, the run takes its scenario's seed or draws one.
    pub seed: Option<u64>,
    pub destination: Destination,
}

/// Where a trial's bundle goes.
pub(crate) enum Destination {
    /// A new folder, `RESULTS/NAME/TIME`. If the run leaves no summary, the runner writes one that
    /// reports a harness error, so that no index of the results can miss the run.
    Dated { results: PathBuf, name: String },
    /// Exactly `bundle`, where a later command will look for it. What an earlier attempt left
    /// there is first moved into the folder `unfinished`.
    Resumable { bundle: PathBuf, unfinished: PathBuf },
}

/// The seed of a repeat. Repeats count from 1, and each takes the next seed.
pub(super) fn seed_of_repeat(first_seed: Option<u64>, repeat: usize) -> Option<u64> {
    first_seed.map(|seed| (seed + repeat as u64 - 1) % SEED_LIMIT)
}

/// What came of a trial whose process has ended.
pub(crate) struct TrialResult {
    pub bundle: Bundle,
    pub status: ExitStatus,
    pub summary: Option<Run>,
    /// The run left no summary, and `summary` is the one that the runner wrote in its place.
    pub summary_is_placeholder: bool,
    /// The runner was told to stop before this run ended.
    pub was_stopped: bool,
    pub left_behind: Option<LeftBehind>,
    /// Empty unless the runner captures its children's output.
    pub stderr: String,
}

impl TrialResult {
    pub fn exit(&self) -> Exit {
        self.status.into()
    }

    /// The harness errors in the run's summary or, if it has none, the end of what the run printed.
    pub fn harness_errors(&self) -> String {
        let findings = self.summary.iter().flat_map(|summary| &summary.findings);
        let errors = findings.filter(|finding| finding.outcome == Outcome::Error);
        let first_lines: Vec<&str> = errors.filter_map(|error| error.text.lines().next()).collect();
        if !first_lines.is_empty() {
            return first_lines.join("; ");
        }
        let lines: Vec<&str> = self.stderr.lines().collect();
        let last_lines = &lines[lines.len().saturating_sub(STDERR_LINES_QUOTED)..];
        let quoted: String = last_lines.iter().map(|line| format!("\n  | {line}")).collect();
        format!("the run reached no verdict{quoted}")
    }

    /// The summary that the run itself wrote.
    pub fn own_summary(&self) -> Option<&Run> {
        self.summary.as_ref().filter(|_| !self.summary_is_placeholder)
    }
}

/// Why a trial has no result.
#[derive(Debug)]
pub(crate) enum TrialError {
    /// The folder for its bundle could not be made ready.
    Folder(anyhow::Error),
    /// Its process could not be started or waited for, or its result could not be recorded.
    Harness(anyhow::Error),
}

impl TrialError {
    pub fn into_cause(self) -> anyhow::Error {
        let (TrialError::Folder(cause) | TrialError::Harness(cause)) = self;
        cause
    }
}
