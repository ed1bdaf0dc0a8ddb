//! Exports with a row for each line of a log, under a header.

use std::io::{self, BufRead};

use crate::logs::fields::{is_known_key, is_text_key};
use crate::logs::lines::RawRecord;
use crate::logs::stamp::has_time_of_day;

/// A spreadsheet may put a title and blank rows before the header.
const MOST_LINES_BEFORE_HEADER: usize = 5;
const LONGEST_COLUMN_NAME: usize = 80;

pub(super) struct Layout {
    delimiter: u8,
    line_ending: u8,
    lines_before_header: usize,
}

impl Layout {
    /// Finds a header: short names with no time among them, of which one is a usual field's.
    pub fn find(head: &[u8], line_ending: u8) -> Option<Layout> {
        let lines = head.split(|&byte| byte == line_ending).take(MOST_LINES_BEFORE_HEADER + 1);
        let mut before_times = lines.take_while(|line| !has_time_of_day(line)).enumerate();
        before_times.find_map(|(lines_before_header, line)| {
            let line = str::from_utf8(line).ok().filter(|line| !line.contains('{'))?;
            let is_header = |delimiter: &u8| {
                let names = || line.split(char::from(*delimiter));
                names().count() > 1
                    && names().all(|name| name.len() <= LONGEST_COLUMN_NAME)
                    && names().any(|name| is_known_key(name.trim().trim_matches('"')))
            };
            let delimiter = [b',', b';', b'\t'].into_iter().find(is_header)?;
            Some(Layout { delimiter, line_ending, lines_before_header })
        })
    }
}

pub(super) fn each_record(
    mut input: impl BufRead,
    layout: &Layout,
    take: &mut dyn FnMut(&RawRecord),
) -> io::Result<()> {
    for _ in 0..layout.lines_before_header {
        input.skip_until(layout.line_ending)?;
    }
    // With the usual terminator, the reader's line numbers are off by one after a carriage return.
    let mut table = csv::ReaderBuilder::new()
        .delimiter(layout.delimiter)
        .terminator(csv::Terminator::Any(layout.line_ending))
        .flexible(true)
        .from_reader(input);
    let names = table.byte_headers().map_err(io_error)?;
    let as_key = |name: &[u8]| serde_json::to_vec(String::from_utf8_lossy(name).trim());
    let keys: Vec<Vec<u8>> = names.iter().map(as_key).collect::<Result<_, _>>()?;
    let text_column = names.iter().position(|name| is_text_key(&String::from_utf8_lossy(name)));
    let mut row = csv::ByteRecord::new();
    let mut record = RawRecord::default();
    while table.read_byte_record(&mut row).map_err(io_error)? {
        // The reader counts only line feeds as lines, so without them the rows are counted.
        let line = row.position().map_or(0, |place| place.line().max(place.record() + 1));
        let number = line + layout.lines_before_header as u64;
        record.restart(u32::try_from(number).unwrap_or(u32::MAX));
        if row.iter().skip(keys.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            let column = text_column.unwrap_or(keys.len() - 1);
            row = with_text_rejoined(&row, column, row.len() - keys.len(), layout.delimiter);
        }
        write_object(&keys, &row, &mut record.bytes)?;
        take(&record);
    }
    Ok(())
}

/// A row has `surplus` cells if the delimiters within the text at `column` were not quoted.
fn with_text_rejoined(
    row: &csv::ByteRecord,
    column: usize,
    surplus: usize,
    delimiter: u8,
) -> csv::ByteRecord {
    let cells: Vec<&[u8]> = row.iter().collect();
    let text = cells[column..=column + surplus].join(&delimiter);
    [&cells[..column], &[&text[..]], &cells[column + surplus + 1..]].concat().into()
}

fn write_object(keys: &[Vec<u8>], row: &csv::ByteRecord, json: &mut Vec<u8>) -> io::Result<()> {
    for (key, cell) in
        keys.iter().zip(row.iter().map(<[u8]>::trim_ascii_end)).filter(|(_, cell)| !cell.is_empty())
    {
        json.push(if json.is_empty() { b'{' } else { b',' });
        json.extend_from_slice(key);
        json.push(b':');
        match str::from_utf8(cell) {
            Ok(text) => serde_json::to_writer(&mut *json, text)?,
            Err(_) => serde_json::to_writer(&mut *json, &String::from_utf8_lossy(cell))?,
        }
    }
    if !json.is_empty() {
        json.push(b'}');
    }
    Ok(())
}

/// The conversion that the csv crate offers would hide that a file was cut off.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), cause.to_string()),
        _ => error.into(),
    }
}
