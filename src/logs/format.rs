//! How to read one system's logs, from the keys of its file.
//!
//! A system's schema embeds these keys by accepting them unread (`log`, `log_rules`, `log_marks`,
//! `log_time`, `remedy` and `known_bug`) and giving the same text to [`LogFormat::parse`]. Serde's
//! `flatten` would lose the places of errors.

use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::{DIALECTS, Dialect, Meaning, Pattern};
use crate::config_error::Problem;

/// The keys of a system's file that concern its logs.
#[derive(Deserialize)]
struct LogKeys {
    log_rules: Option<String>,
    #[serde(default)]
    log_marks: Vec<String>,
    #[serde(default)]
    log: Vec<RuleKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleKeys {
    pattern: Spanned<String>,
    means: Meaning,
}

pub(crate) struct LogFormat {
    pub dialect: Option<&'static Dialect>,
    pub patterns: Vec<Pattern>,
}

impl LogFormat {
    /// Reads the whole text of a system's file. `label` is what errors call that file.
    pub fn parse(label: &str, source: &str) -> Result<LogFormat, (Range<usize>, Problem)> {
        let keys: LogKeys = toml::from_str(source).map_err(|error| {
            (error.span().unwrap_or_default(), Problem::Invalid(error.message().to_owned()))
        })?;
        let compile = |rule: &RuleKeys| {
            let invalid = |why: &str| (rule.pattern.span(), Problem::Invalid(why.to_owned()));
            if rule.pattern.get_ref().is_empty() {
                return Err(invalid("an empty pattern fits every line; give one"));
            }
            let regex = regex::Regex::new(rule.pattern.get_ref()).map_err(|error| {
                let error = error.to_string();
                let why = error.rsplit("error: ").next().unwrap_or_default();
                invalid(&format!("this is not a regular expression: {why}"))
            })?;
            if regex.capture_names().flatten().any(|name| name != "term") {
                return Err(invalid("the only group with a meaning is (?<term>…)"));
            }
            let line = 1 + source[..rule.pattern.span().start].matches('\n').count();
            Ok(Pattern { regex, means: rule.means, place: format!("{label}, line {line}") })
        };
        let is_named = |dialect: &&Dialect| {
            keys.log_rules.as_deref() == Some(dialect.rules.name) && dialect.marks == keys.log_marks
        };
        Ok(LogFormat {
            dialect: DIALECTS.into_iter().find(is_named),
            patterns: keys.log.iter().map(compile).collect::<Result<_, _>>()?,
        })
    }
}
