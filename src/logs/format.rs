//! How to read one system's logs, and what to advise from them, as its file says.

use std::sync::Arc;

use super::advice::Advice;
use super::keys::{self, KeyError, LogKeys, Meaning, Text, Weight};
use super::lines::plain_text;
use super::record::Record;
use super::rule::Rule;
use super::shared_table::{SHARED_TABLES, SharedTable};
use super::stamp::TimeFormat;
use crate::leadership::Fact;

pub(crate) struct LogFormat {
    /// The name of the system.
    pub system: String,
    /// The file and line of its first own rule that means `won`.
    pub win_rule_place: Option<String>,
    /// The names by which a kernel or systemd may know its server.
    pub(super) programs: Vec<String>,
    pub(super) own_rules: Vec<Rule>,
    pub(super) shared_table: Option<&'static SharedTable>,
    /// Where systems share a table, one of these in a line tells that the line is this system's.
    pub(super) marks: Vec<String>,
    pub(super) time_format: Option<TimeFormat>,
    pub(super) advice: Advice,
}

impl LogFormat {
    /// Reads the log keys from the whole text of a system's file. `label` is that file's name.
    pub fn parse(label: &str, source: &str) -> Result<LogFormat, KeyError> {
        let keys: LogKeys = keys::from_toml(source)?;
        let own_rules: Vec<Rule> = keys.log.iter().map(Rule::compile).collect::<Result<_, _>>()?;
        let win_rule_place = own_rules.iter().find(|rule| rule.means == Meaning::Won).map(|rule| {
            let line = 1 + source[..rule.span.start].matches('\n').count();
            format!("{label}, line {line}")
        });
        let uploads = keys.upload.values().filter_map(|path| path.rsplit('/').next());
        Ok(LogFormat {
            programs: uploads.chain([keys.name.as_str()]).map(String::from).collect(),
            win_rule_place,
            own_rules,
            shared_table: keys.log_rules.as_ref().map(shared_table).transpose()?,
            time_format: keys.log_time.as_ref().map(time_format).transpose()?,
            advice: Advice::from_keys(&keys)?,
            marks: keys.log_marks,
            system: keys.name,
        })
    }

    /// Whether some rule recognises the line with which a node wins. Every shared table has one.
    pub fn knows_wins(&self) -> bool {
        self.shared_table.is_some() || self.win_rule_place.is_some()
    }

    /// Whether the log of every server that starts gives an observation. A shared table reads the
    /// role that a server starts in, but a file's own rules need not.
    pub fn sees_every_start(&self) -> bool {
        self.shared_table.is_some()
    }

    /// The signals that some rule can give.
    pub(super) fn signal_names(&self) -> impl Iterator<Item = Arc<str>> {
        let shared = self.shared_table.into_iter().flat_map(|table| &table.contents().rules);
        self.own_rules.iter().chain(shared).filter_map(|rule| rule.signal.clone())
    }

    /// Whether some rule recognises a node's line about its campaign. Every shared table does.
    pub fn knows_campaigns(&self) -> bool {
        let is_campaign = |rule: &Rule| rule.means == Meaning::Campaigned;
        self.shared_table.is_some() || self.own_rules.iter().any(is_campaign)
    }

    /// What one line of a running server says, unless it only echoes an earlier line. A reader is
    /// quicker for a whole log, but is slow to set up and needs each line's time.
    pub fn facts_in(&self, line: &str) -> Vec<Fact> {
        let text = plain_text(line.as_bytes());
        let message = Record::parse(&text).message;
        let lower_case = message.to_ascii_lowercase();
        let read = |rule: &Rule| {
            let by_phrase = rule.phrases.iter().find_map(|phrase| {
                let start = lower_case.find(&phrase.to_ascii_lowercase())?;
                rule.read_message(&message, start..start + phrase.len())
            });
            let reading = by_phrase.or_else(|| rule.read_line(text.trim()))?;
            reading.fact.filter(|_| reading.weight == Weight::Primary)
        };
        let shared_rules = self.shared_table.iter().flat_map(|table| &table.contents().rules);
        shared_rules.chain(&self.own_rules).filter_map(read).collect()
    }

    pub(super) fn shares_table(&self, other: &LogFormat) -> bool {
        other.shared_table.is_some_and(|table| self.uses(table))
    }

    pub(super) fn uses(&self, table: &SharedTable) -> bool {
        self.shared_table.is_some_and(|own| own.name == table.name)
    }
}

fn shared_table(name: &Text) -> Result<&'static SharedTable, KeyError> {
    SHARED_TABLES.iter().find(|table| table.name == name.get_ref()).ok_or_else(|| {
        let known = SHARED_TABLES.iter().map(|table| table.name);
        keys::unknown(name.span(), "table of log rules", name.get_ref(), known)
    })
}

fn time_format(format: &Text) -> Result<TimeFormat, KeyError> {
    let why = "give a format with the month, the day and the time to the second, such as \
               \"%d %b %Y %H:%M:%S%.f\"";
    TimeFormat::new(format.get_ref()).ok_or_else(|| keys::invalid(format, why))
}
