//! Finished runs, known by their summaries alone, so that a thousand are quick to read.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;

use super::finding::{Finding, Outcome};
use super::summary::Figures;
use crate::bundle::{Bundle, Counts, FORMAT, MANIFEST, SUMMARY, archive};
use crate::scenario::known::Known;

/// What a summary says of its run.
#[derive(Deserialize)]
pub(crate) struct Run {
    format: u32,
    pub scenario: String,
    pub verdict: Outcome,
    pub findings: Vec<Finding>,
    pub figures: Figures,
    pub complete: bool,
    pub origin: Timestamp,
    pub seed: u64,
    pub operations: Counts,
    pub systems: BTreeMap<String, System>,
    /// Its folder or its archive.
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct System {
    pub version: Option<String>,
}

/// All that is under a folder.
#[derive(Default)]
pub(crate) struct Found {
    /// Oldest first.
    pub runs: Vec<Run>,
    /// Those with no summary that can be read. Their recordings may yet give one.
    pub unjudged: Vec<Bundle>,
    pub damaged: Vec<(PathBuf, String)>,
}

impl Run {
    /// Takes a bundle, a folder with only a summary, or an archive.
    pub fn read(path: &Path) -> Result<Run> {
        let file = path.join(SUMMARY);
        let text = match path.is_file() {
            true => archive::with_file(path, SUMMARY, |file| Ok(std::io::read_to_string(file)?))?,
            false => std::fs::read_to_string(&file)
                .with_context(|| format!("cannot read {}", file.display()))?,
        };
        let run: Run = serde_json::from_str(&text)
            .with_context(|| format!("{} is damaged", file.display()))?;
        anyhow::ensure!(
            run.format <= FORMAT,
            "{} has the later format {}. Upgrade keelhaul",
            file.display(),
            run.format
        );
        Ok(Run { path: path.to_owned(), ..run })
    }

    /// Gives a run that left no summary one, so that no index can miss it.
    pub fn not_made(bundle: &Bundle, scenario: &str, why: String) -> Result<Run> {
        let finding = Finding::new(Outcome::Error, "harness", None, &why);
        let summary = serde_json::json!({
            "format": FORMAT,
            "scenario": scenario,
            "verdict": Outcome::Error,
            "reasons": [why],
            "warnings": [],
            "findings": [finding],
            "figures": Figures::default(),
            "complete": false,
            "left_behind": [],
            "origin": Timestamp::now(),
            "seed": 0,
            "operations": Counts::default(),
            "faults": [],
            "checks": super::summary::no_checks(),
            "systems": {},
        });
        bundle.write_json(SUMMARY, &summary)?;
        Run::read(&bundle.folder)
    }

    pub fn reasons(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome != Outcome::Pass)
    }

    /// Trouble with the harness is never a known failure.
    pub fn excuse<'a>(&self, finding: &Finding, known: &'a [Known]) -> Option<&'a Known> {
        known.iter().find(|known| self.fits(finding, known))
    }

    pub fn fits(&self, finding: &Finding, known: &Known) -> bool {
        let is_alike = known.scenario == self.scenario
            && known.check == finding.check
            && known.kinds().contains(&finding.kind);
        is_alike && matches!(finding.outcome, Outcome::Fail | Outcome::Unknown)
    }

    pub fn unexcused<'a>(&'a self, known: &'a [Known]) -> impl Iterator<Item = &'a Finding> {
        self.reasons().filter(|finding| self.excuse(finding, known).is_none())
    }

    /// Its verdict, with the known failures counted as a pass.
    pub fn outcome(&self, known: &[Known]) -> Outcome {
        self.unexcused(known).map(|finding| finding.outcome).max().unwrap_or(Outcome::Pass)
    }

    /// `etcd 3.4.23`
    pub fn versions(&self) -> String {
        let title = |(name, system): (&String, &System)| {
            format!("{name} {}", system.version.as_deref().unwrap_or_default())
                .trim_end()
                .to_owned()
        };
        self.systems.iter().map(title).collect::<Vec<_>>().join(", ")
    }
}

impl Found {
    pub fn under(folder: &Path) -> Result<Found> {
        let mut found = Found::default();
        std::fs::read_dir(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?;
        found.look(folder, true);
        Ok(found)
    }

    fn look(&mut self, path: &Path, is_top: bool) {
        let is_bundle = path.join(MANIFEST).exists();
        if is_bundle || path.join(SUMMARY).exists() || path.is_file() {
            let is_whole = if path.is_file() { archive::verify(path) } else { Ok(()) };
            match Run::read(path).and_then(|run| is_whole.map(|()| run)) {
                // One that was cut off may have gone on since.
                Ok(run) if run.complete || !is_bundle => self.runs.push(run),
                Err(error) if !is_bundle => {
                    self.damaged.push((path.to_owned(), format!("{error:#}")))
                }
                _ => self.unjudged.push(Bundle { folder: path.to_owned() }),
            }
            return;
        }
        // The runs of a sweep or a hunt differ on purpose, and have a page of their own.
        if !is_top && ["sweep.json", "hunt.json"].iter().any(|file| path.join(file).exists()) {
            return;
        }
        match std::fs::read_dir(path) {
            Ok(entries) => {
                // Not through links, so that `latest` is not counted twice.
                let is_wanted = |entry: &std::fs::DirEntry| {
                    entry.file_type().is_ok_and(|kind| {
                        kind.is_dir()
                            || (kind.is_file() && archive::folder_of(&entry.path()).is_some())
                    })
                };
                entries
                    .flatten()
                    .filter(is_wanted)
                    .for_each(|entry| self.look(&entry.path(), false));
            }
            Err(error) => self.damaged.push((path.to_owned(), error.to_string())),
        }
    }

    /// Of one run that is there twice, as when shards and earlier nights are merged, keeps the fuller.
    pub fn tidy(&mut self) {
        self.runs.sort_by_cached_key(|run| {
            (run.origin, !run.path.join(MANIFEST).exists(), !run.path.is_file())
        });
        let mut seen = HashSet::new();
        self.runs.retain(|run| seen.insert((run.scenario.clone(), run.origin, run.seed)));
        self.damaged.sort();
    }
}
