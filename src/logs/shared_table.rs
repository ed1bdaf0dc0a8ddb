//! The built-in tables of rules, which a system's file names in `log_rules`.

use std::sync::OnceLock;

use serde::Deserialize;
use toml::Spanned;

use super::keys::{self, KeyError, RuleKeys};
use super::rule::Rule;

pub(super) static SHARED_TABLES: [SharedTable; 2] = [
    SharedTable::new("etcd-raft", include_str!("tables/etcd-raft.toml")),
    SharedTable::new("hashicorp-raft", include_str!("tables/hashicorp-raft.toml")),
];

/// The lines of a kernel and of systemd, which apply to every system.
pub(super) static HOST_TABLE: SharedTable =
    SharedTable::new("host", include_str!("tables/host.toml"));

/// The lines of one Raft library, and those that its products put around them.
pub(super) struct SharedTable {
    pub name: &'static str,
    source: &'static str,
    /// Compiled on first use, since most commands read no log.
    contents: OnceLock<TableContents>,
}

pub(super) struct TableContents {
    /// One of these shows that a line is the library's, even where no product's mark is on it.
    pub marks: Vec<String>,
    pub rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableKeys {
    #[serde(default)]
    log_marks: Vec<String>,
    log: Vec<Spanned<RuleKeys>>,
}

impl SharedTable {
    const fn new(name: &'static str, source: &'static str) -> SharedTable {
        SharedTable { name, source, contents: OnceLock::new() }
    }

    pub fn contents(&self) -> &TableContents {
        self.contents.get_or_init(|| compile(self.source).expect("the tests compile every table"))
    }
}

fn compile(source: &str) -> Result<TableContents, KeyError> {
    let keys: TableKeys = keys::from_toml(source)?;
    let rules = keys.log.iter().map(Rule::compile).collect::<Result<_, _>>()?;
    Ok(TableContents { marks: keys.log_marks, rules })
}
