//! Many runs at a glance: index.html, runs.csv, junit.xml and summary.md, and the same as text.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::csv::{cell, sheet};
use super::{JUNIT, MARKDOWN, junit, printable};
use crate::analysis::nights::{Nights, Status};
use crate::analysis::runs::Run;
use crate::analysis::{Figures, Outcome};
use crate::bundle::{Bundle, REPORT};
use crate::words::{counted, format_duration};

pub(crate) const PAGE: &str = "index.html";
pub(crate) const RUNS_CSV: &str = "runs.csv";
/// runs.csv has the earlier ones too.
const MOST_NIGHTS: usize = 30;
const MOST_CHARS: usize = 400;

pub(crate) struct Index<'a> {
    /// Links start from here.
    pub folder: &'a Path,
    pub nights: Nights<'a>,
    pub damaged: &'a [(PathBuf, String)],
}

/// One thing for the reader to know.
#[derive(Serialize)]
struct Line {
    label: &'static str,
    scenario: String,
    text: String,
    link: Option<String>,
}

/// Keeps text from being taken for markup, a link or a mention.
pub(super) fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".to_owned(),
        c if c.is_ascii_punctuation() && !",.-()'\"".contains(c) => format!("\\{c}"),
        c => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

impl Index<'_> {
    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(self.folder).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// To its report, or to its archive. A run of which only the summary is left has neither.
    fn link(&self, run: &Run) -> Option<String> {
        let file =
            [run.path.join(REPORT), run.path.clone()].into_iter().find(|file| file.is_file())?;
        let escape = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        Some(format!("./{}", self.relative(&file).bytes().map(escape).collect::<String>()))
    }

    pub fn outcome(&self) -> Outcome {
        self.nights.outcome()
    }

    fn headline(&self) -> String {
        let (nights, mut counts) = (&self.nights, [0; 5]);
        for run in nights.latest() {
            let outcome = run.outcome(nights.known);
            counts[if outcome == run.verdict || outcome != Outcome::Pass {
                outcome as usize
            } else {
                4
            }] += 1;
        }
        let words = [
            (3, "failed"),
            (2, "had harness trouble"),
            (1, "undecided"),
            (4, "failed as known"),
            (0, "passed"),
        ];
        let parts: Vec<String> = words
            .iter()
            .filter(|(at, _)| counts[*at] > 0)
            .map(|(at, word)| format!("{} {word}", counts[*at]))
            .collect();
        match nights.nights.last() {
            Some(night) => format!(
                "{} on {night}: {}.",
                counted(counts.iter().sum(), "run", "runs"),
                parts.join(", ")
            ),
            None => "No run could be read.".to_owned(),
        }
    }

    fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut add = |label, scenario: &str, text: String, link| {
            lines.push(Line { label, scenario: scenario.to_owned(), text, link })
        };
        let (items, known) = (self.nights.items(), self.nights.known);
        for item in items.iter().filter(|item| item.status != Status::Known) {
            let label = ["new", "again", "error", "unknown"][item.status as usize];
            let first: String = item
                .finding
                .text
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(MOST_CHARS)
                .collect();
            let times = if item.times.1 > 1 {
                format!(", in {} of {} runs", item.times.0, item.times.1)
            } else {
                String::new()
            };
            add(
                label,
                &item.run.scenario,
                format!("{first} ({}, {}{times})", item.finding.check, item.finding.kind),
                self.link(item.run),
            );
        }
        for stale in self.nights.stale() {
            let text = format!(
                "The known failure ({}, {}) no longer occurs. If it is fixed, take it off the list.",
                stale.check,
                stale.kinds().join(" or ")
            );
            add("stale", &stale.scenario, text, None);
        }
        for (known, scenario) in self.nights.misspelt() {
            let text = format!(
                "A known failure names the scenario `{}`, which never ran. Did you mean `{scenario}`?",
                known.scenario
            );
            add("hint", scenario, text, None);
        }
        for (scenario, failed, all) in self.nights.flaky() {
            add("flaky", scenario, format!("It failed in {failed} of its last {all} runs."), None);
        }
        for (path, why) in self.damaged {
            add("damaged", &self.relative(path), why.clone(), None);
        }
        for (item, excuse) in
            items.iter().filter_map(|item| Some((item, item.run.excuse(item.finding, known)?)))
        {
            add(
                "known",
                &item.run.scenario,
                format!("{} ({}, {})", excuse.reason, item.finding.check, item.finding.kind),
                self.link(item.run),
            );
        }
        lines
    }

    pub fn text(&self) -> String {
        let lines = self
            .lines()
            .into_iter()
            .map(|line| format!("\n  {}: {}: {}", line.label, line.scenario, line.text));
        format!(
            "{} {}{}",
            self.outcome().to_string().to_uppercase(),
            self.headline(),
            lines.collect::<String>()
        )
    }

    fn markdown(&self) -> String {
        let mut text = format!("## keelhaul: {}\n\n{}\n", self.outcome(), self.headline());
        let rows: String = self
            .lines()
            .iter()
            .take(200)
            .map(|line| {
                format!(
                    "| **{}** | {} | {} |\n",
                    line.label,
                    markdown(&line.scenario),
                    markdown(&line.text)
                )
            })
            .collect();
        if !rows.is_empty() {
            text += &format!("\n| | Scenario | Finding |\n|---|---|---|\n{rows}");
        }
        text
    }

    fn page(&self) -> Result<String> {
        let (nights, known) = (
            &self.nights.nights[self.nights.nights.len().saturating_sub(MOST_NIGHTS)..],
            self.nights.known,
        );
        let shown = |run: &&Run| {
            let outcome = run.outcome(known);
            let (kind, sign) = match outcome {
                Outcome::Pass if run.verdict != outcome => ("known", "k"),
                Outcome::Pass => ("pass", "✓"),
                Outcome::Unknown => ("unknown", "?"),
                Outcome::Error => ("error", "!"),
                Outcome::Fail => ("fail", "✕"),
            };
            json!({"kind": kind, "sign": sign, "link": self.link(run), "title": format!("{kind}: {:.0}, {}, seed {}", run.origin, run.versions(), run.seed)})
        };
        let row = |(scenario, own): (&&str, &std::collections::BTreeMap<_, Vec<&Run>>)| {
            let runs: Vec<&[&Run]> =
                nights.iter().map(|night| own.get(night).map_or(&[][..], Vec::as_slice)).collect();
            let trends = [
                trend(
                    &runs,
                    |figures| figures.needless_losses.map(|losses| losses as i64),
                    |losses| losses.to_string(),
                ),
                trend(
                    &runs,
                    |figures| figures.recovery,
                    |time| if time == 0 { "at once".to_owned() } else { format_duration(time) },
                ),
                trend(&runs, |figures| figures.latency_p99, format_duration),
            ];
            let cells: Vec<Vec<Value>> =
                runs.iter().map(|runs| runs.iter().map(shown).collect()).collect();
            runs.iter()
                .any(|runs| !runs.is_empty())
                .then(|| json!({"scenario": scenario, "cells": cells, "trends": trends}))
        };
        super::html::render(
            "index.html",
            json!({
                "verdict": self.outcome(), "headline": self.headline(), "lines": self.lines(),
                "nights": nights.iter().map(|night| night.strftime("%m-%d").to_string()).collect::<Vec<_>>(),
                "earlier": self.nights.nights.len() - nights.len(),
                "rows": self.nights.scenarios.iter().filter_map(row).collect::<Vec<_>>(),
            }),
        )
    }

    fn csv(&self, path: &Path) -> Result<()> {
        let header = [
            "scenario",
            "night",
            "start_utc",
            "verdict",
            "verdict_with_known",
            "findings",
            "versions",
            "seed",
            "ok",
            "fail",
            "info",
            "duration_ns",
            "needless_losses",
            "recovery_ns",
            "unavailable_ns",
            "p50_ns",
            "p99_ns",
            "bundle",
            "acknowledged_writes",
            "lost_writes",
        ];
        sheet(path, &header, |sheet| {
            let nights = self.nights.scenarios.values().flatten();
            nights.flat_map(|(night, runs)| runs.iter().map(move |run| (night, run))).try_for_each(
                |(night, run)| {
                    let kinds: std::collections::BTreeSet<String> = run
                        .reasons()
                        .map(|finding| format!("{}/{}", finding.check, finding.kind))
                        .collect();
                    let words = [
                        run.scenario.clone(),
                        night.to_string(),
                        run.origin.to_string(),
                        run.verdict.to_string(),
                        run.outcome(self.nights.known).to_string(),
                        Vec::from_iter(kinds).join(" "),
                        run.versions(),
                    ];
                    let (counts, figures) = (run.operations, run.figures);
                    let counts = [run.seed, counts.ok, counts.fail, counts.info]
                        .map(|count| count.to_string());
                    let losses = figures.needless_losses.map(|losses| losses as i64);
                    let figures = [
                        Some(figures.duration),
                        losses,
                        figures.recovery,
                        figures.unavailable,
                        figures.latency_p50,
                        figures.latency_p99,
                    ];
                    sheet.row(
                        words
                            .into_iter()
                            .chain(counts)
                            .chain(figures.map(cell))
                            .chain([self.relative(&run.path)])
                            .chain(
                                [run.figures.acknowledged_writes, run.figures.lost_writes]
                                    .map(cell),
                            ),
                    )
                },
            )
        })
    }

    pub fn write(&self) -> Result<()> {
        let top = Bundle { folder: self.folder.to_owned() };
        top.write(PAGE, self.page()?)?;
        top.write(MARKDOWN, self.markdown())?;
        top.write(JUNIT, junit::of_night(&self.nights)?)?;
        self.csv(&top.path(RUNS_CSV))
    }
}

/// Each night's worst, as a small plot from zero to the worst of all.
fn trend(
    nights: &[&[&Run]],
    figure: fn(&Figures) -> Option<i64>,
    spell: fn(i64) -> String,
) -> Value {
    let worst = |(nth, runs): (usize, &&[&Run])| {
        Some((nth, runs.iter().filter_map(|run| figure(&run.figures)).max()?))
    };
    let points: Vec<(usize, i64)> = nights.iter().enumerate().filter_map(worst).collect();
    let Some((&(_, latest), most)) = points.last().zip(points.iter().map(|point| point.1).max())
    else {
        return Value::Null;
    };
    let place = |&(nth, amount): &(usize, i64)| {
        format!(
            "{:.1} {:.1}",
            100.0 * (nth as f64 + 0.5) / nights.len() as f64,
            100.0 - 100.0 * amount as f64 / most.max(1) as f64
        )
    };
    let places: Vec<String> = points.iter().map(place).collect();
    json!({"line": format!("M{}", places.join("L")), "dots": format!("M{}h0", places.join("h0M")), "latest": spell(latest), "most": (most > latest).then(|| spell(most))})
}
