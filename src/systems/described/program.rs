//! A client that is a program, speaking JSON Lines on its standard input and output.
//!
//! Each process has one request at a time, so there are as many as there are clients. One that
//! hangs, ends or talks nonsense is killed, and the next request starts another.

use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::Described;
use crate::history::client_errors::{CANNOT_START_CLIENT, CLIENT_HUNG, CLIENT_RESTARTED, MISMATCH};
use crate::history::excerpt;
use crate::systems::Node;
use crate::workload::{
    Access, CasOutcome, Client, Listing, Op, OpError, OpResult, Reply, Versioned, unsupported,
};

const LONGEST_LINE: u64 = 16 << 20;
/// How long a program has to start and answer `init`. A dozen interpreters that start at once on a
/// busy machine take far longer than a request may.
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Program {
    node: Node,
    prefix: String,
    init: Value,
    idle: Mutex<Vec<Process>>,
}

struct Process {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its whole group, since a script may be waiting for a command that hangs.
        if let Some(id) = self.child.id().and_then(|id| i32::try_from(id).ok()) {
            let _ = killpg(Pid::from_raw(id), Signal::SIGKILL);
        }
    }
}

impl Process {
    fn start(node: &Node) -> std::io::Result<Process> {
        let (words, folder) = &node.cluster.client;
        let (program, arguments) = words.split_first().ok_or(std::io::ErrorKind::NotFound)?;
        let mut command = Command::new(program);
        // In a group of its own, so that Ctrl-C leaves it to us.
        command.args(arguments).current_dir(folder).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(std::io::ErrorKind::BrokenPipe.into());
        };
        let (log, mut errors) = (node.log.clone(), BufReader::new(errors));
        tokio::spawn(async move {
            let mut line = Vec::new();
            while let Ok(1..) = (&mut errors).take(LONGEST_LINE).read_until(b'\n', &mut line).await
            {
                log(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end());
            }
        });
        Ok(Process { child, input, output: BufReader::new(output), requests: 0 })
    }

    async fn ask(&mut self, mut request: Value) -> Result<Value, String> {
        self.requests += 1;
        request["id"] = self.requests.into();
        let mut line = Vec::new();
        if self.input.write_all(format!("{request}\n").as_bytes()).await.is_ok() {
            let _ = (&mut self.output).take(LONGEST_LINE).read_until(b'\n', &mut line).await;
        }
        match serde_json::from_slice::<Value>(&line).unwrap_or_default() {
            _ if line.is_empty() => Err("ended".to_owned()),
            reply
                if reply["id"] == self.requests
                    && ["ok", "fail", "info"].iter().any(|kind| reply["type"] == *kind) =>
            {
                Ok(reply)
            }
            _ => Err(format!(
                "printed {:?}, which is not a reply with the request's `id` and a `type`",
                excerpt(String::from_utf8_lossy(&line).trim())
            )),
        }
    }
}

fn error(reply: &Value) -> String {
    reply["error"].as_str().unwrap_or("it gave no `error`").chars().take(200).collect()
}

fn nonsense(reply: &Value) -> OpError {
    OpError::Unknown(format!(
        "the client's reply {} has no fitting `value`",
        excerpt(&reply.to_string())
    ))
}

