//! The processes of a client program for one node.
//!
//! Each process has one request at a time, so there are as many as there are clients. One that
//! hangs, ends or prints something other than a reply is killed, and a later request starts
//! another.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::process::ClientProcess;
use super::reply::error_text;
use crate::history::client_errors::{CANNOT_START_CLIENT, CLIENT_HUNG, CLIENT_RESTARTED};
use crate::systems::cluster::ServerNode;
use crate::systems::config::merged;
use crate::systems::drivers::driver::ClientSetup;
use crate::workload::{OpError, Reply};

/// How long a program has to start and answer `init`. A dozen interpreters that start at once on a
/// busy machine take far longer than a request may.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct ProcessPool {
    node: ServerNode,
    /// The first request to each process.
    init: Value,
    idle: Mutex<Vec<ClientProcess>>,
}

impl ProcessPool {
    pub fn new(setup: &ClientSetup) -> ProcessPool {
        let node = setup.node;
        let init = json!({
            "f": "init",
            "node": node.placement().name,
            "host": node.api.address.ip(),
            "port": node.api.address.port(),
            "proxy": node.api.tunnel,
            "timeout": node.api.timeout.as_secs_f64(),
            "config": merged(setup.file.keys.config.clone(), &node.cluster.config),
            "secrets": node.cluster.secrets.get().cloned().unwrap_or_default(),
            "token": node.api.token,
            "store": setup.store,
            "mode": setup.mode,
        });
        ProcessPool { node: node.clone(), init, idle: Mutex::default() }
    }

    /// Starts a process if none is idle.
    pub async fn get_ready(&self) -> Reply<()> {
        let process = self.take_process().await?;
        self.idle.lock().push(process);
        Ok(())
    }

    /// Sends a request, and returns the reply if its type is `ok`.
    pub async fn perform(&self, request: Value) -> Reply<Value> {
        let mut process = self.take_process().await?;
        let reply = match timeout(self.node.api.timeout, process.exchange(request)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(what)) => return Err(self.log_restart(format!("{CLIENT_RESTARTED}{what}"))),
            Err(_) => return Err(self.log_restart(CLIENT_HUNG.to_owned())),
        };
        self.idle.lock().push(process);
        if reply["type"] == "ok" {
            Ok(reply)
        } else if reply["type"] == "fail" {
            Err(OpError::Refused(error_text(&reply)))
        } else {
            Err(OpError::Unknown(error_text(&reply)))
        }
    }

    fn log_restart(&self, error: String) -> OpError {
        (self.node.log)(&format!("keelhaul: {error}, and is started again"));
        OpError::Unknown(error)
    }

    /// An idle process, or else a new one that has answered `init`.
    async fn take_process(&self) -> Reply<ClientProcess> {
        if let Some(process) = self.idle.lock().pop() {
            return Ok(process);
        }
        self.start_process().await.map_err(|why| {
            let error = format!("{CANNOT_START_CLIENT}{why}");
            (self.node.log)(&format!("keelhaul: {error}"));
            // No process has been sent the operation, so nothing can have been applied.
            OpError::Refused(error)
        })
    }

    async fn start_process(&self) -> Result<ClientProcess, String> {
        let mut process = ClientProcess::start(&self.node).map_err(|error| error.to_string())?;
        let limit = START_TIMEOUT.max(self.node.api.timeout);
        match timeout(limit, process.exchange(self.init.clone())).await {
            Ok(Ok(reply)) if reply["type"] == "ok" => Ok(process),
            Ok(Ok(reply)) => Err(error_text(&reply)),
            Ok(Err(what)) => Err(format!("it {what}")),
            Err(_) => Err("it gave no reply in time to `init`".to_owned()),
        }
    }
}
