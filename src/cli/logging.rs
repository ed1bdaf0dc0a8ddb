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

static FILE: OnceLock<File> = OnceLock::new();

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

pub(super) fn start(verbosity: u8) {
    let ours = |level: LevelFilter| Targets::new().with_target("keelhaul", level);
    let level = [LevelFilter::OFF, LevelFilter::DEBUG]
        .get(usize::from(verbosity))
        .copied()
        .unwrap_or(LevelFilter::TRACE);
    let file = || {
        FILE.get()
            .map_or_else(|| Box::new(std::io::sink()) as Box<dyn Write>, |file| Box::new(file))
    };
    let to_file = layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(file)
        .with_filter(ours(LevelFilter::DEBUG));
    let to_stderr = layer()
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(|| PrintableStderr)
        .with_filter(ours(level));
    tracing_subscriber::registry().with(to_file).with(to_stderr).init();
}

pub(super) fn copy_to(path: &Path) -> Result<()> {
    let _ =
        FILE.set(File::create(path).with_context(|| format!("cannot make {}", path.display()))?);
    Ok(())
}
