//! The keys under `[client.redis]`: the commands of a store that speaks Redis's protocol.

use serde::Deserialize;

use super::error::Text;
use crate::workload::Ability;

/// Each value is one command, whose words are separated and quoted as in a shell.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RedisSection {
    /// Gives the key's value, or nil.
    pub read: Text,
    pub write: Text,
    /// Gives nil or 0 unless the key had the value `old`.
    pub cas: Option<Text>,
    pub delete: Option<Text>,
    /// Gives the names of the keys that begin with `prefix`.
    pub list: Option<Text>,
    /// Whether the store carries out the commands between MULTI and EXEC as one transaction.
    #[serde(default)]
    pub transactions: bool,
    pub append: Option<Text>,
    /// Gives the list's elements.
    pub read_list: Option<Text>,
    /// Moves `amount` from one key to another. Gives nil or 0 if it moved nothing.
    pub transfer: Option<Text>,
}

impl RedisSection {
    /// Each command that is given, with the variables that it has beside those of the node.
    pub fn templates(&self) -> impl Iterator<Item = (&Text, &'static [&'static str])> {
        let all: [(Option<&Text>, &'static [&'static str]); 8] = [
            (Some(&self.read), &["store", "mode", "key"]),
            (Some(&self.write), &["store", "mode", "key", "value"]),
            (self.cas.as_ref(), &["store", "mode", "key", "value", "old"]),
            (self.delete.as_ref(), &["store", "mode", "key"]),
            (self.list.as_ref(), &["store", "mode", "prefix"]),
            (self.append.as_ref(), &["store", "mode", "key", "value"]),
            (self.read_list.as_ref(), &["store", "mode", "key"]),
            (self.transfer.as_ref(), &["store", "mode", "payer", "payee", "amount"]),
        ];
        all.into_iter().filter_map(|(text, variables)| Some((text?, variables)))
    }

    pub fn abilities(&self) -> Vec<Ability> {
        let is_given = [
            (Ability::Cas, self.cas.is_some()),
            (Ability::Delete, self.delete.is_some()),
            (Ability::Txn, self.transactions),
            (Ability::List, self.list.is_some()),
            (Ability::Append, self.append.is_some()),
            (Ability::Transfer, self.transfer.is_some()),
        ];
        is_given.into_iter().filter(|&(_, is_given)| is_given).map(|(ability, _)| ability).collect()
    }
}
