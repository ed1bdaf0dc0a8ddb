//! Whether a figure differs between two sets of runs, or only scatters from run to run.

/// With fewer runs on either side, even values that do not overlap could be chance.
pub(crate) const FEWEST_RUNS: usize = 4;
/// A change by less than this share of the larger value is not worth telling.
const SMALLEST_CHANGE: f64 = 0.1;
/// Chance alone gives a score as far from zero as this in one comparison of twenty.
const SIGNIFICANT_SCORE: f64 = 1.96;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Difference {
    Same,
    Fell,
    Rose,
    TooFewRuns,
    TooScattered,
}

/// How the values of `after` stand to those of `before`. Each value is of one run.
pub(crate) fn between(before: &[f64], after: &[f64]) -> Difference {
    if before.len().min(after.len()) < FEWEST_RUNS {
        return Difference::TooFewRuns;
    }
    if are_alike(before, after) {
        return Difference::Same;
    }
    match rank_sum_score(before, after) {
        score if score >= SIGNIFICANT_SCORE => Difference::Rose,
        score if score <= -SIGNIFICANT_SCORE => Difference::Fell,
        _ => Difference::TooScattered,
    }
}

/// The means must be close too, so that one bad run among good ones is not passed over.
pub(crate) fn are_alike(before: &[f64], after: &[f64]) -> bool {
    is_close(median(before), median(after)) && is_close(mean(before), mean(after))
}

/// The values that stand for the two sides: their medians, or their means if the medians hide the
/// difference.
pub(crate) fn typical_values(before: &[f64], after: &[f64]) -> (f64, f64) {
    if is_close(median(before), median(after)) {
        (mean(before), mean(after))
    } else {
        (median(before), median(after))
    }
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= SMALLEST_CHANGE * a.max(b)
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    mean(&sorted[sorted.len().saturating_sub(1) / 2..(sorted.len() / 2 + 1).min(sorted.len())])
}

/// The Mann-Whitney test, in standard deviations, corrected for ties and for continuity. It uses
/// only the order of the values, since counts of losses are far from a bell curve.
fn rank_sum_score(before: &[f64], after: &[f64]) -> f64 {
    let mut rises_minus_falls: f64 = 0.0;
    for earlier in before {
        for later in after {
            rises_minus_falls += f64::from(later.total_cmp(earlier) as i8);
        }
    }
    let mut all = [before, after].concat();
    all.sort_by(f64::total_cmp);
    let tie_sizes = all.chunk_by(|a, b| a == b).map(|tied| tied.len() as f64);
    let ties: f64 = tie_sizes.map(|size| size.powi(3) - size).sum();
    let count = all.len() as f64;
    let pairs = (before.len() * after.len()) as f64;
    let variance = pairs / 12.0 * (count + 1.0 - ties / (count * (count - 1.0)));
    let excess = (rises_minus_falls.abs() / 2.0 - 0.5).max(0.0);
    (excess / variance.sqrt()).copysign(rises_minus_falls)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_do_not_overlap_differ_once_there_are_enough() {
        assert_eq!(between(&[1.0; 5], &[0.0; 5]), Difference::Fell);
        assert_eq!(between(&[1.0, 2.0, 3.0, 4.0], &[5.0, 6.0, 7.0, 8.0]), Difference::Rose);
        assert_eq!(between(&[1.0; 3], &[0.0; 9]), Difference::TooFewRuns);
        assert_eq!(between(&[], &[0.0; 9]), Difference::TooFewRuns);
    }

    #[test]
    fn a_small_change_is_none_and_one_bad_run_is_not_passed_over() {
        assert_eq!(between(&[100.0; 5], &[95.0; 5]), Difference::Same);
        assert_eq!(between(&[0.0; 5], &[0.0; 5]), Difference::Same);
        assert_eq!(between(&[0.0; 5], &[0.0, 0.0, 0.0, 0.0, 9.0]), Difference::TooScattered);
    }

    #[test]
    fn chance_alone_seldom_gives_a_difference() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut five_runs = || [(); 5].map(|()| f64::from(rng.u8(..4)));
        let results = (0..2000).map(|_| between(&five_runs(), &five_runs()));
        let false_alarms =
            results.filter(|result| matches!(result, Difference::Fell | Difference::Rose));
        assert!(false_alarms.count() < 100);
    }
}
