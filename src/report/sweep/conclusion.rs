//! What a sweep shows, in words: which setting cures the trouble, and where the threshold lies.

use indexmap::IndexMap;

use super::table::{RunStatus, SweepRow, SweepTable};
use crate::analysis::Outcome;
use crate::analysis::difference::{are_alike, mean};
use crate::words::{counted, listed};

/// A cure is stated as such only if clean runs by luck alone are less likely than this.
const MOST_LUCK: f64 = 0.05;
/// A larger grid is left to its plots.
const MOST_SENTENCES_FOR_AN_AXIS: usize = 4;

/// What goes wrong in a run.
struct Trouble {
    /// It follows `3 of 3 runs`.
    phrase: &'static str,
    is_in: fn(&SweepRow) -> bool,
}

/// The conclusion is about the first of these that any run had.
const TROUBLES: [Trouble; 3] = [
    Trouble { phrase: "failed", is_in: |row| row.status == RunStatus::Ended(Outcome::Fail) },
    Trouble {
        phrase: "lost a leader needlessly",
        is_in: |row| row.measured.needless_losses > Some(0),
    },
    Trouble {
        phrase: "lost one leader after another",
        is_in: |row| row.measured.has_repeated_losses,
    },
];

/// The runs that had one value of an axis.
struct Tally<'a> {
    value: &'a str,
    runs: usize,
    troubled: usize,
}

/// The sentences, of which the first is the headline. Backticks mark keys and values.
pub(super) fn sentences(table: &SweepTable) -> Vec<String> {
    let has_verdict =
        |row: &&SweepRow| matches!(row.status, RunStatus::Ended(verdict) if verdict.is_decisive());
    let rows = Vec::from_iter(table.rows.iter().filter(has_verdict));
    let trouble = TROUBLES.iter().find(|trouble| rows.iter().copied().any(trouble.is_in));
    let mut sentences = match trouble {
        _ if rows.is_empty() => return vec!["No run has passed or failed yet.".to_owned()],
        None => vec![format!(
            "There is nothing to cure: no run of {} failed or lost a leader needlessly.",
            count_runs(&rows)
        )],
        Some(trouble) => about_trouble(table, &rows, trouble),
    };
    sentences.extend((0..table.axes.len()).filter_map(|axis| lost_writes(table, &rows, axis)));
    if rows.iter().all(|row| row.repeat == 1) {
        sentences.push("Each setting ran once; `--repeat 3` shows whether this holds.".to_owned());
    }
    let left_out = count_runs(&Vec::from_iter(&table.rows)) - count_runs(&rows);
    if left_out > 0 {
        let runs = counted(left_out, "run", "runs");
        sentences.push(format!("This leaves out {runs} with no pass or fail."));
    }
    sentences
}

/// A run has a row for each of its systems.
fn count_runs(rows: &[&SweepRow]) -> usize {
    rows.chunk_by(|a, b| a.values == b.values && a.repeat == b.repeat).count()
}

fn about_trouble(table: &SweepTable, rows: &[&SweepRow], trouble: &Trouble) -> Vec<String> {
    let mut cures = Vec::new();
    let mut without_effect = Vec::new();
    for (axis, setting) in table.axes.iter().enumerate() {
        let found = cures_on_axis(table, rows, axis, trouble);
        if found.is_empty() {
            without_effect.push(format!("`{}`", setting.path));
        }
        cures.extend(found.into_iter().take(MOST_SENTENCES_FOR_AN_AXIS));
    }
    let keys = without_effect.join(" or ");
    if cures.is_empty() {
        let troubled = Vec::from_iter(rows.iter().copied().filter(|row| (trouble.is_in)(row)));
        return vec![format!(
            "No value of {keys} cures it: {} of {} {}.",
            count_runs(&troubled),
            counted(count_runs(rows), "run", "runs"),
            trouble.phrase
        )];
    }
    if !keys.is_empty() {
        cures.push(format!("No change of {keys} cures it."));
    }
    cures
}

