//! Analyses as people and programs read them: HTML, CSV, JUnit, Markdown and terminal text.

mod chart;
pub(crate) mod compare;
pub(crate) mod counterexample;
pub(crate) mod csv;
pub(crate) mod files;
mod headline;
pub(crate) mod html;
pub(crate) mod hunt;
pub(crate) mod index;
mod junit;
mod labels;
mod links;
mod markdown;
mod overview;
mod page_data;
mod printable;
mod sample;
mod sheet;
pub(crate) mod sweep;
mod templates;
pub(crate) mod text;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::bundle::{Bundle, REPORT, SUMMARY};

pub(crate) use labels::serialized_name;
pub(crate) use printable::printable;

/// Writes every file of a bundle that is made from its recordings.
pub(crate) fn write_all(bundle: &Bundle, analysis: &Analysis) -> Result<()> {
    bundle.write(REPORT, html::run(bundle, analysis)?)?;
    bundle.write(files::JUNIT, junit::of_run(analysis)?)?;
    bundle.write(files::MARKDOWN, markdown::of_run(analysis))?;
    csv::write_all(bundle, analysis)?;
    // The summary comes last, so that a bundle with a summary has all the other files too.
    bundle.write_json(SUMMARY, &analysis.summary())
}
