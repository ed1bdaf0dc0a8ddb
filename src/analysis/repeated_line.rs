//! The line that the servers logged most often within a span. Pure.

use indexmap::IndexMap;
use serde::Serialize;

/// Further kinds of line are not counted, so that no log can fill the memory.
const MOST_SHAPES: usize = 10_000;
const QUOTE_CHARS: usize = 300;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RepeatedLine {
    /// The message of its first occurrence, and where that is.
    pub text: String,
    pub file: String,
    pub line: u32,
    /// How often all servers together logged it, with any numbers, ids and addresses.
    pub count: usize,
}

#[derive(Default)]
pub(super) struct LineCounter(IndexMap<String, RepeatedLine>);

impl LineCounter {
    pub fn add(&mut self, file: &str, line: u32, message: &str) {
        let text: String = message.chars().take(QUOTE_CHARS).collect();
        let shape = shape(&text);
        if let Some(known) = self.0.get_mut(&shape) {
            known.count += 1;
        } else if self.0.len() < MOST_SHAPES && !text.is_empty() {
            self.0.insert(shape, RepeatedLine { text, file: file.to_owned(), line, count: 1 });
        }
    }

    /// Of lines that are equally common, the first. A line about one of the run's own requests
    /// only repeats what the client was told, so any other line that recurs is preferred to it.
    pub fn commonest(self) -> Option<RepeatedLine> {
        let tells_more = |line: &RepeatedLine| line.count > 1 && !names_our_key(&line.text);
        self.0.into_values().rev().max_by_key(|line| (tells_more(line), line.count))
    }
}

/// Keys begin with `keelhaul/run-`, or with `keelhaul-run-` in a store that takes no slash.
fn names_our_key(message: &str) -> bool {
    message.contains("keelhaul/run-") || message.contains("keelhaul-run-")
}

/// The words of a message that hold no digit.
fn shape(message: &str) -> String {
    let words = message.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_their_numbers_count_as_one() {
        let mut counter = LineCounter::default();
        let log = [
            "ready",
            "ready",
            "no vote from 10.0.0.1 in term 7",
            "no vote from 10.0.0.2 in term 8",
        ];
        (1..).zip(log).for_each(|(number, line)| counter.add("a.log", number, line));
        counter.add("b.log", 1, "no vote from 10.0.0.3 in term 19");
        let line = counter.commonest().unwrap();
        assert_eq!((line.count, line.file.as_str(), line.line), (3, "a.log", 3));
    }

    #[test]
    fn an_echo_of_our_own_request_is_quoted_only_if_nothing_else_recurs() {
        let commonest = |votes: u32| {
            let mut counter = LineCounter::default();
            (0..9).for_each(|line| counter.add("a.log", line, "PUT /keelhaul/run-1f failed"));
            (0..votes).for_each(|line| counter.add("a.log", line, "no vote"));
            counter.commonest().unwrap().text
        };
        assert_eq!(commonest(2), "no vote");
        assert!(commonest(1).starts_with("PUT"));
    }
}
