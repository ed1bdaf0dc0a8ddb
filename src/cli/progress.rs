//! A run's progress on stderr: a live line in a terminal, and plain lines anywhere else.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::output;
use crate::bundle::Counts;
use crate::run::Progress;
use crate::time::{Nanos, SECOND, seconds};

/// Without a terminal, the counts of operations get one line in each period of this length.
const COUNTS_PERIOD: Nanos = 10 * SECOND;
const STATUS_TEMPLATE: &str = "{spinner} {elapsed:>4} {prefix:.bold}  {wide_msg}";
const DOWNLOAD_TEMPLATE: &str = "{wide_bar} {bytes}/{total_bytes}, {eta} left";

pub(super) struct ProgressDisplay {
    bars: MultiProgress,
    /// The live line. It is hidden when stderr is not a terminal.
    status: ProgressBar,
    downloads: Mutex<HashMap<String, ProgressBar>>,
    /// The number of the last period in which counts were printed.
    last_counts_period: AtomicI64,
}

impl ProgressDisplay {
    pub fn new() -> ProgressDisplay {
        let bars = MultiProgress::new();
        let status = bars.add(ProgressBar::new_spinner());
        if let Ok(style) = ProgressStyle::with_template(STATUS_TEMPLATE) {
            status.set_style(style);
        }
        if !status.is_hidden() {
            status.enable_steady_tick(Duration::from_millis(120));
        }
        ProgressDisplay {
            bars,
            status,
            downloads: Mutex::default(),
            last_counts_period: AtomicI64::new(0),
        }
    }

    pub fn show(&self, time: Nanos, progress: Progress) {
        match progress {
            Progress::Phase(phase) => {
                self.print_line(time, &phase);
                self.status.set_prefix(phase);
            }
            Progress::News(news) => self.print_line(time, &format!("  {news}")),
            Progress::Download { what, done, all } => self.download(&what, done, all),
            Progress::Counts(counts) => self.show_counts(time, counts),
        }
    }

    fn print_line(&self, time: Nanos, text: &str) {
        self.status.suspend(|| output::notice(format_args!("{:6.1} s  {text}", seconds(time))));
    }

    fn show_counts(&self, time: Nanos, counts: Counts) {
        if counts == Counts::default() {
            return;
        }
        if !self.status.is_hidden() {
            self.status.set_message(format!("operations: {counts}"));
            return;
        }
        let period = time / COUNTS_PERIOD;
        if self.last_counts_period.swap(period, Ordering::Relaxed) != period {
            self.print_line(time, &format!("  operations: {counts}"));
        }
    }

    /// Shows that `done` bytes of the download `name` have come, out of `total` if that is known.
    pub fn download(&self, name: &str, done: u64, total: Option<u64>) {
        let mut downloads = self.downloads.lock();
        let bar = downloads.entry(name.to_owned()).or_insert_with(|| {
            self.status.suspend(|| output::notice(format_args!("downloading {name}")));
            let style = ProgressStyle::with_template(DOWNLOAD_TEMPLATE)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            self.bars.add(ProgressBar::new(total.unwrap_or(0)).with_style(style))
        });
        bar.set_position(done);
        if Some(done) == total {
            bar.finish_and_clear();
        }
    }

    pub fn finish(&self) {
        self.status.finish_and_clear();
    }
}