/// One sentence if the same values cure whatever the other settings are, and else one for each
/// combination of those under which some value cures.
fn cures_on_axis(
    table: &SweepTable,
    rows: &[&SweepRow],
    axis: usize,
    trouble: &Trouble,
) -> Vec<String> {
    let path = &table.axes[axis].path;
    if let Some(sentence) = cure(path, tallies(table, rows, axis, trouble), trouble) {
        return vec![sentence];
    }
    let mut groups: IndexMap<Vec<String>, Vec<&SweepRow>> = IndexMap::new();
    for &row in rows {
        let settings = table.axes.iter().zip(&row.values);
        let mut others =
            Vec::from_iter(settings.map(|(axis, value)| format!("`{} = {value}`", axis.path)));
        others.remove(axis);
        groups.entry(others).or_default().push(row);
    }
    let in_group = |(others, rows): (Vec<String>, Vec<&SweepRow>)| {
        let sentence = cure(path, tallies(table, &rows, axis, trouble), trouble)?;
        Some(format!("With {}, {sentence}", listed(&others)))
    };
    groups.into_iter().filter_map(in_group).collect()
}

/// A tally for each value that has runs.
fn tallies<'a>(
    table: &'a SweepTable,
    rows: &[&SweepRow],
    axis: usize,
    trouble: &Trouble,
) -> Vec<Tally<'a>> {
    let tally = |value: &'a String| {
        let mut own = Vec::from_iter(rows.iter().copied().filter(|row| row.values[axis] == *value));
        let runs = count_runs(&own);
        own.retain(|row| (trouble.is_in)(row));
        Tally { value, runs, troubled: count_runs(&own) }
    };
    table.axes[axis].values.iter().map(tally).filter(|tally| tally.runs > 0).collect()
}

/// None unless some values had the trouble and others never did.
fn cure(path: &str, tallies: Vec<Tally>, trouble: &Trouble) -> Option<String> {
    let (clean, troubled): (Vec<Tally>, Vec<Tally>) =
        tallies.into_iter().partition(|tally| tally.troubled == 0);
    if clean.is_empty() || troubled.is_empty() {
        return None;
    }
    let clean_runs: usize = clean.iter().map(|tally| tally.runs).sum();
    let other_runs: usize = troubled.iter().map(|tally| tally.runs).sum();
    let troubled_runs: usize = troubled.iter().map(|tally| tally.troubled).sum();
    let luck = (1.0 - troubled_runs as f64 / other_runs as f64).powf(clean_runs as f64);
    // A milder fault or workload is no cure.
    let is_remedy = path.starts_with("system") || path.starts_with("overlay");
    let verb = match (is_remedy, luck <= MOST_LUCK) {
        (true, true) => "cures",
        (true, false) => "may cure",
        (false, true) => "avoids",
        (false, false) => "may avoid",
    };
    let values =
        |tallies: &[Tally]| Vec::from_iter(tallies.iter().map(|tally| tally.value)).join("` or `");
    let evidence = format!(
        "0 of {} {}, against {troubled_runs} of {other_runs} with `{}`",
        counted(clean_runs, "run", "runs"),
        trouble.phrase,
        values(&troubled)
    );
    let mut sentence = format!("`{path} = {}` {verb} it: {evidence}.", values(&clean));
    if let Some((low, high)) = threshold(&clean, &troubled).or_else(|| threshold(&troubled, &clean))
    {
        sentence += &format!(" The threshold lies between `{low}` and `{high}`.");
    }
    Some(sentence)
}

/// The nearest values of the two sides, if all are sizes and those of `lower` are all smaller.
fn threshold<'a>(lower: &[Tally<'a>], higher: &[Tally<'a>]) -> Option<(&'a str, &'a str)> {
    let sorted = |tallies: &[Tally<'a>]| {
        let sized = tallies.iter().map(|tally| Some((size_of_value(tally.value)?, tally.value)));
        let mut sized = sized.collect::<Option<Vec<(f64, &str)>>>()?;
        sized.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some(sized)
    };
    let (low_size, low) = *sorted(lower)?.last()?;
    let (high_size, high) = *sorted(higher)?.first()?;
    (low_size < high_size).then_some((low, high))
}

