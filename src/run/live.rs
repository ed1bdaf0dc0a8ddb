//! The latest that the probes have seen, for choosing targets and waiting for health.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::ids::{NodeId, PerNode, PerSystem, SystemId};
use crate::systems::{NodeView, ProbedRole};
use crate::workload::Reply;

pub(super) struct LiveState {
    systems: Mutex<PerSystem<ClusterState>>,
    /// The workload has begun.
    started: AtomicBool,
    /// How many faults have been healed.
    heals: AtomicUsize,
}

struct ClusterState {
    nodes: PerNode<NodeState>,
    has_leader: bool,
    /// The leader that the user was last told of.
    announced_leader: Option<NodeId>,
}

#[derive(Clone, Default)]
struct NodeState {
    /// The system's own name for the node, kept from the node's last answer.
    id: Option<String>,
    last_probe: Option<Reply<NodeView>>,
    fault_state: FaultState,
    /// A fault has taken the node out of the cluster.
    is_removed: bool,
}

/// Whether a fault is acting on a server.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct FaultState {
    pub is_under_fault: bool,
    /// Counts the changes, so that what was seen before a change is not taken for what came after.
    changes: u32,
}

impl ClusterState {
    fn view(&self, node: NodeId) -> Option<&NodeView> {
        self.nodes[node].last_probe.as_ref()?.as_ref().ok()
    }

    /// The nodes that say that they lead.
    fn claimants(&self) -> Vec<NodeId> {
        let claims = |&node: &NodeId| self.view(node).is_some_and(|v| v.role == ProbedRole::Leader);
        self.nodes.keys().filter(claims).collect()
    }

    fn leader_named_by(&self, node: NodeId) -> Option<NodeId> {
        let leader = self.view(node)?.leader.as_ref()?;
        if leader != NodeView::UNNAMED_LEADER {
            return self.nodes.position(|other| other.id.as_ref() == Some(leader));
        }
        match self.claimants()[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// A leader that is cut off goes on claiming the lead, so the claimant that the most nodes
    /// name is taken.
    fn leader(&self) -> Option<NodeId> {
        let followers = |&claimant: &NodeId| {
            self.nodes.keys().filter(|&node| self.leader_named_by(node) == Some(claimant)).count()
        };
        self.claimants().into_iter().max_by_key(followers)
    }

    /// The first node that does not answer or, if all do, the first that does not name the leader
    /// or does not know every node as a voter.
    fn unhealthy(&self) -> Option<NodeId> {
        let is_absent = |&node: &NodeId| self.view(node).is_none() || self.nodes[node].is_removed;
        let absent = self.nodes.keys().find(is_absent);
        if absent.is_some() || !self.has_leader {
            return absent;
        }
        let leader = self.leader();
        self.nodes.keys().find(|&node| {
            let voters = self.view(node).and_then(|view| view.voters.as_ref());
            leader.is_none()
                || self.leader_named_by(node) != leader
                || voters.is_some_and(|voters| voters.len() != self.nodes.len())
        })
    }

    /// The voters by the leader's word or, with no leader, by that of the node that knows fewest.
    fn voters(&self) -> Vec<NodeId> {
        let known_by =
            |node: NodeId| self.view(node)?.voters.as_ref().filter(|ids| !ids.is_empty());
        let fewest = || self.nodes.keys().filter_map(known_by).min_by_key(|ids| ids.len());
        let voter_ids = self.leader().and_then(known_by).or_else(fewest);
        let votes = |&node: &NodeId| {
            let state = &self.nodes[node];
            let is_listed =
                voter_ids.zip(state.id.as_ref()).is_none_or(|(ids, id)| ids.contains(id));
            is_listed && !state.is_removed
        };
        self.nodes.keys().filter(votes).collect()
    }
}

impl LiveState {
    /// `have_leaders` says of each system whether it has a leader.
    pub fn new(have_leaders: impl Iterator<Item = bool>, node_count: usize) -> LiveState {
        let cluster = |has_leader| ClusterState {
            nodes: vec![NodeState::default(); node_count].into(),
            has_leader,
            announced_leader: None,
        };
        LiveState {
            systems: Mutex::new(have_leaders.map(cluster).collect()),
            started: AtomicBool::new(false),
            heals: AtomicUsize::new(0),
        }
    }

    /// Takes the answer to a probe, and returns the leader that the node names.
    pub fn update(&self, system: SystemId, node: NodeId, view: Reply<NodeView>) -> Option<NodeId> {
        let cluster = &mut self.systems.lock()[system];
        if let Ok(view) = &view {
            cluster.nodes[node].id = Some(view.id.clone());
        }
        cluster.nodes[node].last_probe = Some(view);
        cluster.leader_named_by(node)
    }

    /// A system's leader or its lack of one, if that has changed since the last call.
    pub fn change_of_leader(&self, system: SystemId) -> Option<Option<NodeId>> {
        let cluster = &mut self.systems.lock()[system];
        let leader = cluster.leader();
        let announced = std::mem::replace(&mut cluster.announced_leader, leader);
        (announced != leader).then_some(leader)
    }

    pub fn leaders(&self) -> PerSystem<Option<NodeId>> {
        self.systems.lock().iter().map(ClusterState::leader).collect()
    }

    pub fn voters(&self, system: SystemId) -> Vec<NodeId> {
        self.systems.lock()[system].voters()
    }

    /// A node that keeps the system from being healthy, if there is one.
    pub fn unhealthy(&self, system: SystemId) -> Option<NodeId> {
        self.systems.lock()[system].unhealthy()
    }

    pub fn answers(&self, system: SystemId, node: NodeId) -> bool {
        self.systems.lock()[system].view(node).is_some()
    }

    pub fn last_probe(&self, system: SystemId, node: NodeId) -> Option<Reply<NodeView>> {
        self.systems.lock()[system].nodes[node].last_probe.clone()
    }

    pub fn fault_state(&self, system: SystemId, node: NodeId) -> FaultState {
        self.systems.lock()[system].nodes[node].fault_state
    }

    /// With `forget_last_probe`, the server has to answer a new probe before it counts as up.
    pub fn set_under_fault(
        &self,
        system: SystemId,
        node: NodeId,
        is_under_fault: bool,
        forget_last_probe: bool,
    ) {
        let node = &mut self.systems.lock()[system].nodes[node];
        node.fault_state = FaultState { is_under_fault, changes: node.fault_state.changes + 1 };
        if forget_last_probe {
            node.last_probe = None;
        }
    }

    pub fn set_removed(&self, system: SystemId, node: NodeId, is_removed: bool) {
        self.systems.lock()[system].nodes[node].is_removed = is_removed;
    }

    pub fn count_heal(&self) {
        self.heals.fetch_add(1, Ordering::Relaxed);
    }

    pub fn heals(&self) -> usize {
        self.heals.load(Ordering::Relaxed)
    }

    pub fn start(&self) {
        self.started.store(true, Ordering::Relaxed);
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }
}
