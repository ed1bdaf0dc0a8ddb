//! The grid of a sweep, and what each of its runs measured.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_json::Value;

use crate::bundle::SUMMARY;
use crate::report::sweep::Measures;
use crate::scenario::Override;

/// One `--vary PATH=A,B,C`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Axis {
    pub path: String,
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Axis, String> {
        let usage =
            || "write it as PATH=A,B,C, such as nemesis.steps.outage.duration=10s,30s".to_owned();
        let Override { path, value } = text.parse().map_err(|_| usage())?;
        // A comma within brackets belongs to a value.
        let mut depth = 0;
        let separates = |c: char| {
            depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
            c == ',' && depth == 0
        };
        let values: Vec<String> =
            value.split(separates).map(|value| value.trim().to_owned()).collect();
        match values
            .iter()
            .enumerate()
            .find(|(at, value)| value.is_empty() || values[..*at].contains(value))
        {
            Some((_, value)) if value.is_empty() => Err(usage()),
            Some((_, value)) => Err(format!("{value} is given twice; use --repeat to repeat runs")),
            None => Ok(Axis { path, values }),
        }
    }
}

/// `--shard I/N`, counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
        });
        numbers
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write it as I/N with I from 1 to N, such as 2/4")
    }
}

impl Shard {
    pub fn holds(self, cell: usize) -> bool {
        cell % self.count == self.index - 1
    }
}

/// One run of a sweep.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cell {
    /// One for each axis.
    pub values: Vec<String>,
    /// From 1.
    pub repeat: usize,
}

/// The whole grid comes before any repeat, so that a sweep cut short still covers it.
pub(crate) fn cells(axes: &[Axis], repeats: usize) -> Vec<Cell> {
    let extend = |grid: Vec<Vec<String>>, axis: &Axis| {
        grid.iter()
            .flat_map(|point| {
                axis.values
                    .iter()
                    .map(move |value| [&point[..], std::slice::from_ref(value)].concat())
            })
            .collect()
    };
    let grid = axes.iter().fold(vec![Vec::new()], extend);
    (1..=repeats)
        .flat_map(|repeat| grid.iter().map(move |values| Cell { values: values.clone(), repeat }))
        .collect()
}

impl Cell {
    pub fn overrides(&self, axes: &[Axis]) -> Vec<Override> {
        axes.iter()
            .zip(&self.values)
            .map(|(axis, value)| Override { path: axis.path.clone(), value: value.clone() })
            .collect()
    }

    /// Its bundle, within the sweep's folder. The same in every shard and every resumption.
    pub fn folder(&self) -> PathBuf {
        use sha2::Digest;
        let plain = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
        let mut name = self.values.join("_");
        if name.len() > 60
            || name.starts_with(['.', '-'])
            || !self.values.iter().all(|value| value.chars().all(plain))
        {
            name = hex::encode(&sha2::Sha256::digest(self.values.join("\n"))[..6]);
        }
        Path::new("runs").join(format!("{name}_r{}", self.repeat))
    }

    /// Its summary, if it ran to a verdict of its own. Any other run is made again on resuming.
    pub fn finished(&self, sweep: &Path) -> Option<Value> {
        self.summary(sweep).filter(|summary| {
            summary["complete"] == true
                && summary["interrupted"] == false
                && summary["verdict"] != "error"
        })
    }

    fn summary(&self, sweep: &Path) -> Option<Value> {
        serde_json::from_slice(&std::fs::read(sweep.join(self.folder()).join(SUMMARY)).ok()?).ok()
    }

