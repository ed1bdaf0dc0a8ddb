//! One run in this process, with its progress on the terminal.

use std::sync::Arc;

use anyhow::Result;

use super::logging;
use super::progress::ProgressDisplay;
use crate::bundle::{self, Bundle};
use crate::campaign::interruption;
use crate::run::Plan;

/// How a run ended, before its recordings are judged.
pub(super) struct RunEnd {
    pub result: Result<()>,
    pub was_interrupted: bool,
}

/// Fails only if the run could not begin. The run's own error is in [`RunEnd::result`].
pub(super) fn run(plan: Plan, bundle: &Bundle) -> Result<RunEnd> {
    logging::copy_to(&bundle.path(bundle::LOG))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let interrupt = runtime.block_on(async { interruption() })?;
    let display = Arc::new(ProgressDisplay::new());
    let listener = {
        let display = display.clone();
        Box::new(move |time, progress| display.show(time, progress))
    };
    let run = crate::run::run(plan, bundle.clone(), listener, interrupt.clone());
    let result = runtime.block_on(run);
    // An abandoned upload or connection may still hold a thread, so do not wait for the threads.
    runtime.shutdown_background();
    display.finish();
    Ok(RunEnd { result, was_interrupted: interrupt.is_cancelled() })
}
