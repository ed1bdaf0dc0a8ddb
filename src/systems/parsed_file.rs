//! A system's file with its templates compiled, and the means to cite its lines.

use anyhow::{Result, anyhow};
use toml::Spanned;

use super::file::{self, FileError, SystemFile, Text};
use super::templates::{Destination, Templates, Variables};

pub(crate) struct ParsedFile {
    /// What messages call the file.
    pub label: String,
    pub source: String,
    pub keys: SystemFile,
    pub templates: Templates,
}

impl ParsedFile {
    pub fn parse(label: &str, source: &str) -> Result<ParsedFile, FileError> {
        let keys: SystemFile = toml::from_str(source)?;
        file::validate(&keys)?;
        let templates = Templates::compile(&keys, source)?;
        Ok(ParsedFile { label: label.to_owned(), source: source.to_owned(), keys, templates })
    }

    /// The file and the line at which a value is written.
    pub fn place<T>(&self, value: &Spanned<T>) -> String {
        let line = 1 + self.source[..value.span().start].matches('\n').count();
        format!("{}, line {line}", self.label)
    }

    pub fn render(&self, text: &Text, to: Destination, variables: &Variables) -> Result<String> {
        let rendered = self.templates.render(text, to, variables);
        rendered.map_err(|error| anyhow!("{}: {}", self.place(text), error.kind()))
    }

    /// Renders a command, and puts the file's preamble before it.
    pub fn shell(&self, command: &Text, variables: &Variables) -> Result<String> {
        let command = self.render(command, Destination::Shell, variables)?;
        Ok(match self.keys.commands.preamble.trim_end() {
            "" => format!("{command}\n"),
            preamble => format!("{preamble}\n{command}\n"),
        })
    }
}
