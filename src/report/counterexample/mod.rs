//! Draws violations: the conflicting operations among their neighbours, a lane for each client.

mod layout;

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use crate::checker::{Report, Verdict, Violation};
use crate::history::{History, excerpt};

/// What a page may spend on figures and on the list of inputs. Together they stay under 1 MB.
const FIGURE_BYTES_MAX: usize = 600_000;
const TEXT_BYTES_MAX: usize = 50_000;

/// A violation of `history` as an HTML fragment that needs no other file, script or style.
pub(crate) fn figure(history: &History, violation: &Violation) -> anyhow::Result<String> {
    let rows: Vec<_> = violation.details.iter().take(layout::LISTED_MAX).collect();
    render(
        include_str!("figure.html"),
        context! {
            style => Value::from_safe_string(include_str!("figure.css").into()),
            title => violation.title(),
            explanation => &violation.explanation,
            chart => Value::from(Serde(layout::chart(history, &rows))),
            lines => rows.iter().map(ToString::to_string).collect::<Vec<_>>(),
            unlisted => violation.details.len() - rows.len(),
        },
    )
}

/// The page of `keelhaul check --html`.
#[derive(Default, Serialize)]
pub(crate) struct Page {
    sections: Vec<Section>,
    /// Inputs that did not fit.
    omitted: usize,
    #[serde(skip)]
    figure_bytes: usize,
    #[serde(skip)]
    text_bytes: usize,
}

#[derive(Serialize)]
struct Section {
    name: String,
    verdict: Verdict,
    scope: String,
    notes: Vec<String>,
    figures: Vec<String>,
    /// Violations that did not fit.
    undrawn: usize,
}

impl Page {
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    pub fn add(&mut self, name: &str, history: &History, report: &Report) -> anyhow::Result<()> {
        if self.text_bytes > TEXT_BYTES_MAX {
            self.omitted += 1;
            return Ok(());
        }
        let mut figures = Vec::new();
        for violation in &report.violations {
            let figure = figure(history, violation)?;
            if self.figure_bytes + figure.len() > FIGURE_BYTES_MAX {
                break;
            }
            self.figure_bytes += figure.len();
            figures.push(figure);
        }
        let notes = report.reasons.iter().chain(history.warnings()).take(8).cloned();
        let section = Section {
            name: if name.len() > 400 { excerpt(name) } else { name.into() },
            verdict: report.verdict,
            scope: report.scope(),
            notes: notes.collect(),
            undrawn: report.violations.len() - figures.len(),
            figures,
        };
        self.text_bytes += 100 + name.len() + section.notes.iter().map(String::len).sum::<usize>();
        self.sections.push(section);
        Ok(())
    }

    pub fn render(&self) -> anyhow::Result<String> {
        let style = Value::from_safe_string(include_str!("page.css").into());
        render(include_str!("page.html"), context! { style, page => Value::from(Serde(self)) })
    }
}

fn render(template: &str, context: Value) -> anyhow::Result<String> {
    // The name's ending is what turns escaping on.
    Ok(Environment::new().render_named_str("counterexample.html", template, context)?)
}
