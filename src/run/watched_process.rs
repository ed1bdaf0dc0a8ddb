//! Following one process of a node: its log, its exit, and the stalls of its host.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::{Run, sleep_unless};
use super::heartbeat::SHORTEST_STALL;
use super::live::FaultState;
use super::log_copy::LogCopy;
use super::log_excerpt::{exit_excerpt, first_panic};
use crate::bundle::ControllerEvent;
use crate::host::Workspace;
use crate::ids::{NodeId, SystemId};
use crate::systems::{ProcessSpec, ServerNode};
use crate::time::nanos;

/// A stall as long as an election timeout cannot slip between two polls that are this close.
const POLL_EVERY: Duration = Duration::from_millis(400);

pub(super) struct WatchedProcess {
    pub system: SystemId,
    pub node: NodeId,
    spec: &'static ProcessSpec,
    workspace: Workspace,
    /// The path of the log's copy within the bundle.
    log_path: String,
    /// A fault on the overlay cuts SSH to this host, which must not be taken for a stall.
    ssh_uses_overlay: bool,
    copy: Mutex<LogCopy>,
    /// The status with which the process ended when no fault was to blame.
    unexpected_exit: OnceLock<i32>,
}

/// What one poll of the process found.
struct Findings {
    exit: Option<i32>,
    log_has_grown: bool,
    panic: Option<String>,
}

impl WatchedProcess {
    pub fn new(
        run: &Run,
        system: SystemId,
        node: &ServerNode,
        spec: &'static ProcessSpec,
        ssh_uses_overlay: bool,
    ) -> Result<WatchedProcess> {
        let log_path = run.plan.log_path(system, node.id, spec);
        Ok(WatchedProcess {
            system,
            node: node.id,
            spec,
            workspace: node.workspace.clone(),
            copy: Mutex::new(LogCopy::create(&run.bundle.path(&log_path))?),
            log_path,
            ssh_uses_overlay,
            unexpected_exit: OnceLock::new(),
        })
    }

    /// Such as `etcd on n1`.
    pub fn label(&self) -> String {
        format!("{} on {}", self.spec.name, self.workspace.name())
    }

    /// As much of the log as has been copied.
    pub fn log(&self, run: &Run) -> Vec<u8> {
        std::fs::read(run.bundle.path(&self.log_path)).unwrap_or_default()
    }

    pub fn unexpected_exit(&self) -> Option<i32> {
        self.unexpected_exit.get().copied()
    }

    /// Streams the log into the bundle. A poll that is slow to return shows a stall of the host.
    pub async fn follow(self: Arc<Self>, run: Arc<Run>, stop: CancellationToken) {
        let fault_state = || run.live.fault_state(self.system, self.node);
        let mut quickest_poll: Option<Duration> = None;
        let mut state_at_last_poll = fault_state();
        let mut last_exit_under_fault = None;
        loop {
            // On a slow host, frequent polls would take the CPU that the server needs.
            let interval = POLL_EVERY.max(4 * quickest_poll.unwrap_or_default());
            if !sleep_unless(&stop, interval).await {
                return;
            }
            // What a poll brings happened since the poll before it began.
            let state_before = std::mem::replace(&mut state_at_last_poll, fault_state());
            let asked = Instant::now();
            let Some(polled) = stop.run_until_cancelled(self.poll(&run)).await else { return };
            let findings = match polled {
                Ok(findings) => findings,
                // A failed poll shows only that SSH was away, and so is no stall.
                Err(error) => {
                    tracing::warn!("cannot read the log of {}: {error:#}", self.label());
                    continue;
                }
            };
            let took = asked.elapsed();
            let quickest = quickest_poll.map_or(took, |quickest| quickest.min(took));
            quickest_poll = Some(quickest);
            if took - quickest >= SHORTEST_STALL && !self.ssh_uses_overlay {
                let host = Some(self.workspace.name().to_owned());
                let length = nanos(took + interval);
                run.recorder.controller_event(&ControllerEvent::Stall { host, length });
            }
            if state_before != fault_state() {
                continue;
            }
            if state_before.is_under_fault && !self.is_attached(&run) {
                self.record_under_fault(&run, &findings, state_before, &mut last_exit_under_fault);
            } else {
                self.record_without_fault(&run, findings, state_before);
            }
        }
    }

    fn is_attached(&self, run: &Run) -> bool {
        run.plan.scenario.section(self.system).attach.is_some()
    }

    /// An exit during a fault is the fault's doing. `last_exit` keeps it from being recorded twice.
    fn record_under_fault(
        &self,
        run: &Run,
        findings: &Findings,
        state: FaultState,
        last_exit: &mut Option<FaultState>,
    ) {
        let server_has_exited = self.spec.is_server && findings.exit.is_some();
        if server_has_exited && last_exit.replace(state) != Some(state) {
            run.recorder.controller_event(&ControllerEvent::Stopped {
                system: run.plan.scenario.section(self.system).name.clone(),
                node: self.workspace.name().to_owned(),
            });
        }
    }

    fn record_without_fault(&self, run: &Run, findings: Findings, state: FaultState) {
        let system = run.plan.scenario.section(self.system).name.clone();
        let node = self.workspace.name().to_owned();
        let process = self.spec.name_unless_server().map(String::from);
        let Some(status) = findings.exit else {
            if let Some(line) = findings.panic.filter(|_| !state.is_under_fault) {
                run.recorder.controller_event(&ControllerEvent::Panic {
                    system,
                    node,
                    process,
                    line,
                });
            }
            return;
        };
        let is_news = self.unexpected_exit.set(status).is_ok();
        if !is_news {
            return;
        }
        if self.is_attached(run) {
            // In place of an attached server, the process that copies its log is watched.
            run.error(&anyhow!(
                "the reader of the log of {} exited with status {status}; see {}",
                self.label(),
                self.log_path
            ));
            run.cancel.cancel();
            return;
        }
        let log = exit_excerpt(&self.log(run));
        run.recorder.controller_event(&ControllerEvent::Exit {
            system,
            node,
            process,
            status,
            log,
        });
        run.news(format!("{} exited with status {status}", self.label()));
        if run.live.has_started() {
            run.cancel.cancel();
        }
    }

    /// Copies what the log has gained.
    async fn poll(&self, run: &Run) -> Result<Findings> {
        let mut copy = self.copy.lock().await;
        let poll = self.workspace.poll_process(&self.spec.name_on_host, copy.offset).await?;
        let lines = copy.append(run, &poll);
        Ok(Findings {
            exit: poll.exit,
            log_has_grown: !poll.log.is_empty(),
            panic: first_panic(&lines),
        })
    }

    /// Takes out of the copy the secrets that became known only after the process had logged them.
    pub async fn scrub_again(&self, run: &Run) {
        let mut copy = self.copy.lock().await;
        let scrubbed = run.scrubber.scrub(&String::from_utf8_lossy(&self.log(run)));
        run.recorder.attempt(|| copy.replace_content(&scrubbed));
    }

    /// Kills the process and copies the rest of its log.
    pub async fn stop(&self, run: &Run) -> Result<()> {
        self.workspace.run(&format!("stop {} KILL", self.spec.name_on_host)).await?;
        while self.poll(run).await?.log_has_grown {}
        Ok(())
    }
}
