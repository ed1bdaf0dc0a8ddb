//! What a run has set up so far, and so must take down.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::running_system::RunningSystem;
use super::watched_process::WatchedProcess;
use crate::bundle::Manifest;
use crate::host::Workspace;
use crate::ids::{PerNode, PerSystem};

pub(super) struct Resources {
    /// Grows as the run learns about its hosts, programs and systems.
    pub manifest: Manifest,
    /// The hosts whose locks this run holds. A run goes on only if these are all its hosts.
    pub claimed: PerNode<Workspace>,
    pub processes: Vec<Arc<WatchedProcess>>,
    /// Empty until every system is healthy. From then on the stores may hold this run's keys.
    pub systems: PerSystem<RunningSystem>,
    /// The tasks that run in the background until tear-down.
    pub watchers: JoinSet<()>,
    pub stop_watching: CancellationToken,
}

impl Resources {
    pub fn new(manifest: Manifest) -> Resources {
        Resources {
            manifest,
            claimed: PerNode::new(),
            processes: Vec::new(),
            systems: PerSystem::new(),
            watchers: JoinSet::new(),
            stop_watching: CancellationToken::new(),
        }
    }

    /// Starts a background task. The task is given a token, and must end once that is cancelled.
    pub fn watch<Task>(&mut self, task: impl FnOnce(CancellationToken) -> Task)
    where
        Task: Future<Output = ()> + Send + 'static,
    {
        self.watchers.spawn(task(self.stop_watching.clone()));
    }
}