    /// One for each system of the run, or one with only a verdict if it has no finished bundle.
    pub fn measures(&self, sweep: &Path) -> Vec<Measures> {
        let blank = Measures {
            values: self.values.clone(),
            repeat: self.repeat,
            verdict: "not run".to_owned(),
            ..Measures::default()
        };
        let Some(summary) = self.summary(sweep) else { return vec![blank] };
        let verdict = if summary["interrupted"] == true {
            "interrupted"
        } else {
            summary["verdict"].as_str().unwrap_or_default()
        };
        let run = Measures {
            verdict: verdict.to_owned(),
            bundle: Some(self.folder().to_string_lossy().into_owned()),
            ..blank
        };
        match summary["systems"].as_object().filter(|_| self.finished(sweep).is_some()) {
            Some(systems) => systems
                .iter()
                .map(|(name, system)| measure(run.clone(), name, system, &summary["faults"]))
                .collect(),
            None => vec![run],
        }
    }
}

fn measure(run: Measures, name: &str, system: &Value, faults: &Value) -> Measures {
    let stability = &system["checks"]["stability"];
    let spans = |list: &Value| {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(|span| span["start"].as_i64().zip(span["end"].as_i64()))
            .collect::<Vec<_>>()
    };
    let seconds = |spans: &[(i64, i64)]| {
        spans.iter().map(|(start, end)| end - start).sum::<i64>() as f64 / 1e9
    };
    let last_heal =
        faults.as_array().into_iter().flatten().filter_map(|fault| fault["end"].as_i64()).max();
    // A storm whose next loss was due after the heal might have gone on without it.
    let outlasted = |flap: &Value| {
        let (start, end, losses) =
            (flap["start"].as_i64()?, flap["end"].as_i64()?, flap["losses"].as_i64()?);
        Some(end + 2 * (end - start) / (losses - 1).max(1) >= last_heal? && start < last_heal?)
    };
    Measures {
        system: Some(name.to_owned()),
        losses: stability["losses"].as_u64(),
        needless_losses: stability["needless_losses"].as_u64(),
        storm_seconds: Some(seconds(&spans(&stability["flaps"]))),
        storm_outlasted_fault: Some(
            stability["flaps"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|flap| outlasted(flap) == Some(true)),
        ),
        // A system with no leader has no `stability`, and an older summary no `unavailable`.
        unavailable_seconds: (system["unavailable"].as_f64().map(|time| time / 1e9))
            .or_else(|| Some(seconds(&spans(&stability["write_gaps"])))),
        acknowledged_writes: system["checks"]["set"]["acknowledged_writes"].as_u64(),
        lost_writes: system["checks"]["set"]["lost_writes"].as_u64(),
        leaderless_seconds: stability["time_without_leader"].as_f64().map(|time| time / 1e9),
        ..run
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shards_share_the_grid_and_every_cell_has_its_own_folder() {
        let axes = ["a=1,2,3", "b=[1,2],[1],a/b,a_b"].map(|axis| axis.parse::<Axis>().unwrap());
        let cells = cells(&axes, 2);
        assert_eq!(cells[1].values, ["1", "[1]"]);
        assert_eq!(
            cells.iter().map(Cell::folder).collect::<std::collections::HashSet<_>>().len(),
            24
        );
        let shards = ["1/3", "2/3", "3/3"].map(|shard| shard.parse::<Shard>().unwrap());
        assert!((0..24).all(|cell| shards.iter().filter(|shard| shard.holds(cell)).count() == 1));
        assert!(["0/3", "4/3", "3"].iter().all(|shard| shard.parse::<Shard>().is_err()));
    }

    #[test]
    fn a_storm_is_a_lower_bound_only_if_the_heal_ended_it() {
        let storm = |heal: i64| {
            let system = json!({"checks": {"stability": {"flaps": [{"start": 10_000_000_000_i64, "end": 30_000_000_000_i64, "losses": 11}]}}});
            let measures =
                measure(Measures::default(), "s", &system, &json!([{"end": heal * 1_000_000_000}]));
            (measures.storm_seconds, measures.storm_outlasted_fault)
        };
        assert_eq!(storm(31), (Some(20.0), Some(true)));
        assert_eq!(storm(60), (Some(20.0), Some(false)));
        assert_eq!(storm(5), (Some(20.0), Some(false)));
    }
}
