//! What the reader of an index should know about the latest night, the most urgent first.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::analysis::nights::{Item, Nights, Status};
use crate::report::links;

/// A finding is cut to its first line, and that line to this length.
const MAX_FINDING_CHARS: usize = 400;

#[derive(Serialize)]
pub(super) struct Notice {
    /// docs/nightly.md lists the labels.
    pub label: &'static str,
    pub scenario: String,
    pub text: String,
    link: Option<String>,
}

impl Notice {
    fn new(label: &'static str, scenario: &str, text: String) -> Notice {
        Notice { label, scenario: scenario.to_owned(), text, link: None }
    }

    fn of_item(item: &Item, text: String, folder: &Path) -> Notice {
        let label = match item.status {
            Status::New => "new",
            Status::Again => "again",
            Status::Harness => "error",
            Status::Undecided => "unknown",
            Status::Known => "known",
        };
        let link = links::to_run(item.run, folder);
        Notice { link, ..Notice::new(label, &item.run.scenario, text) }
    }
}

/// Links are relative to `folder`.
pub(super) fn all(nights: &Nights, damaged: &[(PathBuf, String)], folder: &Path) -> Vec<Notice> {
    let items = nights.items();
    let mut notices = Vec::new();
    for item in items.iter().filter(|item| item.status != Status::Known) {
        notices.push(Notice::of_item(item, describe(item), folder));
    }
    for known in nights.stale() {
        let text = format!(
            "The known failure ({}, {}) no longer occurs. If it is fixed, take it off the list.",
            known.check,
            known.kinds().join(" or ")
        );
        notices.push(Notice::new("stale", &known.scenario, text));
    }
    for (known, meant) in nights.misspelt() {
        let text = format!(
            "A known failure names the scenario `{}`, which never ran. Did you mean `{meant}`?",
            known.scenario
        );
        notices.push(Notice::new("hint", meant, text));
    }
    for (scenario, failed, runs) in nights.flaky() {
        let text = format!("It failed in {failed} of its last {runs} runs.");
        notices.push(Notice::new("flaky", scenario, text));
    }
    for (path, error) in damaged {
        notices.push(Notice::new("damaged", &links::relative(path, folder), error.clone()));
    }
    for item in &items {
        let finding = item.finding;
        if let Some(known) = item.run.excuse(finding, nights.known) {
            let text = format!("{} ({}, {})", known.reason, finding.check, finding.kind);
            notices.push(Notice::of_item(item, text, folder));
        }
    }
    notices
}

/// `Key 3: … (linearizability, stale-read, in 2 of 3 runs)`
fn describe(item: &Item) -> String {
    let finding = item.finding;
    let first_line = finding.text.lines().next().unwrap_or_default();
    let excerpt: String = first_line.chars().take(MAX_FINDING_CHARS).collect();
    let (runs_with_it, runs) = item.times;
    let how_often =
        if runs > 1 { format!(", in {runs_with_it} of {runs} runs") } else { String::new() };
    format!("{excerpt} ({}, {}{how_often})", finding.check, finding.kind)
}
