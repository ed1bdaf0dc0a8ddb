//! The texts that a scenario was put together from, and errors that point into them.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::config_error::Problem;
use crate::systems::secrets::{embedded_secrets, is_secret_key};

/// Keys and array indexes from the top of the merged document.
pub(super) type KeyPath = Vec<String>;

pub(super) fn path(keys: &[&dyn ToString]) -> KeyPath {
    keys.iter().map(|key| key.to_string()).collect()
}

#[derive(Default)]
pub(super) struct Sources {
    /// Earlier files override later ones.
    files: Vec<File>,
    /// Each `--set` by its path as typed, with where it landed. Values may be secret.
    flags: Vec<(String, KeyPath)>,
}

struct File {
    label: String,
    text: String,
    /// Where its top sits in the merged document.
    prefix: KeyPath,
    /// The user did not write it, so an error does not point at its lines.
    is_built_in: bool,
}

/// `unknown WHAT "NAME"; did you mean …?`
pub(crate) fn unknown<S: AsRef<str>>(what: &str, name: &str, valid: &[S]) -> String {
    let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
    let likeness = |candidate: &&&str| (strsim::jaro_winkler(name, candidate) * 1000.0) as u32;
    match valid.iter().max_by_key(likeness) {
        Some(nearest) if likeness(&nearest) >= 700 => format!(
            "unknown {what} `{name}`; did you mean `{nearest}`? The choices are: {}",
            valid.join(", ")
        ),
        Some(_) => format!("unknown {what} `{name}`. The choices are: {}", valid.join(", ")),
        None => format!("unknown {what} `{name}`"),
    }
}

