//! Ctrl-C, SIGTERM and SIGHUP, which all mean: heal, then stop.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Cancelled at the first signal. Later ones are ignored: a lab passes on those that the terminal
/// has also sent, and an abandoned heal is worse than a slow exit.
pub(super) fn interruption() -> std::io::Result<CancellationToken> {
    let interrupted = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
        tokio::spawn(async move {
            signals.recv().await;
            interrupted.cancel();
        });
    }
    Ok(interrupted)
}
