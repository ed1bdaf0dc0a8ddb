//! Writing a CSV file whose cells stay text in a spreadsheet.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::printable;

/// A spreadsheet runs a cell that begins with one of these as a formula, unless an apostrophe
/// comes first. The apostrophe is among them so that a reader can always take one off again.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

pub(super) struct Sheet(csv::Writer<File>);

/// Makes a file with a header, and lets `fill` add the rows.
pub(super) fn write_sheet(
    path: &Path,
    header: &[&str],
    fill: impl FnOnce(&mut Sheet) -> Result<()>,
) -> Result<()> {
    let write = || {
        let mut sheet = Sheet(csv::Writer::from_path(path)?);
        sheet.row(header)?;
        fill(&mut sheet)?;
        anyhow::Ok(sheet.0.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl Sheet {
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        for cell in cells {
            let cell = printable_cell(cell.as_ref());
            let looks_like_formula =
                cell.starts_with(FORMULA_STARTS) && cell.parse::<f64>().is_err();
            if looks_like_formula {
                self.0.write_field(format!("'{cell}"))?;
            } else {
                self.0.write_field(cell.as_bytes())?;
            }
        }
        // A record with no further fields ends the row.
        Ok(self.0.write_record(None::<&[u8]>)?)
    }
}

/// Carriage returns stay as they are, since a quoted cell holds them safely.
fn printable_cell(cell: &str) -> Cow<'_, str> {
    if !cell.contains('\r') {
        return printable(cell);
    }
    let parts: Vec<Cow<str>> = cell.split('\r').map(printable).collect();
    parts.join("\r").into()
}

/// A value that is not known gives an empty cell.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
