//! One process of a client program, which is sent one request at a time.

use std::io::{self, ErrorKind};
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::history::excerpt;
use crate::systems::cluster::{ClientCommand, ServerNode};

const LONGEST_LINE: u64 = 16 << 20;

pub(super) struct ClientProcess {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The id of the latest request.
    last_id: u64,
}

impl ClientProcess {
    pub fn start(node: &ServerNode) -> io::Result<ClientProcess> {
        let ClientCommand { words, folder } = &node.cluster.client;
        let (program, arguments) = words.split_first().ok_or(ErrorKind::NotFound)?;
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(folder)
            // In a group of its own the process does not get Ctrl-C, and keelhaul ends it in order.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let input = child.stdin.take().ok_or(ErrorKind::BrokenPipe)?;
        let output = BufReader::new(child.stdout.take().ok_or(ErrorKind::BrokenPipe)?);
        let mut errors = BufReader::new(child.stderr.take().ok_or(ErrorKind::BrokenPipe)?);
        let log = node.log.clone();
        tokio::spawn(async move {
            while let Some(line) = read_line(&mut errors).await {
                log(String::from_utf8_lossy(&line).trim_end());
            }
        });
        Ok(ClientProcess { child, input, output, last_id: 0 })
    }

    /// Sends a request and reads its reply. An error says what the process did instead, in words
    /// that follow "the client".
    pub async fn exchange(&mut self, mut request: Value) -> Result<Value, String> {
        self.last_id += 1;
        request["id"] = self.last_id.into();
        let line = match self.input.write_all(format!("{request}\n").as_bytes()).await {
            Ok(()) => read_line(&mut self.output).await,
            Err(_) => None,
        };
        let line = line.ok_or("ended")?;
        let reply: Value = serde_json::from_slice(&line).unwrap_or_default();
        let has_type = matches!(reply["type"].as_str(), Some("ok" | "fail" | "info"));
        if reply["id"] == self.last_id && has_type {
            return Ok(reply);
        }
        Err(format!(
            "printed {:?}, which is not a reply with the request's `id` and a `type`",
            excerpt(String::from_utf8_lossy(&line).trim())
        ))
    }
}

impl Drop for ClientProcess {
    /// Kills the whole process group, since a script may be waiting for a command that hangs.
    fn drop(&mut self) {
        if let Some(id) = self.child.id().and_then(|id| i32::try_from(id).ok()) {
            let _ = killpg(Pid::from_raw(id), Signal::SIGKILL);
        }
    }
}

/// None once the stream has ended.
async fn read_line(stream: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    let length = stream.take(LONGEST_LINE).read_until(b'\n', &mut line).await.ok()?;
    (length > 0).then_some(line)
}
