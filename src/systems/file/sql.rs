//! The keys under `[client.sql]`: the statements of a store that speaks SQL.

use serde::Deserialize;

use super::error::Text;
use crate::workload::Ability;

/// Each value may hold several statements, of which the last gives the result.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SqlSection {
    /// Gives the key's value, or no row.
    pub read: Text,
    pub write: Text,
    /// Changes one row if the key has the value `old`, and otherwise none.
    pub cas: Option<Text>,
    pub delete: Option<Text>,
    /// Gives a row for each key that begins with `prefix`.
    pub list: Option<Text>,
    /// Starts a transaction.
    pub begin: Option<Text>,
    pub append: Option<Text>,
    /// Gives the list's elements with commas between them, or no row.
    pub read_list: Option<Text>,
}

impl SqlSection {
    /// Each statement that is given, with the variables that it has beside those of the node.
    pub fn templates(&self) -> impl Iterator<Item = (&Text, &'static [&'static str])> {
        let all: [(Option<&Text>, &'static [&'static str]); 8] = [
            (Some(&self.read), &["store", "mode", "key"]),
            (Some(&self.write), &["store", "mode", "key", "value"]),
            (self.cas.as_ref(), &["store", "mode", "key", "value", "old"]),
            (self.delete.as_ref(), &["store", "mode", "key"]),
            (self.list.as_ref(), &["store", "mode", "prefix", "own"]),
            (self.begin.as_ref(), &["store", "mode", "isolation", "level"]),
            (self.append.as_ref(), &["store", "mode", "key", "value"]),
            (self.read_list.as_ref(), &["store", "mode", "key"]),
        ];
        all.into_iter().filter_map(|(text, variables)| Some((text?, variables)))
    }

    pub fn abilities(&self) -> Vec<Ability> {
        let needs = [
            (Ability::Cas, &self.cas),
            (Ability::Delete, &self.delete),
            (Ability::Txn, &self.begin),
            (Ability::List, &self.list),
            (Ability::Append, &self.append),
            (Ability::Transfer, &self.begin),
        ];
        needs.into_iter().filter(|(_, text)| text.is_some()).map(|(ability, _)| ability).collect()
    }
}