/// A number, or a duration in seconds.
fn size_of_value(value: &str) -> Option<f64> {
    let value = value.trim_matches(['"', '\'']);
    value.parse().ok().or_else(|| Some(humantime::parse_duration(value).ok()?.as_secs_f64()))
}

/// Where no setting stops writes from being lost, one may still lose fewer.
fn lost_writes(table: &SweepTable, rows: &[&SweepRow], axis: usize) -> Option<String> {
    let mut means = Vec::new();
    for value in &table.axes[axis].values {
        let own = rows.iter().filter(|row| row.values[axis] == *value);
        let lost = Vec::from_iter(own.filter_map(|row| Some(row.measured.lost_writes? as f64)));
        if !lost.is_empty() {
            means.push((mean(&lost), value));
        }
    }
    means.sort_by(|a, b| a.0.total_cmp(&b.0));
    let &(least, best) = means.first()?;
    let &(most, worst) = means.last()?;
    (least > 0.0 && !are_alike(&[least], &[most])).then(|| {
        format!(
            "A run lost {least:.0} acknowledged writes on average with `{} = {best}`, and \
             {most:.0} with `{worst}`.",
            table.axes[axis].path
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::sweep::{Measurements, SweepAxis};

    /// Each point has its values, and a letter for each run: pass, fail or unknown.
    fn conclusion(paths: &[&str], points: &[(&str, &str)]) -> String {
        let axis = |path: &&str| SweepAxis { path: path.to_string(), values: Vec::new() };
        let mut axes = Vec::from_iter(paths.iter().map(axis));
        let mut rows = Vec::new();
        for (values, letters) in points {
            let values = Vec::from_iter(values.split(' ').map(String::from));
            for (axis, value) in axes.iter_mut().zip(&values) {
                if !axis.values.contains(value) {
                    axis.values.push(value.clone());
                }
            }
            for (index, letter) in letters.chars().enumerate() {
                let verdict = match letter {
                    'p' => Outcome::Pass,
                    'f' => Outcome::Fail,
                    _ => Outcome::Unknown,
                };
                rows.push(SweepRow {
                    values: values.clone(),
                    repeat: index + 1,
                    status: RunStatus::Ended(verdict),
                    bundle: None,
                    system: None,
                    versions: Default::default(),
                    measured: Measurements::default(),
                });
            }
        }
        sentences(&SweepTable { scenario: String::new(), axes, rows }).join(" ")
    }

    #[test]
    fn it_names_the_cure_and_the_threshold() {
        assert_eq!(
            conclusion(&["system.t"], &[("2s", "pp"), ("500ms", "ff"), ("1s", "ff")]),
            "`system.t = 2s` cures it: 0 of 2 runs failed, against 4 of 4 with `500ms` or `1s`. \
             The threshold lies between `1s` and `2s`."
        );
        let no_order = conclusion(&["system.t"], &[("1", "ff"), ("2", "pp"), ("3", "ff")]);
        assert!(no_order.contains("cures") && !no_order.contains("threshold"), "{no_order}");
    }

    #[test]
    fn it_claims_no_cure_from_luck_or_from_runs_without_a_verdict() {
        assert!(conclusion(&["system.x"], &[("a", "fpp"), ("b", "ppp")]).contains("may cure"));
        assert_eq!(
            conclusion(&["system.x"], &[("a", "ff"), ("b", "??")]),
            "No value of `system.x` cures it: 2 of 2 runs failed. \
             This leaves out 2 runs with no pass or fail."
        );
        assert!(conclusion(&["system.x"], &[("a", "p"), ("b", "p")]).contains("nothing to cure"));
    }

    #[test]
    fn of_two_settings_it_says_which_matters_and_when() {
        let paths = ["system.x", "system.y"];
        let one = conclusion(&paths, &[("a c", "f"), ("a d", "f"), ("b c", "p"), ("b d", "p")]);
        assert!(one.starts_with("`system.x = b` cures it"), "{one}");
        assert!(one.contains("No change of `system.y` cures it."), "{one}");
        let both = conclusion(&paths, &[("a c", "f"), ("a d", "f"), ("b c", "f"), ("b d", "p")]);
        assert!(both.starts_with("With `system.y = d`, `system.x = b` cures it"), "{both}");
    }
}
