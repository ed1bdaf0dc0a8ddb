//! Finds the line of a system's file on which a template has its mistake.

use std::ops::Range;

use minijinja::{Environment, Error, ErrorKind};

use crate::config_error::Problem;
use crate::systems::file::{FileError, Text};

/// A longer template is not compiled line by line, since that takes quadratic time.
const MAX_SEARCHED_BYTES: usize = 32 * 1024;

/// `source` is the whole file, and `text` the template within it.
pub(super) fn template_error(source: &str, text: &Text, error: &Error) -> FileError {
    let template = text.get_ref();
    let reported_line = error.line().unwrap_or(1);
    let line = if error.kind() == ErrorKind::SyntaxError {
        line_of_syntax_error(template, error).unwrap_or(reported_line)
    } else {
        reported_line
    };
    let marked = error
        .range()
        .and_then(|range| template.get(range))
        .filter(|part| line == reported_line && !part.is_empty() && !part.contains('\n'))
        .map(|part| format!(" at `{part}`"))
        .unwrap_or_default();
    let message = format!("this template has a mistake{marked}: {}", describe(error));
    FileError { span: line_in_file(source, text, line), problem: Problem::Invalid(message) }
}

fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            "it takes too many steps or makes too much text. Shorten its loops".to_owned()
        }
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// The parser notices that a block, tag, comment or string is not closed only lines later, often
/// at the template's end. The mistake is on the line that opened it: the earliest line after which
/// the template, wherever it is cut off, always has this same error.
fn line_of_syntax_error(template: &str, error: &Error) -> Option<usize> {
    if template.len() > MAX_SEARCHED_BYTES {
        return None;
    }
    let environment = Environment::new();
    let lines: Vec<&str> = template.split_inclusive('\n').collect();
    let has_same_error = |count: &usize| {
        let start = lines[..*count].concat();
        environment.template_from_str(&start).is_err_and(|other| other.detail() == error.detail())
    };
    let line = (1..=lines.len()).rev().take_while(has_same_error).last()?;
    // A tag without its closing braces runs on into the next line, and fails there.
    let before = lines[..line - 1].concat();
    let opened = before.rfind("{{").max(before.rfind("{%"));
    let closed = before.rfind("}}").max(before.rfind("%}"));
    match opened {
        Some(at) if opened > closed => Some(line_at(&before, at)),
        _ => Some(line),
    }
}

/// The first line on which a tag names the variable. Plain text may hold the same word.
pub(super) fn line_of_variable(source: &str, text: &Text, variable: &str) -> Range<usize> {
    let template = text.get_ref();
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let is_a_use = |&at: &usize| {
        let before = &template[..at];
        let after = &template[at + variable.len()..];
        before.rfind("{{").max(before.rfind("{%")) > before.rfind("}}").max(before.rfind("%}"))
            && !before.ends_with(|c| is_in_name(c) || c == '.')
            && !after.starts_with(is_in_name)
    };
    let first_use = template.match_indices(variable).map(|(at, _)| at).find(is_a_use);
    line_in_file(source, text, line_at(template, first_use.unwrap_or(0)))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

/// The bytes of `source` that hold the template's line `wanted`, counted from 1.
fn line_in_file(source: &str, text: &Text, wanted: usize) -> Range<usize> {
    let written = &source[text.span()];
    let has_escapes = written.starts_with('"');
    let mut start = text.span().start;
    let mut next_line = 1;
    for (index, line) in written.split_inclusive('\n').enumerate() {
        let content = line.trim_end();
        // TOML drops a line break right after the opening quotes, and one after a backslash.
        let mut is_joined = index == 0 && ["'''", "\"\"\""].contains(&content);
        if has_escapes {
            let escapes = content.replace(r"\\", "");
            next_line += escapes.matches(r"\n").count();
            is_joined |= escapes.ends_with('\\');
        }
        next_line += usize::from(!is_joined);
        if next_line > wanted {
            return start..start + content.len();
        }
        start += line.len();
    }
    text.span()
}
