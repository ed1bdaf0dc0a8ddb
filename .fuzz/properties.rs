//! What must hold for any bytes at all.

use std::time::Duration;

use keelhaul::checker::{self, Options};
use keelhaul::history::{History, ReadOptions};

/// Reads, checks and exports `bytes`. Nothing may panic, and the checker may not contradict
/// itself. Returns the export if the bytes were a history without warnings.
pub fn survive(bytes: &[u8]) -> Option<Vec<u8>> {
    let history = History::read(bytes, &ReadOptions::default()).ok()?;
    let mut options = Options::default();
    options.time_limit = Some(Duration::from_millis(100));
    if let Ok(report) = checker::check(&history, &options) {
        let is_defect = |reason: &String| reason.starts_with("two checks");
        assert!(!report.reasons.iter().any(is_defect), "{report:?}");
        for detail in report.violations.iter().flat_map(|violation| &violation.details) {
            assert!(detail.to_string().starts_with('#'));
        }
    }
    let mut export = Vec::new();
    history.write_edn(&mut export).expect("a vector takes any bytes");
    history.warnings().is_empty().then_some(export)
}
