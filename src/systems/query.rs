//! Probing a node in the protocol of its driver, for `query` in `[ready]` and `[role]`.

use async_trait::async_trait;

use crate::workload::Reply;

/// Keeps a connection to one node from one probe to the next.
#[async_trait]
pub(crate) trait Querier: Send + Sync {
    /// Sends `text`, and gives the reply as the JSON that the file's pointers lead into.
    async fn query(&self, text: &str) -> Reply<String>;
}
