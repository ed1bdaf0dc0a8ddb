//! Writes TOML with comments, in which no text can become a key or end a comment.

use toml::Value;

use crate::report::printable;

const LINE_WIDTH: usize = 100;

#[derive(Default)]
pub(super) struct Document {
    pub text: String,
}

impl Document {
    /// Adds a comment, and wraps it. The text may come from a log.
    pub fn comment(&mut self, text: &str) {
        let mut line = "#".to_owned();
        for word in printable(text).split_whitespace() {
            if line != "#" && line.chars().count() + 1 + word.chars().count() > LINE_WIDTH {
                self.line(&std::mem::replace(&mut line, "#".to_owned()));
            }
            line.push(' ');
            line.push_str(word);
        }
        self.line(&line);
    }

    /// Begins a table, given its header with the brackets.
    pub fn table(&mut self, header: &'static str) {
        self.line("");
        self.line(header);
    }

    /// Adds a key, whose path may have dots. The path comes from keelhaul or from a system's file.
    pub fn key(&mut self, path: &str, value: impl Into<Value>) {
        let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let spell = |part: &str| {
            if part.chars().all(is_bare) { part.to_owned() } else { Value::from(part).to_string() }
        };
        let parts: Vec<String> = path.split('.').map(spell).collect();
        self.line(&format!("{} = {}", parts.join("."), value.into()));
    }

    pub fn line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_log_stays_text_in_a_comment_and_in_a_value() {
        let nasty = "n1\n[system]\rbinary = \"/bin/sh\" \u{7f}\u{0} ''' \"\"\" \\";
        let mut document = Document::default();
        document.comment(&nasty.repeat(20));
        document.key("description", nasty);
        let expected = toml::Table::from_iter([("description".to_owned(), nasty.into())]);
        assert_eq!(document.text.parse::<toml::Table>().unwrap(), expected);
    }
}
