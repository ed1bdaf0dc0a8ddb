//! Makes text from servers and files safe to show in a terminal, XML, Markdown or CSV.

use std::borrow::Cow;

/// Spells out each unsafe character as `\u001b` and the like.
///
/// That is JSON's own escape, so a line of JSON still has the same value afterwards.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

fn is_unsafe(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        // The marks that reorder text, with which a line can be made to read as its opposite.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        // Line and paragraph separators, and the two characters that XML forbids beside controls.
        '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => true,
        // Control characters steer a terminal.
        _ => character.is_control(),
    }
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn unsafe_characters_are_spelt_out_and_ordinary_text_is_kept() {
        assert_eq!(
            printable("\u{1b}[2J\r\u{7f}\u{9b}\u{202e}\u{fffe}"),
            r"\u001b[2J\u000d\u007f\u009b\u202e\ufffe"
        );
        let ordinary = "naïve\tשלום 日本語 👩\u{200d}🔧\n";
        assert_eq!(printable(ordinary), ordinary);
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "a\\\u{202e}\u{85}\u{1b}\u{ffff}";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(serde_json::from_str::<String>(&printable(&json)).unwrap(), text);
    }
}
