//! A run's progress on stderr: a live line in a terminal, and plain lines anywhere else.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::bundle::Counts;
use crate::history::event::{Nanos, SECOND};
use crate::run::Progress;

/// Without a terminal, counts get a line this often.
const COUNTS_EVERY: Nanos = 10 * SECOND;

pub(super) struct Display {
    bar: ProgressBar,
    counted: AtomicI64,
}

impl Display {
    pub fn new() -> Display {
        let bar = ProgressBar::new_spinner();
        if let Ok(style) =
            ProgressStyle::with_template("{spinner} {elapsed:>4} {prefix:.bold}  {wide_msg}")
        {
            bar.set_style(style);
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Display { bar, counted: AtomicI64::new(0) }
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

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
