//! A run's summary.md, and the escaping that all Markdown shares.

use super::headline::headline;
use super::printable;
use crate::analysis::Analysis;

pub(super) fn of_run(analysis: &Analysis) -> String {
    let scenario = escape(&analysis.manifest.scenario);
    let headline = escape(&headline(analysis));
    let mut text = format!("## {scenario}: {}\n\n{headline}\n\n", analysis.verdict);
    for finding in &analysis.findings {
        text += &format!("- **{}**: {}\n", finding.label(), escape(&finding.text));
    }
    text
}

/// Puts text on one line, and keeps it from being taken for markup, a link or a mention.
pub(super) fn escape(text: &str) -> String {
    const HARMLESS_PUNCTUATION: &str = ",.-()'\"";
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if character.is_ascii_punctuation() && !HARMLESS_PUNCTUATION.contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character == '\n' { ' ' } else { character });
    }
    escaped
}
