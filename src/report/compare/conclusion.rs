//! Says in words how one scenario's runs in two folders differ, and no more than they show.

use std::collections::BTreeSet;

use super::blind_spots;
use super::measures::Measured;
use super::sides::Side;
use crate::analysis::Outcome;
use crate::analysis::difference::{self, Difference, FEWEST_RUNS};
use crate::analysis::runs::Run;
use crate::words::{counted, listed};

/// Whether B is to be preferred to A.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Standing {
    Better,
    Worse,
    Mixed,
    Same,
    Unclear,
}

pub(super) struct Conclusion {
    pub standing: Standing,
    /// `needless losses fell from 1 to 0, in 5 runs each`
    pub main_clause: String,
    /// Whole sentences on what the main clause leaves out.
    pub remarks: Vec<String>,
}

pub(super) fn conclude(side_a: &Side, side_b: &Side, measured: &[Measured]) -> Conclusion {
    let blind_spots = blind_spots::find(side_a, side_b, measured);
    let before = &side_a.runs;
    let after = &side_b.runs;
    let failures = Failures::of(before, after);
    let with = |wanted: Difference| -> Vec<&Measured> {
        measured.iter().filter(|figure| figure.difference() == wanted).collect()
    };
    let rose = with(Difference::Rose);
    let fell = with(Difference::Fell);
    let scattered = with(Difference::TooScattered);
    let mut seldom_measured = with(Difference::TooFewRuns);
    seldom_measured.retain(|figure| figure.seems_changed());
    let has_too_few = failures.difference == Difference::TooFewRuns;
    let has_doubt = !scattered.is_empty() || !seldom_measured.is_empty() || !blind_spots.is_empty();

    let mut clauses = Vec::from_iter(failures.clause());
    clauses.extend(changes(&rose, "rose"));
    clauses.extend(changes(&fell, "fell"));
    let run_counts = match before.len() == after.len() {
        true => format!("{} each", counted(before.len(), "run", "runs")),
        false => format!("{} and {} runs", before.len(), after.len()),
    };
    let main_clause = if has_too_few {
        format!("too few runs to tell, with {run_counts}")
    } else if !clauses.is_empty() {
        format!("{}, in {run_counts}", with_and_last(clauses))
    } else if has_doubt {
        format!("no clear difference, in {run_counts}")
    } else {
        format!("no difference, in {run_counts}")
    };

    let mut remarks = Vec::new();
    if has_too_few {
        remarks.push(format!("Make at least {FEWEST_RUNS} on each side, with --repeat."));
        remarks.extend(failures.clause().map(|clause| format!("So far, {clause}.")));
    } else if failures.difference == Difference::TooScattered {
        remarks.push("In so few runs, that change in failed runs may be chance.".to_owned());
    }
    if !failures.new_kinds.is_empty() {
        remarks.push(format!("Only B failed with {}.", listed(&failures.new_kinds)));
    }
    remarks.extend(doubt("In too few runs to be sure", &seldom_measured));
    remarks.extend(doubt("In runs too scattered to tell", &scattered));
    remarks.extend(blind_spots.iter().map(|spot| spot.remark.clone()));

    // A kind of failure that only B had counts even if it came once, provided that A had enough
    // runs in which to show it.
    let is_worse = !rose.is_empty()
        || failures.difference == Difference::Rose
        || (!has_too_few && !failures.new_kinds.is_empty());
    let is_better = !fell.is_empty() || failures.difference == Difference::Fell;
    let may_be_worse = grew(&failures.before, &failures.after)
        || has_weighty_doubt(measured)
        || blind_spots.iter().any(|spot| spot.flatters_b);
    let standing = match (is_better, is_worse) {
        (true, true) => Standing::Mixed,
        (true, false) if may_be_worse => Standing::Unclear,
        (true, false) => Standing::Better,
        (false, true) => Standing::Worse,
        _ if has_doubt || failures.difference != Difference::Same => Standing::Unclear,
        _ => Standing::Same,
    };
    Conclusion { standing, main_clause, remarks }
}

/// Whether a figure grew, if perhaps by chance, that is a count or outweighs each one that fell.
/// A better latency does not make up for two long outages among five runs.
fn has_weighty_doubt(measured: &[Measured]) -> bool {
    let weightiest_fall =
        measured.iter().position(|figure| figure.difference() == Difference::Fell);
    measured.iter().enumerate().any(|(place, figure)| {
        let is_weighty = figure.is_count() || weightiest_fall.is_some_and(|fall| place < fall);
        is_weighty && figure.seems_changed() && grew(&figure.before, &figure.after)
    })
}

fn grew(before: &[f64], after: &[f64]) -> bool {
    difference::mean(after) > difference::mean(before)
}

/// Only the first clause has the verb: `losses fell from 1 to 0`, `latency from 9 ms to 4 ms`.
fn changes(figures: &[&Measured], verb: &str) -> Vec<String> {
    let clause = |(index, figure): (usize, &&Measured)| match index {
        0 => format!("{} {verb} {}", figure.name, figure.change()),
        _ => format!("{} {}", figure.name, figure.change()),
    };
    figures.iter().enumerate().map(clause).collect()
}

fn with_and_last(mut clauses: Vec<String>) -> String {
    if let [_, .., last] = clauses.as_mut_slice() {
        last.insert_str(0, "and ");
    }
    clauses.join(", ")
}

fn doubt(opening: &str, figures: &[&Measured]) -> Option<String> {
    (!figures.is_empty())
        .then(|| format!("{opening}, {}.", with_and_last(changes(figures, "went"))))
}

/// Which runs of the two sides failed.
struct Failures {
    /// 1 for a run that failed, and 0 for one that passed.
    before: Vec<f64>,
    after: Vec<f64>,
    difference: Difference,
    /// The kinds of failure that only the second side had.
    new_kinds: Vec<String>,
}

impl Failures {
    fn of(runs_before: &[Run], runs_after: &[Run]) -> Failures {
        let failed = |runs: &[Run]| -> Vec<f64> {
            runs.iter().map(|run| f64::from(run.verdict == Outcome::Fail)).collect()
        };
        let kinds = |runs: &[Run]| -> BTreeSet<String> {
            let findings = runs.iter().flat_map(|run| &run.findings);
            let failures = findings.filter(|finding| finding.outcome == Outcome::Fail);
            failures.map(|finding| finding.kind.clone()).collect()
        };
        let before = failed(runs_before);
        let after = failed(runs_after);
        Failures {
            difference: difference::between(&before, &after),
            new_kinds: kinds(runs_after).difference(&kinds(runs_before)).cloned().collect(),
            before,
            after,
        }
    }

    /// None if no run failed.
    fn clause(&self) -> Option<String> {
        let share = |side: &[f64]| {
            format!("{} of {}", side.iter().filter(|&&failed| failed > 0.0).count(), side.len())
        };
        let before = share(&self.before);
        let after = share(&self.after);
        let verb = match self.difference {
            Difference::Fell => "fell",
            Difference::Rose => "rose",
            Difference::Same | Difference::TooFewRuns | Difference::TooScattered => "went",
        };
        let has_any = self.before.contains(&1.0) || self.after.contains(&1.0);
        has_any.then(|| {
            if before == after {
                format!("{before} runs failed on both sides")
            } else if self.difference == Difference::Same {
                format!("{before} runs failed in A and {after} in B")
            } else {
                format!("failed runs {verb} from {before} to {after}")
            }
        })
    }
}
