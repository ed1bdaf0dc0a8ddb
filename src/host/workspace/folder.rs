//! The run's folder itself, and running scripts in it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;

use crate::host::remote::Remote;
use crate::host::script::quote;
use crate::host::transport::{Output, SCRIPT_DEADLINE};

/// The definitions that precede every script. They all use `$run`, the run's folder.
const SHELL_FUNCTIONS: &str = concat!(
    include_str!("process.sh"),
    include_str!("lock.sh"),
    include_str!("changes.sh"),
    include_str!("disk.sh"),
    include_str!("disk_image.sh"),
    include_str!("cpu_limit.sh"),
    include_str!("stalls.sh"),
    include_str!("clock.sh"),
);

#[derive(Clone)]
pub(crate) struct Workspace {
    pub remote: Remote,
    shell_functions: &'static str,
    /// How many changes have been given a name.
    pub(super) change_count: Arc<AtomicUsize>,
    /// Tells this run's hold on the host from another run's.
    pub(super) lock_token: u64,
}

impl Workspace {
    pub fn new(remote: Remote) -> Workspace {
        Workspace {
            remote,
            shell_functions: SHELL_FUNCTIONS,
            change_count: Arc::default(),
            lock_token: fastrand::u64(..),
        }
    }

    #[cfg(test)]
    pub(in crate::host) fn without_shell_functions(remote: Remote) -> Workspace {
        Workspace { shell_functions: "", ..Workspace::new(remote) }
    }

    /// The host's name.
    pub fn name(&self) -> &str {
        self.remote.name()
    }

    /// The path of an entry in the run's folder. Each process has a folder there, by its name.
    pub fn folder(&self, name: &str) -> String {
        format!("{}/run/{name}", self.remote.host.dir)
    }

    /// Runs a script that may use `$run` and the shell functions, and returns what it printed.
    /// It fails without running if this run no longer holds the host's lock.
    pub async fn run(&self, body: &str) -> Result<String> {
        self.run_unguarded(&self.guarded_by_lock(body)).await
    }

    /// Like [`Workspace::run`], for a script whose failure is an answer and not an error.
    pub async fn attempt(&self, body: &str) -> Result<Output> {
        self.attempt_unguarded(&self.guarded_by_lock(body)).await
    }

    /// Like [`Workspace::run`], whoever holds the lock.
    pub(super) async fn run_unguarded(&self, body: &str) -> Result<String> {
        self.remote.run(&self.standalone(body)).await
    }

    /// Like [`Workspace::attempt`], whoever holds the lock.
    pub(super) async fn attempt_unguarded(&self, body: &str) -> Result<Output> {
        self.remote.execute(&self.standalone(body), SCRIPT_DEADLINE).await
    }

    /// `body`, preceded by the definitions of `$run` and the shell functions.
    pub(super) fn standalone(&self, body: &str) -> String {
        let run = quote(&format!("{}/run", self.remote.host.dir));
        format!("run={run}\n{}\n{body}", self.shell_functions)
    }

    fn guarded_by_lock(&self, body: &str) -> String {
        let give_up = "echo 'this run no longer holds the host'; exit 126";
        format!("owned_by {} || {{ {give_up}; }}\n{body}", self.lock_token)
    }
}
