//! Draws violations: the conflicting operations among their neighbours, a lane for each client.

mod axis;
mod cycle;
mod layout;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use crate::checker::{Report, Verdict, Violation};
use crate::history::{History, excerpt};

/// What a page may spend on figures and on the list of inputs. Together they stay under 1 MB.
const MAX_FIGURE_BYTES: usize = 600_000;
const MAX_TEXT_BYTES: usize = 50_000;
/// About what a section takes besides its name, its notes and its figures.
const SECTION_BYTES: usize = 100;
/// The most operations of a violation that a figure shows.
const MAX_OPERATIONS: usize = 32;
const MAX_NOTES: usize = 8;
const MAX_NAME_BYTES: usize = 400;

/// A violation of `history` as an HTML fragment that needs no other file, script or style.
pub(crate) fn figure(history: &History, violation: &Violation) -> anyhow::Result<String> {
    let listed: Vec<_> = violation.details.iter().take(MAX_OPERATIONS).collect();
    let anomaly = violation.anomaly.as_ref();
    let cyclic = anomaly.filter(|anomaly| !anomaly.cycle.is_empty());
    let lay_out = if anomaly.is_some() { layout::without_neighbours } else { layout::of };
    render(
        include_str!("figure.html"),
        context! {
            style => Value::from_safe_string(include_str!("figure.css").into()),
            title => violation.title(),
            explanation => cyclic.map_or(violation.explanation.as_str(), |anomaly| anomaly.meaning),
            cycle => Value::from(Serde(cyclic.map(|anomaly| cycle::draw(history, &anomaly.cycle)))),
            sentences => Value::from(Serde(cyclic.map(|anomaly| &anomaly.evidence))),
            are_transactions => anomaly.is_some(),
            layout => Value::from(Serde(lay_out(history, &listed))),
            lines => listed.iter().map(ToString::to_string).collect::<Vec<_>>(),
            unlisted => violation.details.len() - listed.len(),
        },
    )
}

/// The page of `keelhaul check --html`.
#[derive(Default, Serialize)]
pub(crate) struct CheckPage {
    sections: Vec<InputSection>,
    /// Inputs that did not fit.
    omitted: usize,
    #[serde(skip)]
    figure_bytes: usize,
    #[serde(skip)]
    text_bytes: usize,
}

/// The verdict on one input.
#[derive(Serialize)]
struct InputSection {
    name: String,
    /// The name of the check that judged the input.
    check: &'static str,
    verdict: Verdict,
    scope: String,
    /// Which isolation levels a history of transactions allows.
    levels: Option<String>,
    notes: Vec<String>,
    figures: Vec<String>,
    /// Violations that did not fit.
    undrawn: usize,
}

impl CheckPage {
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    pub fn add(&mut self, name: &str, history: &History, report: &Report) -> anyhow::Result<()> {
        if self.text_bytes > MAX_TEXT_BYTES {
            self.omitted += 1;
            return Ok(());
        }
        let mut figures = Vec::new();
        for violation in &report.violations {
            let figure = figure(history, violation)?;
            if self.figure_bytes + figure.len() > MAX_FIGURE_BYTES {
                break;
            }
            self.figure_bytes += figure.len();
            figures.push(figure);
        }
        let notes = report.reasons.iter().chain(history.warnings()).take(MAX_NOTES).cloned();
        let section = InputSection {
            name: if name.len() > MAX_NAME_BYTES { excerpt(name) } else { name.into() },
            check: report.model.check().name(),
            verdict: report.verdict,
            scope: report.scope(),
            levels: report.isolation.as_ref().map(ToString::to_string),
            notes: notes.collect(),
            undrawn: report.violations.len() - figures.len(),
            figures,
        };
        let note_bytes: usize = section.notes.iter().map(String::len).sum();
        self.text_bytes += SECTION_BYTES + name.len() + note_bytes;
        self.sections.push(section);
        Ok(())
    }

    pub fn render(&self) -> anyhow::Result<String> {
        let style = Value::from_safe_string(include_str!("page.css").into());
        let all_are = |check: &str| self.sections.iter().all(|section| section.check == check);
        let title = if all_are("linearizability") {
            "Linearizability"
        } else if all_are("isolation") {
            "Isolation"
        } else {
            "Checked histories"
        };
        render(
            include_str!("page.html"),
            context! { style, title, page => Value::from(Serde(self)) },
        )
    }
}

fn render(template: &str, context: Value) -> anyhow::Result<String> {
    // minijinja escapes what it puts into a template only if the template's name ends in `.html`.
    Ok(Environment::new().render_named_str("counterexample.html", template, context)?)
}
