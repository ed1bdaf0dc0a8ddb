//! Durations, counts and lists, in the words that messages use.

use crate::time::{MILLISECOND, Nanos, SECOND};

/// A length of time as people say it: `2 ms`, `3.2 s`, `4 min 10 s`.
pub(crate) fn format_duration(length: Nanos) -> String {
    let seconds = length / SECOND;
    match seconds {
        0 if length == 0 => "0 s".to_owned(),
        0 if length < MILLISECOND => format!("{:.1} ms", length as f64 / 1e6),
        ..=0 => format!("{} ms", (length + MILLISECOND / 2) / MILLISECOND),
        1..120 => format!("{:.1} s", length as f64 / 1e9).replace(".0 ", " "),
        120..7200 => format!("{} min {} s", seconds / 60, seconds % 60).replace(" 0 s", ""),
        _ => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// `1 loss`, `2 losses`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// `n1`, `n1 and n2`, `n1, n2 and n3`.
pub(crate) fn listed(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// `1,698`.
pub(crate) fn with_commas(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", with_commas(count / 1000), count % 1000),
    }
}

/// Such as `80, 443`.
pub(crate) fn comma_separated(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Cuts text to `max_chars`, with an ellipsis. A stump of one character is not worth showing.
pub(crate) fn truncated(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        text.to_owned()
    } else if max_chars < 3 {
        String::new()
    } else {
        text.chars().take(max_chars - 1).chain(['…']).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_given_in_a_fitting_unit() {
        let lengths = [400_000, 2_100_000, 3_240_000_000, 60 * SECOND, 250 * SECOND, 7500 * SECOND];
        assert_eq!(
            lengths.map(format_duration),
            ["0.4 ms", "2 ms", "3.2 s", "60 s", "4 min 10 s", "2 h 5 min"]
        );
    }
}
