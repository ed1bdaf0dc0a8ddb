//! A run for unit tests, in tokio's paused time: fake hosts, and a fake of the controller.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::history::fault::{Effect, Fault, FaultEvent};
use crate::host::fake::{Answer, FakeHost};
use crate::ids::{NodeId, PerNode, PerSystem, SystemId};
use crate::leadership::Fact;
use crate::nemesis::controller::{Controller, Request, ServerInfo};
use crate::nemesis::environment::Environment;
use crate::nemesis::execute::executor::Nemesis;
use crate::nemesis::fixtures;
use crate::nemesis::schedule::Schedule;
use crate::overlay::{Member, Switch};
use crate::time::{Nanos, nanos};

/// The node that tests call `n{number}`.
pub(super) fn node(number: usize) -> NodeId {
    NodeId::from(number - 1)
}

/// One system whose state the test sets, and all that the nemesis told the controller.
#[derive(Default)]
pub(super) struct FakeState {
    pub leader: Option<NodeId>,
    pub voters: Vec<NodeId>,
    pub is_healthy: bool,
    /// The nodes that answer no probe.
    pub silent: Vec<NodeId>,
    pub refuses_requests: bool,

    pub events: Vec<(Nanos, FaultEvent)>,
    pub saved_schedule: String,
    pub under_fault: Vec<NodeId>,
    /// The requests that changed the cluster, each with the node that it was about.
    pub changes: Vec<(Request, NodeId)>,
    /// All that each server has logged.
    pub logs: PerNode<String>,

    /// The effects of the faults whose heal has yet to begin, which the fake network obeys.
    effects: BTreeMap<usize, Effect>,
}

struct FakeController {
    start: Instant,
    server: ServerInfo,
    state: Mutex<FakeState>,
}

#[async_trait]
impl Controller for FakeController {
    fn record(&self, event: FaultEvent) {
        let mut state = self.state.lock();
        if let FaultEvent::Start { id, effect, .. } = &event {
            state.effects.insert(*id, effect.clone());
        } else if let FaultEvent::Heal { id } = &event {
            state.effects.remove(id);
        }
        state.events.push((nanos(self.start.elapsed()), event));
    }

    fn append_to_saved_schedule(&self, text: &str) {
        self.state.lock().saved_schedule += text;
    }

    fn leaders(&self) -> PerSystem<Option<NodeId>> {
        vec![self.state.lock().leader].into()
    }

    fn voters(&self, _: SystemId) -> Vec<NodeId> {
        self.state.lock().voters.clone()
    }

    fn is_healthy(&self) -> bool {
        self.state.lock().is_healthy
    }

    fn answers(&self, _: SystemId, node: NodeId) -> bool {
        !self.state.lock().silent.contains(&node)
    }

    fn server(&self, _: SystemId, _: NodeId) -> &ServerInfo {
        &self.server
    }

    fn facts_in(&self, _: SystemId, line: &str) -> Vec<Fact> {
        let rules = [("won", Fact::Won), ("campaigns", Fact::Campaigned)];
        rules.into_iter().filter(|(word, _)| line.contains(word)).map(|(_, fact)| fact).collect()
    }

    fn set_under_fault(&self, _: SystemId, node: NodeId, is_under_fault: bool) {
        let mut state = self.state.lock();
        state.under_fault.retain(|&other| other != node);
        state.under_fault.extend(is_under_fault.then_some(node));
    }

    fn note_stopped(&self, _: SystemId, node: NodeId) {
        assert!(self.state.lock().under_fault.contains(&node), "its exit would fail the run");
    }

    async fn send(&self, _: SystemId, _: NodeId, request: Request, node: NodeId) -> Result<bool> {
        let mut state = self.state.lock();
        ensure!(!state.refuses_requests, "unhealthy cluster");
        match request {
            Request::IsMember => return Ok(state.voters.contains(&node)),
            Request::Remove => state.voters.retain(|&voter| voter != node),
            Request::Add => state.voters.push(node),
            Request::TransferTo => state.leader = Some(node),
        }
        state.changes.push((request, node));
        Ok(true)
    }
}

/// A healthy cluster that `n1` leads, and where every fault works until the test says otherwise.
pub(super) struct FakeRun {
    pub environment: Environment,
    pub hosts: PerNode<Arc<FakeHost>>,
    pub members: PerNode<Member>,
    pub cancel: CancellationToken,
    controller: Arc<FakeController>,
}

