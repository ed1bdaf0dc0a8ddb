//! The tasks that watch a run: probes, logs, stalls, and the hosts' locks.

use std::fs::File;
use std::io::{Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::health::log_tail;
use super::{Progress, Run};
use crate::bundle::ControllerEvent;
use crate::host::Workspace;
use crate::systems::{ProbedRole, ServerNode};
use crate::time::nanos;

const PROBE_EVERY: Duration = Duration::from_millis(200);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const SLOW_PROBE_TIMEOUT: Duration = Duration::from_secs(6);
/// Often enough that a stall as long as an election timeout cannot slip between two looks.
const LOOK_EVERY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
/// Half of Raft's usual election timeout, and all of hashicorp/raft's leader lease.
const STALL: Duration = Duration::from_millis(500);

async fn rest(stop: &CancellationToken, time: Duration) -> bool {
    stop.run_until_cancelled(sleep(time)).await.is_some()
}

/// Flushes the history, reports counts, and notices when the controller itself was held up.
pub(super) async fn controller(run: Arc<Run>, stop: CancellationToken) {
    let mut before = Instant::now();
    while rest(&stop, TICK).await {
        let late = before.elapsed().saturating_sub(TICK);
        before = Instant::now();
        if late >= STALL {
            run.recorder
                .controller_event(&ControllerEvent::Stall { host: None, length: nanos(late) });
        }
        run.recorder.flush();
        if run.recorder.failure().is_some() {
            run.cancel.cancel();
        }
        run.tell(Progress::Counts(run.recorder.counts()));
    }
}

pub(super) async fn lock(run: Arc<Run>, workspace: Workspace, stop: CancellationToken) {
    while rest(&stop, Workspace::RENEW_EVERY).await {
        match workspace.renew().await {
            Ok(true) => {}
            Ok(false) => {
                run.error(&anyhow::anyhow!(
                    "{}: this run's lock expired, and the host was taken over or cleaned up",
                    workspace.name()
                ));
                return run.cancel.cancel();
            }
            Err(error) => tracing::warn!("cannot renew the lock: {error:#}"),
        }
    }
}

/// One server process.
pub(super) struct Server {
    pub system: usize,
    pub node: usize,
    workspace: Workspace,
    log_path: String,
    /// A fault cuts SSH to it, which must not be taken for a stall.
    carries_ssh: bool,
    copy: Mutex<LogCopy>,
}

struct LogCopy {
    file: File,
    /// How much of the original has been fetched.
    offset: u64,
    /// An unfinished line, held back so that a secret in it is seen whole.
    partial: Vec<u8>,
}

struct Look {
    exit: Option<i32>,
    has_news: bool,
    panic: Option<String>,
}

/// As Go and Rust print one. A server may survive a panic in one of its handlers.
fn is_panic(line: &str) -> bool {
    line.starts_with("panic: ")
        || line.starts_with("fatal error: ")
        || line.contains("panic serving ")
        || line.contains(" panicked at ")
}

/// From its last panic on, or else its last lines.
fn last_words(log: &[u8]) -> String {
    let text = String::from_utf8_lossy(log);
    let lines: Vec<&str> = text.lines().collect();
    let from =
        lines.iter().rposition(|line| is_panic(line)).unwrap_or(lines.len().saturating_sub(8));
    log_tail(lines[from..lines.len().min(from + 8)].join("\n").as_bytes())
}

impl Server {
    pub fn new(
        run: &Run,
        system: usize,
        node: usize,
        workspace: Workspace,
        log: &str,
        carries_ssh: bool,
    ) -> Result<Server> {
        let path = run.bundle.path(log);
        let file = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| File::create(&path))
            .with_context(|| format!("cannot make {}", path.display()))?;
        let copy = Mutex::new(LogCopy { file, offset: 0, partial: Vec::new() });
        Ok(Server { system, node, workspace, log_path: log.to_owned(), carries_ssh, copy })
    }

    fn process(&self, run: &Run) -> &'static str {
        run.plan.scenario.systems[self.system].spec().name
    }

    /// `etcd on n1`
    pub fn label(&self, run: &Run) -> String {
        format!("{} on {}", self.process(run), self.workspace.name())
    }

    /// Its log so far.
    pub fn log(&self, run: &Run) -> Vec<u8> {
        std::fs::read(run.bundle.path(&self.log_path)).unwrap_or_default()
    }

    /// Records the node's own view whenever that changes, and again after each fault on the server
    /// and after every heal, so that recovery rests on answers that were given after it.
    pub async fn probe(self: Arc<Self>, run: Arc<Run>, node: ServerNode, stop: CancellationToken) {
        let timeout =
            if node.api.is_slow_to_connect() { SLOW_PROBE_TIMEOUT } else { PROBE_TIMEOUT };
        let (system, node) = (
            run.plan.scenario.systems[self.system],
            ServerNode { api: node.api.with_timeout(timeout), ..node },
        );
        let name = |node: usize| run.plan.hosts.hosts[node].name.clone();
        let mut recorded = None;
        loop {
            let (asked, blame) = (Instant::now(), run.live.blame(self.system, self.node));
            let heals = run.live.heals();
            let Some(view) = stop.run_until_cancelled(system.probe(&node)).await else { return };
            if blame != run.live.blame(self.system, self.node) {
                continue;
            }
            let (role, term) =
                view.as_ref().map_or((ProbedRole::Unobserved, None), |view| (view.role, view.term));
            let leader = run.live.update(self.system, self.node, view).map(name);
            let seen = (
                (blame, heals),
                ControllerEvent::Probe {
                    system: self.process(&run).to_owned(),
                    node: name(self.node),
                    role,
                    leader,
                    term,
                },
            );
            if recorded.as_ref() != Some(&seen) {
                run.recorder.controller_event(&recorded.insert(seen).1);
            }
            if let Some(leader) = run.live.change_of_leader(self.system) {
                let who =
                    leader.map_or("no leader".to_owned(), |node| format!("{} leads", name(node)));
                run.news(format!("{}: {who}", self.process(&run)));
            }
            // A server that is slow to answer has better uses for its time.
            let least = if run.live.has_started() { PROBE_EVERY } else { PROBE_EVERY / 4 };
            rest(&stop, (4 * asked.elapsed()).clamp(least, PROBE_TIMEOUT)).await;
        }
    }

    /// Streams the log into the bundle. A look that is slow to return shows a stall of the host.
    pub async fn follow(self: Arc<Self>, run: Arc<Run>, stop: CancellationToken) {
        let mut quickest = Duration::MAX;
        let mut blame = run.live.blame(self.system, self.node);
        // On a slow host, looking would itself take the CPU that the server needs.
        let pause = |quickest: Duration| {
            if quickest == Duration::MAX { LOOK_EVERY } else { LOOK_EVERY.max(4 * quickest) }
        };
        while rest(&stop, pause(quickest)).await {
            // What a look brings was written since the one before it began.
            let (asked, before) = (
                Instant::now(),
                std::mem::replace(&mut blame, run.live.blame(self.system, self.node)),
            );
            let Some(look) = stop.run_until_cancelled(self.fetch(&run)).await else { return };
            let took = asked.elapsed();
            // A failed look shows only that SSH was away.
            if took.saturating_sub(quickest) >= STALL && look.is_ok() && !self.carries_ssh {
                let host = Some(self.workspace.name().to_owned());
                run.recorder.controller_event(&ControllerEvent::Stall {
                    host,
                    length: nanos(took + pause(quickest)),
                });
            }
            match look {
                Ok(look) => {
                    quickest = quickest.min(took);
                    if before == run.live.blame(self.system, self.node) {
                        self.judge(&run, look, before.is_excused);
                    }
                }
                Err(error) => {
                    tracing::warn!("cannot read the log of {}: {error:#}", self.label(&run))
                }
            }
        }
    }

    fn judge(&self, run: &Run, look: Look, is_excused: bool) {
        let (system, node) = (self.process(run).to_owned(), self.workspace.name().to_owned());
        let is_attached = run.plan.scenario.file.system[self.system].attach.is_some();
        match (
            look.exit.filter(|&status| run.live.set_exit(self.system, self.node, status)),
            look.panic,
        ) {
            (Some(status), _) if is_attached => {
                run.error(&anyhow::anyhow!(
                    "the reader of the log of {} exited with status {status}; see {}",
                    self.label(run),
                    self.log_path
                ));
                run.cancel.cancel();
            }
            (Some(_), _) if is_excused => {
                run.recorder.controller_event(&ControllerEvent::Stopped { system, node })
            }
            (Some(status), _) => {
                run.recorder.controller_event(&ControllerEvent::Exit {
                    system,
                    node,
                    status,
                    log: last_words(&self.log(run)),
                });
                run.news(format!("{} exited with status {status}", self.label(run)));
                if run.live.has_started() {
                    run.cancel.cancel();
                }
            }
            (None, Some(line)) if !is_excused => {
                run.recorder.controller_event(&ControllerEvent::Panic { system, node, line })
            }
            (None, _) => {}
        }
    }

    /// Copies what the log has gained.
    async fn fetch(&self, run: &Run) -> Result<Look> {
        let copy = &mut *self.copy.lock().await;
        let process = self.workspace.poll_process(self.process(run), copy.offset).await?;
        copy.offset += process.log.len() as u64;
        copy.partial.extend(&process.log);
        let whole = if process.exit.is_some() {
            Some(copy.partial.len())
        } else {
            memchr::memrchr(b'\n', &copy.partial).map(|at| at + 1)
        };
        let lines: Vec<u8> = copy.partial.drain(..whole.unwrap_or(0)).collect();
        let lines = run.scrubber.scrub(&String::from_utf8_lossy(&lines));
        run.recorder.attempt(|| copy.file.write_all(lines.as_bytes()));
        let panic =
            lines.lines().find(|line| is_panic(line)).map(|line| line.chars().take(300).collect());
        Ok(Look { exit: process.exit, has_news: !process.log.is_empty(), panic })
    }

    /// For secrets that became known only after it had logged them.
    pub async fn scrub_again(&self, run: &Run) {
        let file = &mut self.copy.lock().await.file;
        let scrubbed = run.scrubber.scrub(&String::from_utf8_lossy(&self.log(run)));
        run.recorder.attempt(|| {
            file.set_len(0)
                .and_then(|()| file.rewind())
                .and_then(|()| file.write_all(scrubbed.as_bytes()))
        });
    }

    /// Kills the server and copies the rest of its log.
    pub async fn stop(&self, run: &Run) -> Result<()> {
        self.workspace.run(&format!("stop {} KILL", self.process(run))).await?;
        while self.fetch(run).await?.has_news {}
        Ok(())
    }
}
