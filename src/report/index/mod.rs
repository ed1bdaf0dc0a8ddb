//! Many runs at a glance: index.html, runs.csv, junit.xml and summary.md, and the same as text.

mod csv;
mod grid;
mod notices;
mod standing;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use strum::IntoEnumIterator;

use super::files::{INDEX_PAGE, JUNIT, MARKDOWN, RUNS_CSV};
use super::{junit, markdown, templates};
use crate::analysis::Outcome;
use crate::analysis::nights::Nights;
use crate::bundle::Bundle;
use crate::words::counted;
use notices::Notice;
use standing::RunStanding;

/// The page shows only the latest nights. runs.csv has the earlier ones too.
const MAX_NIGHTS_ON_PAGE: usize = 30;
const MAX_MARKDOWN_ROWS: usize = 200;

pub(crate) struct RunIndex<'a> {
    /// Where the files are written, and so what links are relative to.
    pub folder: &'a Path,
    pub nights: Nights<'a>,
    /// The bundles that cannot be read, each with its error.
    pub damaged: &'a [(PathBuf, String)],
}

impl RunIndex<'_> {
    pub fn outcome(&self) -> Outcome {
        self.nights.outcome()
    }

    pub fn write(&self) -> Result<()> {
        // The folder is no bundle, but its files are to be replaced in one step as a bundle's are.
        let folder = Bundle { folder: self.folder.to_owned() };
        folder.write(INDEX_PAGE, self.page()?)?;
        folder.write(MARKDOWN, self.markdown())?;
        folder.write(JUNIT, junit::of_latest_night(&self.nights)?)?;
        csv::write(&folder.path(RUNS_CSV), &self.nights, self.folder)
    }

    pub fn text(&self) -> String {
        let verdict = self.outcome().to_string().to_uppercase();
        let mut text = format!("{verdict} {}", self.headline());
        for notice in self.notices() {
            text += &format!("\n  {}: {}: {}", notice.label, notice.scenario, notice.text);
        }
        text
    }

    fn notices(&self) -> Vec<Notice> {
        notices::all(&self.nights, self.damaged, self.folder)
    }

    /// `3 runs on 2026-12-24: 1 failed, 2 passed.`
    fn headline(&self) -> String {
        let Some(night) = self.nights.nights.last() else {
            return "No run could be read.".to_owned();
        };
        let standings: Vec<RunStanding> =
            self.nights.latest().map(|run| RunStanding::of(run, self.nights.known)).collect();
        let mut counts = Vec::new();
        for standing in RunStanding::iter() {
            let count = standings.iter().filter(|other| **other == standing).count();
            if count > 0 {
                counts.push(format!("{count} {}", standing.phrase()));
            }
        }
        format!("{} on {night}: {}.", counted(standings.len(), "run", "runs"), counts.join(", "))
    }

    fn markdown(&self) -> String {
        let mut text = format!("## keelhaul: {}\n\n{}\n", self.outcome(), self.headline());
        let notices = self.notices();
        if !notices.is_empty() {
            text += "\n| | Scenario | Finding |\n|---|---|---|\n";
        }
        for notice in notices.iter().take(MAX_MARKDOWN_ROWS) {
            let scenario = markdown::escape(&notice.scenario);
            let finding = markdown::escape(&notice.text);
            text += &format!("| **{}** | {scenario} | {finding} |\n", notice.label);
        }
        text
    }

    fn page(&self) -> Result<String> {
        let earlier = self.nights.nights.len().saturating_sub(MAX_NIGHTS_ON_PAGE);
        let shown = &self.nights.nights[earlier..];
        let dates: Vec<String> =
            shown.iter().map(|night| night.strftime("%m-%d").to_string()).collect();
        let context = json!({
            "verdict": self.outcome(),
            "headline": self.headline(),
            "notices": self.notices(),
            "nights": dates,
            "earlier": earlier,
            "rows": grid::rows(&self.nights, shown, self.folder),
        });
        templates::render("index.html", context)
    }
}
