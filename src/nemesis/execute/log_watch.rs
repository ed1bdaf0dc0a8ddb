//! Watching the servers' logs for a line that triggers a step.
//!
//! Logs serve better than probes here. A probe misses a lead that lasts a few milliseconds, and
//! etcd's reports no current term. The run's own copy of the logs is too far behind, so the watch
//! reads from the hosts, which answer as soon as a log grows.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::cluster::{RETRY_AFTER, TestedCluster};
use crate::ids::{NodeId, SystemId};
use crate::leadership::Fact;
use crate::nemesis::trigger::{ElectionEvent, Trigger};

/// Keeps the watch of a busy log from taking the CPU that the server needs.
const REST_BETWEEN_READS: Duration = Duration::from_millis(5);

/// Sees the lines that are logged from its start on. It ends when it is dropped.
pub(super) struct LogWatch {
    readers: JoinSet<NodeId>,
}

impl LogWatch {
    pub async fn start(
        cluster: &Arc<TestedCluster>,
        trigger: &Trigger,
        system: SystemId,
        nodes: &[NodeId],
    ) -> Result<LogWatch> {
        // The rules are compiled at their first use, which must not be when the event comes.
        cluster.controller.facts_in(system, "");
        let processes = &cluster.environment.systems[system].processes;
        let logs = nodes.iter().flat_map(|&node| processes.iter().map(move |name| (node, name)));
        let open = async |(node, process): (NodeId, &String)| {
            anyhow::Ok(LogReader {
                cluster: cluster.clone(),
                trigger: trigger.clone(),
                system,
                node,
                process: process.clone(),
                offset: cluster.members[node].workspace.log_length(process).await?,
            })
        };
        let opened = try_join_all(logs.map(open)).await?;
        Ok(LogWatch { readers: opened.into_iter().map(LogReader::await_line).collect() })
    }

    /// The node that first logs such a line.
    pub async fn triggering_node(mut self) -> Result<NodeId> {
        match self.readers.join_next().await {
            Some(node) => Ok(node?),
            // No node fitted the trigger's `on`, so no line can come.
            None => std::future::pending().await,
        }
    }
}

/// Follows the log of one process on one node.
struct LogReader {
    cluster: Arc<TestedCluster>,
    trigger: Trigger,
    system: SystemId,
    node: NodeId,
    process: String,
    offset: u64,
}

impl LogReader {
    async fn await_line(mut self) -> NodeId {
        let workspace = &self.cluster.members[self.node].workspace;
        let mut unread = Vec::new();
        loop {
            // A fault may keep SSH from the host for a while.
            let Ok(bytes) = workspace.await_log(&self.process, self.offset).await else {
                sleep(RETRY_AFTER).await;
                continue;
            };
            self.offset += bytes.len() as u64;
            unread.extend(bytes);
            let whole = memchr::memrchr(b'\n', &unread).map_or(0, |newline| newline + 1);
            let text = String::from_utf8_lossy(&unread[..whole]);
            if text.lines().any(|line| self.is_triggered_by(line)) {
                return self.node;
            }
            unread.drain(..whole);
            sleep(REST_BETWEEN_READS).await;
        }
    }

    fn is_triggered_by(&self, line: &str) -> bool {
        let means = |fact| self.cluster.controller.facts_in(self.system, line).contains(&fact);
        match &self.trigger {
            Trigger::Election(ElectionEvent::Elected) => means(Fact::Won),
            Trigger::Election(ElectionEvent::TermRises) => means(Fact::Campaigned),
            Trigger::Log { pattern, .. } => pattern.is_match(line),
            Trigger::Confirmed(_) => false,
        }
    }
}