impl Sources {
    pub fn add_file(&mut self, label: &str, text: &str, prefix: KeyPath) -> Result<toml::Table> {
        let file = File {
            label: label.to_owned(),
            text: text.trim_start_matches('\u{feff}').to_owned(),
            prefix,
            is_built_in: false,
        };
        let table = file.text.parse().map_err(|error: toml::de::Error| {
            file.error(
                error.span().unwrap_or_default(),
                &format!("this is not valid TOML: {}", error.message()),
            )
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

    pub fn add_flag(&mut self, typed: &str, landed: KeyPath) {
        self.flags.push((typed.to_owned(), landed));
    }

    pub fn deserialize<T: DeserializeOwned>(&self, table: toml::Table) -> Result<T> {
        serde_path_to_error::deserialize(toml::Value::Table(table)).map_err(|error| {
            let key = |segment: &serde_path_to_error::Segment| {
                segment.to_string().trim_matches(['[', ']']).to_owned()
            };
            self.error(
                &error.path().iter().map(key).collect::<KeyPath>(),
                &reword(error.inner().message()),
            )
        })
    }

    /// Points at whatever gave `path` its value, or else at the nearest thing around it.
    pub fn error(&self, path: &[String], message: &str) -> Error {
        let flag = |test: &dyn Fn(&KeyPath) -> bool| {
            let (typed, _) = self.flags.iter().rfind(|(_, landed)| test(landed))?;
            Some(anyhow!("--set {typed}: {message}"))
        };
        let file = |found: &[String]| {
            let (file, span) =
                self.files.iter().find_map(|file| Some((file, file.span(found)?)))?;
            Some(match file.is_built_in {
                true => self.error_in_built_in(file, found, message),
                false => file.error(span, message),
            })
        };
        flag(&|landed| path.starts_with(landed))
            .or_else(|| file(path))
            .or_else(|| flag(&|landed| !path.is_empty() && landed.starts_with(path)))
            .or_else(|| (1..path.len()).rev().find_map(|length| file(&path[..length])))
            .unwrap_or_else(|| {
                anyhow!("{}: {message}", self.files.first().map_or("", |file| &file.label))
            })
    }

    /// Points at what the user wrote to choose the built-in text, and names the key within it.
    fn error_in_built_in(&self, built_in: &File, key: &[String], message: &str) -> Error {
        let message = format!(
            "{message}\n`{}` comes from {}; override it in the scenario or with --set",
            key.join("."),
            built_in.label
        );
        let use_key = [&built_in.prefix[..], &["use".to_owned()]].concat();
        if let Some((typed, _)) = self.flags.iter().rfind(|(_, landed)| *landed == use_key) {
            return anyhow!("--set {typed}: {message}");
        }
        let scenario = self.files.first().unwrap_or(built_in);
        match scenario.span(&use_key).filter(|_| !scenario.is_built_in) {
            Some(span) => scenario.error(span, &message),
            None => anyhow!("{}: {message}", scenario.label),
        }
    }
}

/// An error at some bytes of a file that is not part of the merged document.
pub(super) fn error_in(label: &str, text: &str, span: Range<usize>, message: &str) -> Error {
    File {
        label: label.to_owned(),
        text: text.to_owned(),
        prefix: KeyPath::new(),
        is_built_in: false,
    }
    .error(span, message)
}

pub(super) fn explain(problem: Problem) -> String {
    match problem {
        Problem::Invalid(why) => reword(&why),
        Problem::Unknown(noun, name, valid) => unknown(noun, &name, &valid),
    }
}

/// serde's messages in this product's words.
fn reword(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match (message.split('`').next(), quoted.split_first()) {
        (Some("unknown field "), Some((name, valid))) => unknown("key", name, valid),
        (Some("unknown variant "), Some((name, valid))) => unknown("value", name, valid),
        (Some("missing field "), Some((name, _))) => format!("the key `{name}` is missing; add it"),
        _ => message
            .replace("expected a duration", "expected a duration with its unit, such as \"30s\"")
            .replace("a nonzero usize", "a whole number above zero")
            .replace("a nonzero u16", "a whole number from 1 to 65535")
            .replace("a nonzero u32", "a whole number above zero")
            .replace("a nonzero u64", "a whole number above zero")
            .replace("expected u8", "expected a whole number, such as 25")
            .replace("expected u16", "expected a whole number, such as 404")
            .replace("expected struct Shape", "expected a reply such as { status = 404 }")
            .replace("expected a map", "expected a table, such as { name = value }")
            .replace("expected a sequence", "expected a list, such as [\"a\", \"b\"]")
            .replace(
                "map, expected a string",
                "a table, expected text. A key with a dot in it needs quotes",
            ),
    }
}

impl File {
    fn span(&self, path: &[String]) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(&self.text).ok()?.into_inner());
        let (mut value, mut span) = (&root, None);
        for key in path.strip_prefix(&self.prefix[..])? {
            (span, value) = match value {
                DeValue::Array(items) => items
                    .get(key.parse::<usize>().ok()?)
                    .map(|item| (Some(item.span()), item.get_ref()))?,
                // A lone [system] counts as a list of one.
                DeValue::Table(_) if key == "0" => continue,
                DeValue::Table(table) => table
                    .iter()
                    .find(|(name, _)| name.get_ref() == key)
                    .map(|(name, item)| (Some(name.span()), item.get_ref()))?,
                _ => return None,
            };
        }
        span
    }

    fn error(&self, span: Range<usize>, message: &str) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let has_hard_space =
            self.text.lines().nth(line - 1).is_some_and(|line| line.contains('\u{a0}'));
        let message = &format!(
            "{message}{}",
            if has_hard_space { ". This line has a no-break space; retype it" } else { "" }
        );
        let mut marked = self
            .text
            .lines()
            .skip(line - 1)
            .take(self.text.get(span.clone()).unwrap_or_default().lines().count().max(1));
        let table_header =
            self.text.lines().take(line).filter(|line| line.trim_start().starts_with('[')).last();
        if marked.any(may_show_a_secret) || table_header.is_some_and(names_a_secret) {
            return anyhow!("{}, line {line}: {message}", self.label);
        }
        let snippet = Snippet::source(&self.text).annotation(AnnotationKind::Primary.span(span));
        let drawn = Renderer::plain().render(&[Level::ERROR.primary_title("").element(snippet)]);
        anyhow!(
            "{}, line {line}: {message}\n{}",
            self.label,
            drawn.split_once('\n').map_or("", |(_, rest)| rest)
        )
    }
}

fn names_a_secret(keys: &str) -> bool {
    keys.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(is_secret_key)
}

fn may_show_a_secret(line: &str) -> bool {
    line.rsplit('=').skip(1).any(names_a_secret) || !embedded_secrets(line).is_empty()
}
