//! Waiting, after the last heal, until the analysis can tell whether the systems have recovered.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::context::Run;
use crate::analysis;
use crate::leadership::Outlook;
use crate::time::{Nanos, SECOND};

/// The logs in the bundle may lag this far behind the servers.
const LOG_LAG: Nanos = SECOND;
const SHORTEST_SLEEP: Duration = Duration::from_millis(500);
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// The wait for recovery takes at most this many times as long as the limits allow. Stalls put
/// the deadline off, and on a machine that never stops stalling they would do so for ever.
const STALL_ALLOWANCE: u32 = 3;

/// Asks the same analysis that will give the verdict, until that can tell either way.
pub(super) async fn await_recovery(run: &Run) -> Result<()> {
    run.phase("waiting for recovery");
    let timeout = longest_recovery(run)?.saturating_mul(STALL_ALLOWANCE);
    let mut was_overdue = false;
    let mut slept = Duration::ZERO;
    while slept < timeout {
        let asked = Instant::now();
        let bundle = run.bundle.clone();
        let now = run.recorder.now() - LOG_LAG;
        let timelines =
            tokio::task::spawn_blocking(move || analysis::timelines(&bundle, now)).await??;
        let outlooks = || timelines.iter().map(|timeline| timeline.outlook.as_ref());
        let has_recovered = outlooks().all(|outlook| outlook == Some(&Outlook::Recovered));
        let is_overdue = outlooks().all(|outlook| outlook != Some(&Outlook::Pending));
        // A controller that has just stalled may not have recorded that yet, so it asks twice.
        if has_recovered || (is_overdue && was_overdue) {
            break;
        }
        was_overdue = is_overdue;
        // Long logs take long to read, and the servers may share the controller's cores.
        let time = (4 * asked.elapsed()).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
        run.sleep(time).await?;
        slept += time;
    }
    Ok(())
}

/// The longest that any of the run's systems may take to be seen to have recovered.
fn longest_recovery(run: &Run) -> Result<Duration> {
    let limits = run.bundle.manifest()?.systems.into_iter().map(|system| system.stability);
    let longest = limits.map(|limits| limits.recover_within.saturating_add(limits.settle)).max();
    Ok(longest.unwrap_or_default().saturating_add(LONGEST_SLEEP))
}
