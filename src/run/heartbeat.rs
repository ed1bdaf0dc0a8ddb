//! The controller's own regular work, which also shows when the controller was held up.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::{Run, sleep_unless};
use super::progress::Progress;
use crate::bundle::ControllerEvent;
use crate::time::nanos;

const BEAT_EVERY: Duration = Duration::from_millis(100);
/// A delay of the controller or of a host is recorded from this length on. It is half of Raft's
/// usual election timeout, and all of hashicorp/raft's leader lease.
pub(super) const SHORTEST_STALL: Duration = Duration::from_millis(500);

/// Flushes the history and reports the counts of operations, and records each beat that is late.
pub(super) async fn beat(run: Arc<Run>, stop: CancellationToken) {
    let mut last_beat = Instant::now();
    while sleep_unless(&stop, BEAT_EVERY).await {
        let delay = last_beat.elapsed().saturating_sub(BEAT_EVERY);
        last_beat = Instant::now();
        if delay >= SHORTEST_STALL {
            let stall = ControllerEvent::Stall { host: None, length: nanos(delay) };
            run.recorder.controller_event(&stall);
        }
        run.recorder.flush();
        if run.recorder.failure().is_some() {
            run.cancel.cancel();
        }
        run.tell(Progress::Counts(run.recorder.counts()));
    }
}
