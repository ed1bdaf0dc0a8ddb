//! The keys of a client that a system's file supplies.

use crate::workload::{Client, Listing, Op, Reply};

/// Puts a run's prefix before each key. The names hold only letters, digits and hyphens, which
/// fit into any path, query, JSON or SQL without escaping.
#[derive(Clone)]
pub(super) struct KeySpace {
    prefix: String,
}

impl KeySpace {
    /// The keys of the run with this prefix.
    pub fn of_run(prefix: &str) -> KeySpace {
        KeySpace::beginning_with(&format!("{prefix}-"))
    }

    /// The keys of every run whose prefix begins with `start`.
    pub fn beginning_with(start: &str) -> KeySpace {
        KeySpace { prefix: start.replace('/', "-") }
    }

    /// The name that the store knows a key by.
    pub fn stored_name(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// What follows `prefix` in a stored name. The store may have put a path before the name.
    pub fn key_under(&self, prefix: &str, stored_name: &str) -> Option<String> {
        let (_, key) = stored_name.split_once(&self.stored_name(prefix))?;
        Some(key.to_owned())
    }
}

/// Deletes every key that the client lists.
pub(super) async fn delete_all(client: &dyn Client) -> Reply<()> {
    let listing: Listing = client.call(Op::List { prefix: "", own_copy: false }).await?;
    for key in listing.entries.keys() {
        client.invoke(Op::Delete { key }).await?;
    }
    Ok(())
}