impl FakeRun {
    pub fn new(node_count: usize) -> FakeRun {
        let environment = fixtures::environment(node_count);
        let state = FakeState {
            leader: Some(node(1)),
            voters: environment.node_names.keys().collect(),
            is_healthy: true,
            logs: vec![String::new(); node_count].into(),
            ..FakeState::default()
        };
        let server = ServerInfo { join: "join the cluster".to_owned(), ..ServerInfo::default() };
        let controller =
            Arc::new(FakeController { start: Instant::now(), server, state: Mutex::new(state) });

        let mut hosts = PerNode::new();
        let mut members = PerNode::new();
        for (node, name) in environment.node_names.iter_enumerated() {
            let host = FakeHost::new();
            host.answer("counter packets", Answer::prints("7"));
            host.answer("exited with status", Answer::prints("it exited with status 137"));
            answer_probes(&host, name, &environment, &controller);
            answer_log_reads(&host, node, &controller);
            members.push(Member {
                workspace: host.workspace(name),
                address: address(node),
                switch: Switch::default(),
                carries_ssh: false,
                probe_port: None,
                is_relayed: false,
            });
            hosts.push(host);
        }
        FakeRun { environment, hosts, members, cancel: CancellationToken::new(), controller }
    }

    pub fn state(&self) -> MutexGuard<'_, FakeState> {
        self.controller.state.lock()
    }

    /// Changes the cluster's state so many seconds from now.
    pub fn after(&self, seconds: u64, change: impl FnOnce(&mut FakeState) + Send + 'static) {
        let controller = self.controller.clone();
        tokio::spawn(async move {
            sleep(Duration::from_secs(seconds)).await;
            change(&mut controller.state.lock());
        });
    }

    pub async fn run(&self, steps: &[&str]) -> Result<()> {
        self.run_schedule(&fixtures::schedule(steps), 1).await
    }

    pub async fn run_schedule(&self, schedule: &Schedule, seed: u64) -> Result<()> {
        let steps = schedule.expand(&self.environment, seed).unwrap();
        let nemesis = Nemesis::new(
            self.environment.clone(),
            self.members.clone(),
            self.controller.clone(),
            self.cancel.clone(),
        );
        nemesis.run(&steps, schedule.passes(), seed).await
    }

    pub fn faults(&self) -> Vec<Fault> {
        Fault::collect(self.state().events.iter().map(|(time, event)| (*time, event)))
    }

    /// Each fault with the seconds of its start and of its heal, as in `1-3: n2 partitioned`.
    pub fn timeline(&self) -> Vec<String> {
        let seconds = |time: Nanos| time as f64 / 1e9;
        let describe = |fault: &Fault| {
            let end = seconds(fault.end.unwrap());
            format!("{}-{end}: {}", seconds(fault.start), fault.description)
        };
        self.faults().iter().map(describe).collect()
    }

    /// The steps that were skipped and the checks that failed.
    pub fn complaints(&self) -> Vec<String> {
        let mut complaints = Vec::new();
        for (_, event) in &self.state().events {
            if let FaultEvent::Skipped { kind, reason, optional } = event {
                let mark = if *optional { " (optional)" } else { "" };
                complaints.push(format!("{kind}{mark}: {reason}"));
            } else if let FaultEvent::Unmet { text } = event {
                complaints.push(text.clone());
            }
        }
        complaints
    }

    pub fn saved_schedule(&self) -> Schedule {
        toml::from_str(&self.state().saved_schedule).unwrap()
    }
}

fn address(node: NodeId) -> IpAddr {
    IpAddr::from([198, 18, 77, u8::try_from(node.index() + 1).unwrap()])
}

/// Has a host's pings answered, unless a fault cuts the link to the node that is pinged.
fn answer_probes(
    host: &FakeHost,
    own_name: &str,
    environment: &Environment,
    controller: &Arc<FakeController>,
) {
    let own_name = own_name.to_owned();
    let names = environment.node_names.clone();
    let controller = controller.clone();
    host.answer_with(move |script| {
        let is_pinged = |node: &NodeId| {
            script.contains("ping ") && script.contains(&format!(" {} ", address(*node)))
        };
        let pinged = &names[names.keys().find(is_pinged)?];
        let state = controller.state.lock();
        let is_cut = state.effects.values().any(|effect| effect.cuts_between(&own_name, pinged));
        Some(Answer::prints(if is_cut { "" } else { "64 bytes: time=1 ms" }))
    });
}

/// Has a host give the length of its server's log, and the log from an offset on.
fn answer_log_reads(host: &FakeHost, node: NodeId, controller: &Arc<FakeController>) {
    let controller = controller.clone();
    host.answer_with(move |script| {
        let log = &controller.state.lock().logs[node];
        if script.contains("wc -c") {
            return Some(Answer::prints(&log.len().to_string()));
        }
        let (_, rest) = script.split_once("tail -c +")?;
        let first: usize = rest.split(' ').next()?.parse().ok()?;
        Some(Answer::prints(&log[first - 1..]))
    });
}
