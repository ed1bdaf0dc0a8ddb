//! Tracing: to stderr behind -v, and always into a run's bundle.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::layer;
use tracing_subscriber::prelude::*;

/// The log in the run's bundle. Tracing starts before there is a bundle.
static LOG_FILE: OnceLock<File> = OnceLock::new();

/// The trace quotes servers, whose text must not steer the terminal.
struct PrintableStderr;

impl Write for PrintableStderr {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        std::io::stderr().write_all(crate::report::printable(&text).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        std::io::stderr().flush()
    }
}

/// `verbosity` is how often -v was given.
pub(super) fn start(verbosity: u8) {
    let stderr_level = match verbosity {
        0 => LevelFilter::OFF,
        1 => LevelFilter::DEBUG,
        2.. => LevelFilter::TRACE,
    };
    let own_events = |level: LevelFilter| Targets::new().with_target("keelhaul", level);
    let to_file = layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(log_file_writer)
        .with_filter(own_events(LevelFilter::DEBUG));
    let to_stderr = layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(|| PrintableStderr)
        .with_filter(own_events(stderr_level));
    tracing_subscriber::registry().with(to_file).with(to_stderr).init();
}

fn log_file_writer() -> Box<dyn Write> {
    match LOG_FILE.get() {
        Some(file) => Box::new(file),
        None => Box::new(std::io::sink()),
    }
}

/// From now on, the trace also goes to a new file at `path`.
pub(super) fn copy_to(path: &Path) -> Result<()> {
    let file = File::create(path).with_context(|| format!("cannot make {}", path.display()))?;
    // A process makes at most one run, so no file has been set before.
    let _ = LOG_FILE.set(file);
    Ok(())
}
