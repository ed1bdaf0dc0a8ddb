//! The results of a hunt: as `hunt.json`, as text and as a page.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{chart, counterexample, templates};
use crate::analysis::Outcome;
use crate::bundle::Bundle;
use crate::time::SECOND;
use crate::words::{counted, format_duration};
use crate::{analysis, checker};

/// The file in a finding's folder that holds its picture, as a part of a page.
pub(crate) const PICTURE_FILE: &str = "picture.part";
/// The curve of behaviours is thinned once it has this many points.
const MOST_POINTS: usize = 400;
/// With fewer trials, a lack of new behaviours does not show that there are no more.
const FEWEST_TRIALS_FOR_A_TREND: usize = 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HuntReport {
    /// The scenario's name.
    pub name: String,
    /// Such as `etcd 3.4.23`.
    pub systems: String,
    /// The trials that were drawn.
    pub trials: usize,
    pub seconds: f64,
    pub findings: Vec<HuntFinding>,
    /// The trials that had a fault, and passed or failed.
    pub judged: usize,
    /// The trials with the verdict `unknown`.
    pub unknown: usize,
    /// The trials, and the runs that were to confirm a failure, that ended with a harness error.
    pub errors: usize,
    /// The value of `seconds` when the last trial ended.
    pub searched_seconds: f64,
    /// The trials whose failure was known, or had been found.
    pub repeated_failures: usize,
    /// The runs that confirmed or shrank a failure.
    pub reruns: usize,
    /// The failures that did not come again in a lab alone.
    pub not_reproduced: usize,
    /// The failures that there was no time to run again.
    pub not_run_again: usize,
    /// The first of those.
    pub unconfirmed: Vec<UnconfirmedFailure>,
    pub behaviours: usize,
    /// The seconds at which the count of behaviours rose, each with the new count.
    pub behaviours_over_time: Vec<(f64, usize)>,
    pub notes: Vec<String>,
    /// It is the result of `keelhaul shrink`, which draws no trials.
    pub is_shrink: bool,
    /// The last command in the folder was stopped before its end.
    pub was_interrupted: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct HuntFinding {
    pub check: String,
    pub kind: String,
    /// In seconds.
    pub found_after: f64,
    /// How many faults remain.
    pub faults: usize,
    /// The scenario's file, from the hunt's folder.
    pub scenario: String,
    pub reproduced: usize,
    pub tried: usize,
    /// Every simpler version was tried.
    pub is_minimal: bool,
    pub text: String,
    pub nodes: usize,
    /// The steps in words.
    pub steps: Vec<String>,
    /// The finding's folder, from the hunt's.
    pub folder: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct UnconfirmedFailure {
    pub check: String,
    pub kind: String,
    pub text: String,
    /// Each fault with its target, as in `kill on leader`.
    #[serde(default)]
    pub faults: Vec<String>,
    /// The run's folder, from the hunt's.
    pub bundle: String,
    #[serde(default)]
    pub was_run_again: bool,
}

/// The counterexample of this `kind` in a failing run if it has one, and the run's timeline.
pub(crate) fn picture(bundle: &Bundle, kind: &str, limits: &checker::Options) -> Result<String> {
    let analysis = analysis::analyse(bundle, limits)?;
    let mut systems = Vec::new();
    for system in analysis.systems.iter().filter(|system| !system.deployment.is_base) {
        let mut violations = system.report.violations.iter();
        let violation = violations.find(|violation| violation.kind.to_string() == kind);
        let figure = violation.map(|violation| counterexample::figure(&system.history, violation));
        systems.push(json!({
            "name": system.deployment.name,
            "chart": chart::of_run(system, &analysis.faults),
            "figure": figure.transpose()?,
        }));
    }
    templates::render("picture.html", json!({"systems": systems}))
}

fn in_words(seconds: f64) -> String {
    format_duration(seconds as i64 * SECOND)
}

fn command(folder: &Path, finding: &HuntFinding) -> String {
    let file = folder.join(&finding.scenario);
    format!("keelhaul run {}", shlex::try_quote(&file.to_string_lossy()).unwrap_or_default())
}

impl HuntFinding {
    /// Such as `lost-write with 1 fault on 3 nodes, in 3 of 3 runs`.
    fn title(&self) -> String {
        format!(
            "{} with {} on {}, in {} of {}",
            self.kind,
            counted(self.faults, "fault", "faults"),
            counted(self.nodes, "node", "nodes"),
            self.reproduced,
            counted(self.tried, "run", "runs"),
        )
    }
}

impl HuntReport {
    pub fn add_behaviours(&mut self, seconds: f64, count: usize) {
        if count > self.behaviours {
            self.behaviours = count;
            if self.behaviours_over_time.len() == MOST_POINTS {
                let every_other = self.behaviours_over_time.iter().copied().step_by(2);
                self.behaviours_over_time = every_other.collect();
            }
            self.behaviours_over_time.push((seconds, count));
        }
    }

    pub fn verdict(&self) -> Outcome {
        match (self.findings.is_empty(), self.doubt()) {
            (false, _) => Outcome::Fail,
            (true, Some(_)) => Outcome::Unknown,
            (true, None) => Outcome::Pass,
        }
    }

    /// Why the lack of a finding would say nothing about the system.
    fn doubt(&self) -> Option<&'static str> {
        if self.not_run_again > 0 {
            Some("a failure was not run again")
        } else if self.errors > self.judged {
            Some("most trials ended with a harness error")
        } else if self.judged == 0 {
            Some("no trial with a fault passed or failed")
        } else {
            None
        }
    }

    fn headline(&self) -> String {
        let subject = if self.systems.is_empty() { &self.name } else { &self.systems };
        let time = in_words(self.seconds);
        if self.is_shrink {
            let runs = counted(self.reruns, "run", "runs");
            return match (self.findings.is_empty(), self.not_reproduced) {
                (true, 0) => format!("{subject}: the failure could not be run again"),
                (true, _) => format!("{subject}: the failure did not come again in {runs}"),
                (false, _) => format!("{subject}: the failure was shrunk in {runs} and {time}"),
            };
        }
        let trials = counted(self.trials, "trial", "trials");
        match (self.findings.len(), self.doubt()) {
            (0, Some(doubt)) => {
                format!("{subject}: no finding after {trials} in {time}, but {doubt}")
            }
            (0, None) => format!("{subject}: no finding after {trials} in {time}"),
            (count, _) => {
                let findings = counted(count, "finding", "findings");
                format!("{subject}: {findings} after {trials} in {time}")
            }
        }
    }

    /// What became of the trials, and whether more of them are likely to show more.
    fn account(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.was_interrupted {
            sentences
                .push("It was interrupted, and the same command goes on from here.".to_owned());
        }
        if self.is_shrink {
            return sentences;
        }
        for (count, what) in [
            (self.judged, "with faults passed or failed"),
            (self.unknown, "showed too little to pass or fail"),
            (self.errors, "ended with a harness error"),
            (self.repeated_failures, "repeated a known or an earlier failure"),
            (self.not_reproduced, "had a failure that did not come again"),
            (self.not_run_again, "had a failure that was not run again"),
        ] {
            if count > 0 {
                sentences.push(format!("{} {what}.", counted(count, "trial", "trials")));
            }
        }
        if self.trials < FEWEST_TRIALS_FOR_A_TREND {
            sentences.push("So few trials show little. A longer --for makes more.".to_owned());
            return sentences;
        }
        let last_quarter = 0.75 * self.searched_seconds;
        let earlier = self.behaviours_over_time.iter().rfind(|(at, _)| *at <= last_quarter);
        let recent = self.behaviours - earlier.map_or(0, |&(_, count)| count);
        sentences.push(format!(
            "The last quarter of the search brought {recent} of the {} behaviours.",
            self.behaviours
        ));
        sentences
    }

    /// `folder` is the hunt's.
    pub fn text(&self, folder: &Path) -> String {
        let mut lines = vec![format!("{}.", self.headline())];
        for (number, finding) in (1..).zip(&self.findings) {
            lines.push(format!("\n{number}. {}", finding.title()));
            lines.extend(finding.steps.iter().map(|step| format!("     {step}")));
            lines.extend(finding.text.lines().take(2).map(|line| format!("   {line}")));
            lines.push(format!("   {}", command(folder, finding)));
        }
        lines.push(String::new());
        lines.extend(self.account());
        lines.join("\n").trim_end().to_owned()
    }

    /// `folder` is the hunt's, from which the pictures are read.
    pub fn page(&self, folder: &Path) -> Result<String> {
        let finding = |finding: &HuntFinding| {
            let picture = std::fs::read_to_string(folder.join(&finding.folder).join(PICTURE_FILE));
            json!({
                "facts": finding,
                "title": finding.title(),
                "found_after": in_words(finding.found_after),
                "command": command(Path::new(""), finding),
                "picture": picture.unwrap_or_default(),
            })
        };
        let context = json!({
            "report": self,
            "verdict": self.verdict(),
            "headline": self.headline(),
            "account": self.account().join(" "),
            "findings": self.findings.iter().map(finding).collect::<Vec<Value>>(),
            "plot": self.plot(),
        });
        templates::render("hunt.html", context)
    }

    /// The count of behaviours over time. Positions are percentages, from the top left.
    fn plot(&self) -> Value {
        let x = |seconds: f64| 100.0 * seconds / self.seconds.max(1.0);
        let y = |count: usize| 100.0 - 100.0 * count as f64 / self.behaviours.max(1) as f64;
        let rise = |&(at, count): &(f64, usize)| format!("H{:.2}V{:.2}", x(at), y(count));
        let rises: String = self.behaviours_over_time.iter().map(rise).collect();
        let tick =
            |share: f64| json!({"at": 100.0 * share, "label": in_words(share * self.seconds)});
        json!({
            "scale": [{"at": 100, "label": "0"}, {"at": 0, "label": self.behaviours}],
            "ticks": [tick(0.0), tick(0.5), tick(1.0)],
            "curves": [{"kind": "series s0", "path": format!("M0 100{rises}H100")}],
            "findings": self.findings.iter().map(|finding| x(finding.found_after)).collect::<Vec<_>>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunt_passes_only_if_most_trials_ran_and_every_failure_was_run_again() {
        let sound =
            || HuntReport { judged: 5, errors: 1, not_reproduced: 1, ..HuntReport::default() };
        assert_eq!(sound().verdict(), Outcome::Pass);
        assert_eq!(HuntReport { errors: 6, ..sound() }.verdict(), Outcome::Unknown);
        assert_eq!(HuntReport { not_run_again: 1, ..sound() }.verdict(), Outcome::Unknown);
        assert_eq!(HuntReport::default().verdict(), Outcome::Unknown);
    }
}