impl Program {
    pub fn new(system: &Described, node: &Node, prefix: String) -> Program {
        let init = json!({
            "f": "init", "node": node.placement().name, "host": node.placement().api, "port": system.about.api_port,
            "proxy": node.api.tunnel, "timeout": node.api.timeout.as_secs_f64(),
            "config": super::templates::config(&system.file, &node.cluster), "secrets": node.cluster.secrets.get(),
        });
        Program { node: node.clone(), prefix, init, idle: Mutex::default() }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Process>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn converse(&self, process: &mut Process, request: Value) -> Result<Value, String> {
        let error = match timeout(self.node.api.timeout, process.ask(request)).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(what)) => format!("{CLIENT_RESTARTED}{what}"),
            Err(_) => CLIENT_HUNG.to_owned(),
        };
        (self.node.log)(&format!("keelhaul: {error}, and is started again"));
        Err(error)
    }

    /// An idle process, or else a new one that has answered `init`.
    async fn take_process(&self) -> Reply<Process> {
        if let Some(process) = self.idle().pop() {
            return Ok(process);
        }
        // Until a process has been sent the operation, nothing can have been applied.
        self.start().await.map_err(|why| {
            let error = format!("{CANNOT_START_CLIENT}{why}");
            (self.node.log)(&format!("keelhaul: {error}"));
            OpError::Refused(error)
        })
    }

    async fn start(&self) -> Result<Process, String> {
        let mut process = Process::start(&self.node).map_err(|error| error.to_string())?;
        let patience = START_TIMEOUT.max(self.node.api.timeout);
        match timeout(patience, process.ask(self.init.clone())).await {
            Ok(Ok(reply)) if reply["type"] == "ok" => Ok(process),
            Ok(Ok(reply)) => Err(error(&reply)),
            Ok(Err(what)) => Err(format!("it {what}")),
            Err(_) => Err("it gave no reply in time to `init`".to_owned()),
        }
    }

    /// Gives the reply if it is `ok`.
    async fn perform(&self, request: Value) -> Reply<Value> {
        let mut process = self.take_process().await?;
        let reply = self.converse(&mut process, request).await.map_err(OpError::Unknown)?;
        self.idle().push(process);
        match reply["type"].as_str() {
            Some("ok") => Ok(reply),
            Some("fail") => Err(OpError::Refused(error(&reply))),
            _ => Err(OpError::Unknown(error(&reply))),
        }
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

/// Reads the `value` of a reply: a number, or null for an absent key.
fn register(value: Option<&Value>, reply: &Value) -> Reply<Option<u64>> {
    let value = value.ok_or_else(|| nonsense(reply))?;
    serde::Deserialize::deserialize(value)
        .map_err(|_| OpError::garbage(&super::exchange::text(value), nonsense(reply).to_string()))
}

#[async_trait]
impl Client for Program {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::Txn(accesses) => self.txn(accesses).await.map(OpResult::from),
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Lease(_) => unsupported(),
        }
    }

    async fn get_ready(&self) -> Reply<()> {
        let process = self.take_process().await?;
        self.idle().push(process);
        Ok(())
    }
}

impl Program {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        let reply = self.perform(json!({"f": "read", "key": self.key(key)})).await?;
        let value = register(reply.get("value"), &reply)?;
        Ok(Versioned { value, version: reply["version"].as_u64().unwrap_or(0) })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        self.perform(json!({"f": "write", "key": self.key(key), "value": value})).await.map(drop)
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let request = json!({"f": "cas", "key": self.key(key), "old": expected.value, "version": expected.version, "value": value});
        match self.perform(request).await {
            Err(OpError::Refused(error)) if error == MISMATCH => Ok(CasOutcome::Mismatch),
            reply => reply.map(|_| CasOutcome::Applied),
        }
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        self.perform(json!({"f": "delete", "key": self.key(key)})).await.map(drop)
    }

    async fn txn(&self, accesses: &[Access]) -> Reply<Vec<Option<u64>>> {
        let step = |Access { key, written }: &Access| {
            json!([if written.is_some() { "write" } else { "read" }, self.key(key), written])
        };
        let reply = self
            .perform(json!({"f": "txn", "value": accesses.iter().map(step).collect::<Value>()}))
            .await?;
        let value = |(at, Access { key, written }): (usize, &Access)| match written {
            Some(_) => Ok(*written),
            None => {
                register(reply["value"][at].get(2), &reply).map_err(|trouble| trouble.at_key(key))
            }
        };
        accesses.iter().enumerate().map(value).collect()
    }

    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        let reply =
            self.perform(json!({"f": "list", "prefix": self.key(prefix), "own": own})).await?;
        let keys =
            serde::Deserialize::deserialize(&reply["value"]).map_err(|_| nonsense(&reply))?;
        Ok(super::listing(keys, &self.key(prefix), reply["index"].as_u64().unwrap_or(0)))
    }
}
