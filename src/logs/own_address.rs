//! Whether a server that starts has the address which its stored configuration gives it.

use std::net::SocketAddr;

use rustc_hash::FxHashMap;

use super::reading::{NameKind, Reading};
use crate::leadership::Fact;

/// For each log by its index, the members' addresses as the line of its latest start listed them.
#[derive(Default)]
pub(super) struct ListedAddresses(FxHashMap<usize, Vec<SocketAddr>>);

impl ListedAddresses {
    /// Takes every reading of a log in order. Returns true for the first one after a start in which
    /// the server gives its own address, if the list lacks that address.
    pub fn is_unlisted(&mut self, log: usize, reading: &Reading) -> bool {
        if reading.fact == Some(Fact::Started) {
            // A list with DNS names cannot be compared, and so counts as empty.
            let listed =
                reading.members.iter().map(|member| member.get(NameKind::Address)?.parse().ok());
            self.0.insert(log, listed.collect::<Option<_>>().unwrap_or_default());
            return false;
        }
        let Some(own) = reading.own.get(NameKind::Address) else { return false };
        let Some(listed) = self.0.remove(&log) else { return false };
        own.parse::<SocketAddr>().is_ok_and(|own| {
            !own.ip().is_unspecified() && !listed.is_empty() && !listed.contains(&own)
        })
    }
}
