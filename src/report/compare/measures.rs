//! The figures by which two sets of runs are compared. For each of them, less is better.

use crate::analysis::Figures;
use crate::analysis::difference::{self, Difference};
use crate::analysis::runs::Run;
use crate::time::Nanos;
use crate::words::format_duration;

struct Measure {
    name: &'static str,
    unit: Unit,
    value: fn(&Figures) -> Option<f64>,
}

#[derive(Clone, Copy)]
enum Unit {
    Count,
    Time,
}

/// In the order of their weight to an operator.
const MEASURES: [Measure; 6] = [
    Measure {
        name: "lost writes",
        unit: Unit::Count,
        value: |figures| figures.lost_writes.map(|count| count as f64),
    },
    Measure {
        name: "needless losses",
        unit: Unit::Count,
        value: |figures| figures.needless_losses.map(|count| count as f64),
    },
    Measure {
        name: "time without writes",
        unit: Unit::Time,
        value: |figures| figures.unavailable.map(|time| time as f64),
    },
    Measure {
        name: "longest recovery",
        unit: Unit::Time,
        value: |figures| figures.recovery.map(|time| time as f64),
    },
    Measure {
        name: "median latency",
        unit: Unit::Time,
        value: |figures| figures.latency_p50.map(|time| time as f64),
    },
    Measure {
        name: "99th percentile latency",
        unit: Unit::Time,
        value: |figures| figures.latency_p99.map(|time| time as f64),
    },
];

/// One figure, with its value in each run of each side that has it.
pub(super) struct Measured {
    pub name: &'static str,
    unit: Unit,
    pub before: Vec<f64>,
    pub after: Vec<f64>,
}

/// Each figure that any run has, the weightiest first.
pub(super) fn measure(before: &[Run], after: &[Run]) -> Vec<Measured> {
    let mut all = Vec::new();
    for &Measure { name, unit, value } in &MEASURES {
        let values = |runs: &[Run]| runs.iter().filter_map(|run| value(&run.figures)).collect();
        all.push(Measured { name, unit, before: values(before), after: values(after) });
    }
    all.retain(|measured| !measured.before.is_empty() || !measured.after.is_empty());
    all
}

impl Measured {
    pub fn difference(&self) -> Difference {
        difference::between(&self.before, &self.after)
    }

    /// Whether both sides have the figure, and its values are not alike.
    pub fn seems_changed(&self) -> bool {
        let both_have_it = !self.before.is_empty() && !self.after.is_empty();
        both_have_it && !difference::are_alike(&self.before, &self.after)
    }

    pub fn is_count(&self) -> bool {
        matches!(self.unit, Unit::Count)
    }

    pub fn format(&self, value: f64) -> String {
        match self.unit {
            Unit::Time if value > 0.0 => format_duration(value as Nanos),
            Unit::Time | Unit::Count => format!("{value:.1}").trim_end_matches(".0").to_owned(),
        }
    }

    /// `from 4.4 s to 0`
    pub fn change(&self) -> String {
        let (before, after) = difference::typical_values(&self.before, &self.after);
        format!("from {} to {}", self.format(before), self.format(after))
    }
}
