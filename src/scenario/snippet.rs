//! Errors that name a line of a TOML file, and show that line unless it may hold a secret.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, anyhow};

use crate::systems::secrets::{embedded_secrets, is_secret_key};

const NO_BREAK_SPACE: char = '\u{a0}';

/// An error at the bytes `span` of `text`. `label` is what the user calls that text.
pub(super) fn error_in(label: &str, text: &str, span: Range<usize>, message: &str) -> Error {
    let line_index = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
    let mut heading = format!("{label}, line {}: {message}", line_index + 1);
    if text.lines().nth(line_index).is_some_and(|line| line.contains(NO_BREAK_SPACE)) {
        heading += ". This line has a no-break space; retype it";
    }
    let line_count = text.get(span.clone()).unwrap_or_default().lines().count().max(1);
    if may_hold_a_secret(text, line_index..line_index + line_count) {
        return anyhow!(heading);
    }
    let snippet = Snippet::source(text).annotation(AnnotationKind::Primary.span(span));
    let drawn = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
    // The first line of the drawing is its empty title.
    let (_, marked_lines) = drawn.split_once('\n').unwrap_or_default();
    anyhow!("{heading}\n{marked_lines}")
}

/// Judges some lines of a text by their keys, their values, and the header of their table.
fn may_hold_a_secret(text: &str, lines: Range<usize>) -> bool {
    let is_header = |line: &&str| line.trim_start().starts_with('[');
    let header = text.lines().take(lines.start + 1).filter(is_header).last();
    let is_secret_line = |line: &str| {
        line.rsplit('=').skip(1).any(names_a_secret) || !embedded_secrets(line).is_empty()
    };
    header.is_some_and(names_a_secret)
        || text.lines().skip(lines.start).take(lines.len()).any(is_secret_line)
}

fn names_a_secret(keys: &str) -> bool {
    let is_separator = |letter: char| !letter.is_alphanumeric() && !"_-".contains(letter);
    keys.split(is_separator).any(is_secret_key)
}
