//! Ctrl-C, SIGTERM and SIGHUP, which all mean: heal, then stop.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that the first signal cancels. It must be made within a tokio runtime.
///
/// Later signals are ignored: a lab passes on the signals that the terminal has also sent, and an
/// abandoned heal is worse than a slow exit.
pub(crate) fn interruption() -> std::io::Result<CancellationToken> {
    let interrupt = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        let interrupt = interrupt.clone();
        tokio::spawn(async move {
            signals.recv().await;
            interrupt.cancel();
        });
    }
    Ok(interrupt)
}
