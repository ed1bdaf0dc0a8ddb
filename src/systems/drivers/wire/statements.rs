//! The statements or commands that a system's file gives, and what it says of the server's errors.

use minijinja::Value;

use crate::systems::drivers::driver::ClientSetup;
use crate::systems::drivers::key_space::KeySpace;
use crate::systems::file::{ClientSection, Text};
use crate::systems::parsed_file::ParsedFile;
use crate::systems::templates::{Destination, Variables, node_variables};
use crate::workload::{Listing, OpError, Reply};

/// The history keeps this much of an error.
const ERROR_CHARS: usize = 200;

/// Why a statement or a command has no result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WireError {
    /// The server answered with this error, which begins with its code.
    #[error("{0}")]
    Server(String),
    /// The connection broke, or the reply could not be read.
    #[error("{0}")]
    Connection(String),
}

impl WireError {
    /// The first line of the error, or the start of that.
    pub fn summary(&self) -> String {
        let text = self.to_string();
        text.lines().next().unwrap_or_default().chars().take(ERROR_CHARS).collect()
    }

    /// Whether the server's error begins with the whole words of one of the `beginnings`.
    fn is_among(&self, beginnings: &[Text]) -> bool {
        let WireError::Server(error) = self else { return false };
        let mut rests = beginnings.iter().filter_map(|start| error.strip_prefix(start.get_ref()));
        rests.any(|rest| !rest.starts_with(char::is_alphanumeric))
    }
}

pub(crate) struct Statements {
    pub file: &'static ParsedFile,
    keys: KeySpace,
    /// The variables that are the same for every statement.
    variables: Variables,
    /// The name of the read mode.
    pub mode: &'static str,
}

impl Statements {
    pub(super) fn new(setup: &ClientSetup, keys: KeySpace) -> Statements {
        let ClientSetup { file, node, .. } = *setup;
        let mut variables =
            node_variables(&file.keys, &node.cluster, node.id, Destination::Request);
        variables.insert("store", setup.store.into());
        variables.insert("mode", setup.mode.into());
        Statements { file, keys, variables, mode: setup.mode }
    }

    pub fn section(&self) -> &'static ClientSection {
        self.file.keys.client.get_ref()
    }

    /// The name that the store knows a key by, for a template. It never needs escaping.
    pub fn stored_name(&self, key: &str) -> Value {
        self.keys.stored_name(key).into()
    }

    /// The keys under `prefix` among the names that a store listed.
    pub fn listing<'a>(
        &self,
        prefix: &str,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Listing {
        let keys = names.into_iter().filter_map(|name| self.keys.key_under(prefix, name));
        Listing { index: 0, entries: keys.map(|key| (key, 0)).collect() }
    }

    pub fn render(&self, template: &Text, arguments: &[(&'static str, Value)]) -> Reply<String> {
        let mut variables = self.variables.clone();
        variables.extend(arguments.iter().cloned());
        let rendered = self.file.render(template, Destination::Request, &variables);
        rendered.map_err(|error| OpError::Refused(error.to_string()))
    }

    /// What an error proves. Only one of `failed_errors` is a certain failure.
    pub fn meaning_of(&self, error: &WireError) -> OpError {
        match error.is_among(&self.section().failed_errors) {
            true => OpError::Refused(error.summary()),
            false => OpError::Unknown(error.summary()),
        }
    }

    pub fn is_mismatch(&self, error: &WireError) -> bool {
        error.is_among(&self.section().mismatch_errors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_by_whole_words_at_its_start_and_only_from_the_server() {
        let known = ["120", "1047", "ERR max number"].map(|text| Text::new(0..0, text.to_owned()));
        let is_known = |text: &str| WireError::Server(text.to_owned()).is_among(&known);
        assert!(is_known("1047 WSREP has not yet prepared node"));
        assert!(is_known("ERR max number of clients reached"));
        assert!(!is_known("1205 Lock wait timeout exceeded"));
        assert!(!is_known("1062 Duplicate entry '1047'"));
        assert!(!WireError::Connection("1047".to_owned()).is_among(&known));
    }
}
