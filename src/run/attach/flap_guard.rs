//! Sparing a running cluster any more faults once its leader flaps.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::analysis;
use crate::history::fault::FaultEvent;
use crate::run::context::{Run, sleep_unless};

const CHECK_EVERY: Duration = Duration::from_millis(500);

/// Cancels `halt` at the first flap, which ends the schedule, and says how to recover.
pub(in crate::run) async fn halt_on_flap(run: Arc<Run>, halt: CancellationToken) -> Result<()> {
    while sleep_unless(&halt, CHECK_EVERY).await {
        let bundle = run.bundle.clone();
        let now = run.recorder.now();
        let timelines = tokio::task::spawn_blocking(move || analysis::timelines(&bundle, now))
            .await?
            .inspect_err(|_| halt.cancel())?;
        let first_flap =
            timelines.iter().find_map(|timeline| timeline.flaps.first()?.diagnosis.as_ref());
        let Some(flap) = first_flap else { continue };
        halt.cancel();
        run.recorder.fault(&FaultEvent::Skipped {
            kind: "that was next".to_owned(),
            reason: "the leader flapped, and this cluster is not ours to break".to_owned(),
            optional: false,
        });
        let news =
            "the leader is flapping, so the faults are being healed and no more will be injected";
        run.news(news.to_owned());
        for remedy in flap.remedies.iter().rev() {
            run.news(format!("to recover: {}", remedy.text));
        }
    }
    Ok(())
}
