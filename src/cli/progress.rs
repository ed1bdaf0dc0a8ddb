//! A run's progress on stderr: a live line in a terminal, and plain lines anywhere else.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::output;
use crate::bundle::Counts;
use crate::run::Progress;
use crate::time::{Nanos, SECOND};

/// Without a terminal, counts get a line this often.
const COUNTS_EVERY: Nanos = 10 * SECOND;

pub(super) struct Display {
    all: MultiProgress,
    bar: ProgressBar,
    downloads: Mutex<HashMap<String, ProgressBar>>,
    counted: AtomicI64,
}

impl Display {
    pub fn new() -> Display {
        let all = MultiProgress::new();
        let bar = all.add(ProgressBar::new_spinner());
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {elapsed:>4} {prefix:.bold}  {wide_msg}")
        {
            bar.set_style(style);
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Display { all, bar, downloads: Mutex::default(), counted: AtomicI64::new(0) }
    }

    pub fn show(&self, time: Nanos, progress: Progress) {
        let line = |text: &str| {
            self.bar.suspend(|| output::notice(format_args!("{:6.1} s  {text}", time as f64 / 1e9)))
        };
        match progress {
            Progress::Phase(phase) => {
                line(&phase);
                self.bar.set_prefix(phase);
            }
            Progress::News(news) => line(&format!("  {news}")),
            Progress::Download { what, done, all } => self.download(&what, done, all),
            Progress::Counts(counts) if counts == Counts::default() => {}
            Progress::Counts(counts) if !self.bar.is_hidden() => {
                self.bar.set_message(format!("operations: {counts}"))
            }
            Progress::Counts(counts) => {
                if self.counted.swap(time / COUNTS_EVERY, Ordering::Relaxed) != time / COUNTS_EVERY
                {
                    line(&format!("  operations: {counts}"));
                }
            }
        }
    }

    pub fn download(&self, what: &str, done: u64, all: Option<u64>) {
        let mut bars = self.downloads.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars.entry(what.to_owned()).or_insert_with(|| {
            self.bar.suspend(|| output::notice(format_args!("downloading {what}")));
            let style =
                ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")
                    .unwrap_or_else(|_| ProgressStyle::default_bar());
            self.all.add(ProgressBar::new(all.unwrap_or(0)).with_style(style))
        });
        bar.set_position(done);
        if Some(done) == all {
            bar.finish_and_clear();
        }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
