//! The files and flags that a scenario was put together from, so that an error can point at the
//! one that gave a key its value.

use std::ops::Range;

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};

use super::messages::{explain, reword};
use super::snippet::error_in;
use crate::nemesis::schedule::StepError;

/// Keys and array indexes from the top of the merged document.
pub(super) type KeyPath = Vec<String>;

pub(super) fn path(keys: &[&dyn ToString]) -> KeyPath {
    keys.iter().map(|key| key.to_string()).collect()
}

#[derive(Default)]
pub(super) struct Sources {
    /// Earlier files override later ones.
    files: Vec<SourceFile>,
    /// Later flags override earlier ones.
    flags: Vec<SetFlag>,
}

struct SourceFile {
    label: String,
    text: String,
    /// Where the file's top level sits in the merged document.
    prefix: KeyPath,
    /// The user did not write a built-in file, so no error points at its lines.
    is_built_in: bool,
}

/// One `--set`. Its value is not kept, since that may be a secret.
struct SetFlag {
    typed_path: String,
    /// The key that the flag set, in which an entry of a list is a number and never a name.
    key: KeyPath,
}

impl Sources {
    /// Parses a file that goes under `prefix` in the merged document, and remembers it.
    pub fn add_file(&mut self, label: &str, text: &str, prefix: KeyPath) -> Result<toml::Table> {
        let file = SourceFile {
            label: label.to_owned(),
            text: text.trim_start_matches('\u{feff}').to_owned(),
            prefix,
            is_built_in: false,
        };
        let table = file.text.parse().map_err(|error: toml::de::Error| {
            let message = format!("this is not valid TOML: {}", error.message());
            file.error(error.span().unwrap_or_default(), &message)
        })?;
        self.files.push(file);
        Ok(table)
    }

    pub fn add_built_in(
        &mut self,
        label: &str,
        text: &str,
        prefix: KeyPath,
    ) -> Result<toml::Table> {
        let table = self.add_file(label, text, prefix)?;
        if let Some(added) = self.files.last_mut() {
            added.is_built_in = true;
        }
        Ok(table)
    }

    pub fn add_flag(&mut self, typed_path: &str, key: KeyPath) {
        self.flags.push(SetFlag { typed_path: typed_path.to_owned(), key });
    }

    pub fn deserialize<T: DeserializeOwned>(&self, table: toml::Table) -> Result<T> {
        serde_path_to_error::deserialize(toml::Value::Table(table)).map_err(|error| {
            let name = |segment: &Segment| segment.to_string().trim_matches(['[', ']']).to_owned();
            let key: KeyPath = error.path().iter().map(name).collect();
            self.error(&key, &reword(error.inner().message()))
        })
    }

    /// Points at whatever gave `key` its value. For a key that nothing gave, it points at a flag
    /// that set something under that key, or else at the nearest table around it.
    pub fn error(&self, key: &[String], message: &str) -> Error {
        let mut enclosing_keys = (1..key.len()).rev().map(|length| &key[..length]);
        self.error_in_flag(|set| key.starts_with(set), message)
            .or_else(|| self.error_in_file(key, message))
            .or_else(|| self.error_in_flag(|set| !key.is_empty() && set.starts_with(key), message))
            .or_else(|| enclosing_keys.find_map(|key| self.error_in_file(key, message)))
            .unwrap_or_else(|| {
                let label = self.files.first().map_or("", |file| &file.label);
                anyhow!("{label}: {message}")
            })
    }

    /// Points at whatever gave a key of a schedule's step its value.
    pub fn error_in_step(&self, error: StepError) -> Error {
        let key = path(&[&"nemesis", &"steps", &error.index, &error.key]);
        self.error(&key, &explain(error.problem))
    }

    /// Names the last flag whose key `matches`, if there is one.
    fn error_in_flag(&self, matches: impl Fn(&KeyPath) -> bool, message: &str) -> Option<Error> {
        let flag = self.flags.iter().rfind(|flag| matches(&flag.key))?;
        Some(anyhow!("--set {}: {message}", flag.typed_path))
    }

    /// Points into the first file that has `key`, if one has.
    fn error_in_file(&self, key: &[String], message: &str) -> Option<Error> {
        let (file, span) = self.files.iter().find_map(|file| Some((file, file.span(key)?)))?;
        if file.is_built_in {
            return Some(self.error_in_built_in(file, key, message));
        }
        Some(file.error(span, message))
    }

    /// Points at what the user wrote to choose the built-in file, and names the key within it.
    fn error_in_built_in(&self, built_in: &SourceFile, key: &[String], message: &str) -> Error {
        let message = format!(
            "{message}\n`{}` comes from {}; override it in the scenario or with --set",
            key.join("."),
            built_in.label
        );
        let use_key = [&built_in.prefix[..], &["use".to_owned()]].concat();
        if let Some(error) = self.error_in_flag(|set| *set == use_key, &message) {
            return error;
        }
        let scenario = self.files.first().unwrap_or(built_in);
        match scenario.span(&use_key).filter(|_| !scenario.is_built_in) {
            Some(span) => scenario.error(span, &message),
            None => anyhow!("{}: {message}", scenario.label),
        }
    }
}

impl SourceFile {
    /// The bytes at which this file gives a key of the merged document, if it gives that key.
    fn span(&self, key: &[String]) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let mut value = &root;
        let mut span = None;
        for part in key.strip_prefix(&self.prefix[..])? {
            match value {
                DeValue::Array(items) => {
                    let item = items.get(part.parse::<usize>().ok()?)?;
                    span = Some(item.span());
                    value = item.get_ref();
                }
                // A lone [system] counts as a list of one.
                DeValue::Table(_) if part == "0" => {}
                DeValue::Table(table) => {
                    let (name, item) = table.iter().find(|(name, _)| name.get_ref() == part)?;
                    span = Some(name.span());
                    value = item.get_ref();
                }
                _ => return None,
            }
        }
        span
    }

    fn error(&self, span: Range<usize>, message: &str) -> Error {
        error_in(&self.label, &self.text, span, message)
    }
}
