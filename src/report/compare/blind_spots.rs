//! Trouble that the figures cannot show, because the runs or operations that had it are not in them.

use super::measures::Measured;
use super::sides::Side;
use crate::analysis::difference::{are_alike, mean};
use crate::analysis::runs::Run;

/// Something that one side's figures leave out more of than the other's.
pub(super) struct BlindSpot {
    /// Whether the side is B, which may then be worse than its figures look.
    pub flatters_b: bool,
    pub remark: String,
}

pub(super) fn find(before: &Side, after: &Side, measured: &[Measured]) -> Vec<BlindSpot> {
    let left_out = [before, after].map(|side| (side.left_out, side.left_out + side.runs.len()));
    let mut spots = Vec::from_iter(missing_runs("The figures leave out", left_out));
    for figure in measured {
        let lacking = [(&figure.before, before), (&figure.after, after)]
            .map(|(values, side)| (side.runs.len() - values.len(), side.runs.len()));
        // A cluster that never recovers has no time of recovery, for example.
        spots.extend(missing_runs(&format!("There is no figure for {} in", figure.name), lacking));
    }
    spots.extend(unsuccessful_operations(&before.runs, &after.runs));
    spots
}

/// Each side has its count of missing runs, and its count of all runs.
fn missing_runs(opening: &str, sides: [(usize, usize); 2]) -> Option<BlindSpot> {
    let [share_a, share_b] = sides.map(|(missing, all)| missing as f64 / all as f64);
    let [(missing_a, all_a), (missing_b, all_b)] = sides;
    (!are_alike(&[share_a], &[share_b])).then(|| BlindSpot {
        flatters_b: share_b > share_a,
        remark: format!(
            "{opening} {missing_a} of A's {all_a} runs, and {missing_b} of B's {all_b}."
        ),
    })
}

/// Latency is that of the operations which succeeded, so it can fall because the slow ones fail.
fn unsuccessful_operations(before: &[Run], after: &[Run]) -> Option<BlindSpot> {
    let percent_ok = |run: &Run| {
        let counts = run.operations;
        let all: f64 = [counts.ok, counts.fail, counts.info].map(|count| count as f64).iter().sum();
        100.0 * counts.ok as f64 / all.max(1.0)
    };
    let [mean_a, mean_b] =
        [before, after].map(|runs| mean(&Vec::from_iter(runs.iter().map(percent_ok))));
    (!are_alike(&[mean_a], &[mean_b])).then(|| BlindSpot {
        flatters_b: mean_b < mean_a,
        remark: format!("Of A's operations {mean_a:.0}% succeeded, and of B's {mean_b:.0}%."),
    })
}
