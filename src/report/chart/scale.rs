//! Labelled positions, and the vertical scales of plots. A height is a percentage from the top.

use std::ops::Range;

use serde::Serialize;

use crate::time::{MILLISECOND, Nanos};
use crate::words::format_duration;

#[derive(Serialize)]
pub(super) struct Tick {
    pub at: f64,
    pub label: String,
}

/// Keeps a position short in the page's text, yet exact enough to zoom in to a millisecond.
pub(super) fn rounded(position: f64) -> f64 {
    (position * 1e6).round() / 1e6
}

/// The height of `value` on a linear scale from zero to `top`.
pub(super) fn linear_y(value: f64, top: f64) -> f64 {
    rounded(100.0 - 100.0 * value / top)
}

/// A logarithmic scale for lengths of time.
pub(super) struct LogScale {
    /// The powers of ten, in nanoseconds, at the bottom and at the top.
    powers: Range<i32>,
}

impl LogScale {
    /// The smallest scale that holds `lengths`. It begins no lower than a tenth of a millisecond.
    pub fn over(lengths: impl Iterator<Item = Nanos> + Clone) -> LogScale {
        let power_below = |length: Option<Nanos>| {
            let length = length.unwrap_or(MILLISECOND).max(MILLISECOND / 10);
            (length as f64).log10().floor() as i32
        };
        let bottom = power_below(lengths.clone().min());
        let top = power_below(lengths.max()) + 1;
        LogScale { powers: bottom..top }
    }

    pub fn y(&self, length: Nanos) -> f64 {
        let power = (length.max(1) as f64).log10();
        let share = (power - f64::from(self.powers.start)) / self.powers.len() as f64;
        linear_y(share.clamp(0.0, 1.0), 1.0)
    }

    /// At most four, on powers of ten.
    pub fn ticks(&self) -> Vec<Tick> {
        let stride = self.powers.len().div_ceil(3);
        let powers = (self.powers.start..=self.powers.end).step_by(stride);
        let lengths = powers.map(|power| 10_i64.saturating_pow(power as u32));
        lengths.map(|length| Tick { at: self.y(length), label: format_duration(length) }).collect()
    }
}
