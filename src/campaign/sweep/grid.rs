//! The grid of a sweep: its axes, and the runs that cover it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use sha2::{Digest, Sha256};

use crate::scenario::Override;

/// A longer name of a run's folder is replaced by a hash.
const MAX_FOLDER_NAME: usize = 60;

/// One `--vary PATH=A,B,C`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub(crate) struct Axis {
    pub path: String,
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = String;

    fn from_str(text: &str) -> Result<Axis, String> {
        const USAGE: &str = "write it as PATH=A,B,C, such as nemesis.steps.outage.duration=10s,30s";
        let Override { path, value: list } = text.parse().map_err(|_| USAGE)?;
        let mut values: Vec<String> = Vec::new();
        for value in split_at_outer_commas(&list) {
            let value = value.trim().to_owned();
            if value.is_empty() {
                return Err(USAGE.to_owned());
            }
            if values.contains(&value) {
                return Err(format!("{value} is given twice; use --repeat to repeat runs"));
            }
            values.push(value);
        }
        Ok(Axis { path, values })
    }
}

/// A comma within brackets or braces belongs to a value, such as the list `[1,2]`.
fn split_at_outer_commas(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |character| {
        match character {
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    })
}

/// One run of a sweep: a point of the grid, and which repeat of that point it is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SweepRun {
    /// One for each axis.
    pub values: Vec<String>,
    /// Counted from 1.
    pub repeat: usize,
}

/// All runs of a sweep. The whole grid comes before any repeat, so that a sweep that is cut short
/// still covers it.
pub(super) fn runs(axes: &[Axis], repeats: usize) -> Vec<SweepRun> {
    let points = points(axes);
    let mut runs = Vec::new();
    for repeat in 1..=repeats {
        runs.extend(points.iter().map(|values| SweepRun { values: values.clone(), repeat }));
    }
    runs
}

/// Every combination of the axes' values. The last axis changes fastest.
fn points(axes: &[Axis]) -> Vec<Vec<String>> {
    let mut points = vec![Vec::new()];
    for axis in axes {
        let mut longer_points = Vec::new();
        for point in &points {
            for value in &axis.values {
                let mut longer = point.clone();
                longer.push(value.clone());
                longer_points.push(longer);
            }
        }
        points = longer_points;
    }
    points
}

impl SweepRun {
    pub(super) fn overrides(&self, axes: &[Axis]) -> Vec<Override> {
        let settings = axes.iter().zip(&self.values);
        settings
            .map(|(axis, value)| Override { path: axis.path.clone(), value: value.clone() })
            .collect()
    }

    /// Its bundle, within the sweep's folder. Every shard and every resumption gets the same.
    pub(super) fn folder(&self) -> PathBuf {
        let is_plain = |value: &String| {
            value.chars().all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter))
        };
        let mut name = self.values.join("_");
        let is_usable = name.len() <= MAX_FOLDER_NAME
            && !name.starts_with(['.', '-'])
            && self.values.iter().all(is_plain);
        if !is_usable {
            name = hex::encode(&Sha256::digest(self.values.join("\n"))[..6]);
        }
        Path::new("runs").join(format!("{name}_r{}", self.repeat))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_run_of_the_grid_has_its_own_folder() {
        let axes = ["a=1,2,3", "b=[1,2],[1],a/b,a_b"].map(|axis| axis.parse::<Axis>().unwrap());
        let runs = runs(&axes, 2);
        assert_eq!(runs[1].values, ["1", "[1]"]);
        let folders: HashSet<PathBuf> = runs.iter().map(SweepRun::folder).collect();
        assert_eq!(folders.len(), 24);
    }
}
