//! The errors that a run tells apart, and gathering those of several hosts.

use anyhow::{Result, anyhow};
use futures_util::future::join_all;

/// An error that only showed on the hosts, and yet is the scenario's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct BadInput(pub(super) String);

/// A step was cut short. The task that cancelled the run has recorded why.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
pub(super) struct Stopped;

/// Runs a step on every host at once, and reports all that failed. Every step runs to its end,
/// so that none is still changing a host during tear-down.
pub(super) async fn on_all<T>(
    steps: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let mut values = Vec::new();
    let mut errors = Vec::new();
    for outcome in join_all(steps).await {
        match outcome {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    if errors.len() > 1 {
        let messages: Vec<String> = errors.iter().map(|error| format!("{error:#}")).collect();
        return Err(anyhow!(messages.join("\n")));
    }
    errors.pop().map_or(Ok(values), Err)
}
