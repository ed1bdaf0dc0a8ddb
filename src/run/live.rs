//! The latest that the probes have seen, for choosing targets and waiting for health.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::systems::{NodeView, ProbedRole};
use crate::workload::Reply;

pub(super) struct Live {
    systems: Mutex<Vec<Cluster>>,
    /// The workload has begun.
    started: AtomicBool,
    /// How many faults have been healed.
    heals: AtomicUsize,
}

struct Cluster {
    nodes: Vec<Node>,
    has_leader: bool,
    /// The leader last announced.
    announced: Option<usize>,
}

#[derive(Clone, Default)]
struct Node {
    /// How the system names it, kept from its last answer.
    id: Option<String>,
    view: Option<Reply<NodeView>>,
    exit: Option<i32>,
    blame: Blame,
    /// A fault has taken it out of the cluster.
    is_removed: bool,
}

/// Whether a fault has its hands on a server.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Blame {
    pub is_excused: bool,
    /// Grows at each change, so that what was seen before one is not taken for what came after.
    era: u32,
}

impl Cluster {
    fn view(&self, node: usize) -> Option<&NodeView> {
        self.nodes[node].view.as_ref()?.as_ref().ok()
    }

    fn claimants(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len())
            .filter(|&node| self.view(node).is_some_and(|view| view.role == ProbedRole::Leader))
    }

    fn named_by(&self, node: usize) -> Option<usize> {
        match self.view(node)?.leader.as_ref()? {
            leader if leader == NodeView::UNNAMED_LEADER => {
                self.claimants().next().filter(|_| self.claimants().count() == 1)
            }
            leader => self.nodes.iter().position(|other| other.id.as_ref() == Some(leader)),
        }
    }

    /// A leader that is cut off goes on claiming the lead, so the most nodes must name it too.
    fn leader(&self) -> Option<usize> {
        let naming = |&claimant: &usize| {
            (0..self.nodes.len()).filter(|&node| self.named_by(node) == Some(claimant)).count()
        };
        self.claimants().max_by_key(naming)
    }

    /// The first node that does not name the leader, or know every node as a voter.
    fn unhealthy(&self) -> Option<usize> {
        let (leader, count) = (self.leader(), self.nodes.len());
        let is_astray = |&node: &usize| {
            let voters = self.view(node).and_then(|view| view.voters.as_ref());
            leader.is_none()
                || self.named_by(node) != leader
                || voters.is_some_and(|voters| voters.len() != count)
        };
        let silent =
            (0..count).find(|&node| self.view(node).is_none() || self.nodes[node].is_removed);
        silent.or_else(|| (0..count).filter(|_| self.has_leader).find(is_astray))
    }
}

impl Live {
    /// Takes whether each system has a leader.
    pub fn new(systems: impl Iterator<Item = bool>, nodes: usize) -> Live {
        let cluster = |has_leader| Cluster {
            nodes: vec![Node::default(); nodes],
            has_leader,
            announced: None,
        };
        Live {
            systems: Mutex::new(systems.map(cluster).collect()),
            started: AtomicBool::new(false),
            heals: AtomicUsize::new(0),
        }
    }

    fn systems(&self) -> MutexGuard<'_, Vec<Cluster>> {
        self.systems.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the leader that the node names.
    pub fn update(&self, system: usize, node: usize, view: Reply<NodeView>) -> Option<usize> {
        let cluster = &mut self.systems()[system];
        if let Ok(view) = &view {
            cluster.nodes[node].id = Some(view.id.clone());
        }
        cluster.nodes[node].view = Some(view);
        cluster.named_by(node)
    }

    /// A system's leader or lack of one, if that is news.
    pub fn change_of_leader(&self, system: usize) -> Option<Option<usize>> {
        let cluster = &mut self.systems()[system];
        let leader = cluster.leader();
        (std::mem::replace(&mut cluster.announced, leader) != leader).then_some(leader)
    }

    pub fn leaders(&self) -> Vec<Option<usize>> {
        self.systems().iter().map(Cluster::leader).collect()
    }

    /// By the leader's word or, with none, by that of the node that knows the fewest.
    pub fn voters(&self, system: usize) -> Vec<usize> {
        let cluster = &self.systems()[system];
        let (all, known) = (0..cluster.nodes.len(), |node: usize| {
            cluster.view(node)?.voters.as_ref().filter(|ids| !ids.is_empty())
        });
        let ids = cluster
            .leader()
            .and_then(known)
            .or_else(|| all.clone().filter_map(known).min_by_key(|ids| ids.len()));
        let votes = |node: &Node| {
            !node.is_removed && ids.zip(node.id.as_ref()).is_none_or(|(ids, id)| ids.contains(id))
        };
        all.filter(|&node| votes(&cluster.nodes[node])).collect()
    }

    pub fn unhealthy(&self, system: usize) -> Option<usize> {
        self.systems()[system].unhealthy()
    }

    pub fn answers(&self, system: usize, node: usize) -> bool {
        self.systems()[system].view(node).is_some()
    }

    pub fn describe(&self, system: usize, node: usize) -> String {
        match &self.systems()[system].nodes[node].view {
            None => "it has not answered".to_owned(),
            Some(Err(trouble))
                if trouble.to_string().starts_with("cannot connect")
                    || trouble.to_string() == "timeout" =>
            {
                format!(
                    "its API gave \"{trouble}\"; check the host's `api`, or set its `tunnel` to true"
                )
            }
            Some(Err(trouble)) => trouble.to_string(),
            Some(Ok(NodeView { doubt: Some(doubt), .. })) => {
                format!("it knows no leader, or else {doubt}")
            }
            Some(Ok(NodeView { leader: None, .. })) => "it knows no leader".to_owned(),
            Some(Ok(_)) => "the nodes do not agree on their leader and voters".to_owned(),
        }
    }

    pub fn blame(&self, system: usize, node: usize) -> Blame {
        self.systems()[system].nodes[node].blame
    }

    /// With `forget`, what was last seen of the server no longer counts.
    pub fn set_excused(&self, system: usize, node: usize, is_excused: bool, forget: bool) {
        let node = &mut self.systems()[system].nodes[node];
        node.blame = Blame { is_excused, era: node.blame.era + 1 };
        node.view.take_if(|_| forget);
        node.exit.take_if(|_| !is_excused);
    }

    pub fn set_removed(&self, system: usize, node: usize, is_removed: bool) {
        self.systems()[system].nodes[node].is_removed = is_removed;
    }

    /// Returns whether this is news.
    pub fn set_exit(&self, system: usize, node: usize, status: i32) -> bool {
        self.systems()[system].nodes[node].exit.replace(status).is_none()
    }

    pub fn exit(&self, system: usize, node: usize) -> Option<i32> {
        self.systems()[system].nodes[node].exit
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
