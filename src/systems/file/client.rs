//! The keys under `[client]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::error::Text;
use super::exchange::{Exchange, Replies};
use super::redis::RedisSection;
use super::sql::SqlSection;
use crate::workload::Ability;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClientSection {
    pub program: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    pub files: Vec<Text>,
    pub abilities: Option<Spanned<Vec<Ability>>>,
    #[serde(default)]
    pub leader_only: bool,
    pub stale_reads: Option<String>,
    /// What the makers say, if acknowledged writes may be lost.
    pub lost_writes: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    /// The replies which prove that nothing was applied.
    #[serde(default)]
    pub failed: Replies,
    pub read: Option<Spanned<Exchange>>,
    pub write: Option<Spanned<Exchange>>,
    pub cas: Option<Spanned<Exchange>>,
    pub delete: Option<Spanned<Exchange>>,
    pub list: Option<Spanned<Exchange>>,
    // The rest are for the drivers of wire protocols.
    pub user: Option<Text>,
    pub password: Option<Text>,
    pub database: Option<Text>,
    /// What is sent once to a new cluster, such as the statements that create its tables.
    #[serde(default)]
    pub create: Vec<Text>,
    /// What each new connection sends before anything else.
    #[serde(default)]
    pub on_connect: Vec<Text>,
    /// The beginnings of the errors which prove that nothing was applied.
    #[serde(default)]
    pub failed_errors: Vec<Text>,
    /// The beginnings of the errors with which the server refuses a CAS that does not match.
    #[serde(default)]
    pub mismatch_errors: Vec<Text>,
    pub sql: Option<Spanned<SqlSection>>,
    pub redis: Option<Spanned<RedisSection>>,
}

/// One of the tables from `[client.read]` to `[client.list]`, with the rules for writing it.
pub(crate) struct DeclaredOperation<'a> {
    pub name: &'static str,
    pub exchange: Option<&'a Spanned<Exchange>>,
    /// What declaring the operation lets the store do. None for those that every store needs.
    pub ability: Option<Ability>,
    /// The variables that its templates have, beside those of the node.
    pub variables: &'static [&'static str],
    /// The keys that it may have, beside those of a request. It must have the first.
    pub keys: &'static [&'static str],
}

impl ClientSection {
    /// Stands in for the section in a file that has none.
    pub(super) fn absent() -> Spanned<ClientSection> {
        Spanned::new(0..0, ClientSection::default())
    }

    pub fn operations(&self) -> [DeclaredOperation<'_>; 5] {
        [
            DeclaredOperation {
                name: "read",
                exchange: self.read.as_ref(),
                ability: None,
                variables: &["store", "mode", "key"],
                keys: &["absent", "value", "version"],
            },
            DeclaredOperation {
                name: "write",
                exchange: self.write.as_ref(),
                ability: None,
                variables: &["store", "mode", "key", "value"],
                keys: &[],
            },
            DeclaredOperation {
                name: "cas",
                exchange: self.cas.as_ref(),
                ability: Some(Ability::Cas),
                variables: &["store", "mode", "key", "value", "old", "version"],
                keys: &["mismatch"],
            },
            DeclaredOperation {
                name: "delete",
                exchange: self.delete.as_ref(),
                ability: Some(Ability::Delete),
                variables: &["store", "mode", "key"],
                keys: &[],
            },
            DeclaredOperation {
                name: "list",
                exchange: self.list.as_ref(),
                ability: Some(Ability::List),
                variables: &["store", "mode", "prefix", "own"],
                keys: &["keys", "absent", "key", "index"],
            },
        ]
    }

    /// The templates with which a wire driver connects, and prepares a new cluster.
    pub fn connection_templates(&self) -> impl Iterator<Item = &Text> {
        let login = [&self.user, &self.password, &self.database].into_iter().flatten();
        login.chain(&self.on_connect).chain(&self.create)
    }

    /// The first operation that is declared as a request.
    pub fn first_declared(&self) -> Option<&Spanned<Exchange>> {
        self.operations().into_iter().find_map(|operation| operation.exchange)
    }
}
