//! The latest that the probes have seen, for choosing targets and waiting for health.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::systems::{Role, View};
use crate::workload::Reply;

pub(super) struct Live {
    systems: Mutex<Vec<Cluster>>,
    /// The workload has begun.
    started: AtomicBool,
}

struct Cluster {
    nodes: Vec<Node>,
    /// The leader last announced.
    announced: Option<usize>,
}

#[derive(Clone, Default)]
struct Node {
    /// How the system names it, kept from its last answer.
    id: Option<String>,
    view: Option<Reply<View>>,
    exit: Option<i32>,
}

impl Cluster {
    fn view(&self, node: usize) -> Option<&View> {
        self.nodes[node].view.as_ref()?.as_ref().ok()
    }

    fn named_by(&self, node: usize) -> Option<usize> {
        let leader = self.view(node)?.leader.as_ref()?;
        self.nodes.iter().position(|other| other.id.as_ref() == Some(leader))
    }

    /// A leader that is cut off goes on claiming the lead, so the most nodes must name it too.
    fn leader(&self) -> Option<usize> {
        let all = || 0..self.nodes.len();
        let claimants =
            all().filter(|&node| self.view(node).is_some_and(|view| view.role == Role::Leader));
        claimants.max_by_key(|&claimant| {
            all().filter(|&node| self.named_by(node) == Some(claimant)).count()
        })
    }
}

impl Live {
    pub fn new(systems: usize, nodes: usize) -> Live {
        let cluster = |_| Cluster { nodes: vec![Node::default(); nodes], announced: None };
        Live {
            systems: Mutex::new((0..systems).map(cluster).collect()),
            started: AtomicBool::new(false),
        }
    }

    fn systems(&self) -> MutexGuard<'_, Vec<Cluster>> {
        self.systems.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the leader that the node names.
    pub fn update(&self, system: usize, node: usize, view: Reply<View>) -> Option<usize> {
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

    /// The first system and node that does not yet name the leader, or know every node as a voter.
    pub fn unhealthy(&self) -> Option<(usize, usize)> {
        self.systems().iter().enumerate().find_map(|(system, cluster)| {
            let (leader, count) = (cluster.leader(), cluster.nodes.len());
            let all_vote = |node: usize| {
                cluster
                    .view(node)
                    .is_some_and(|view| view.voters.is_none_or(|voters| voters == count))
            };
            let silent = (0..count).find(|&node| cluster.view(node).is_none());
            let astray = || {
                (0..count).find(|&node| {
                    leader.is_none() || cluster.named_by(node) != leader || !all_vote(node)
                })
            };
            silent.or_else(astray).map(|node| (system, node))
        })
    }

    pub fn describe(&self, system: usize, node: usize) -> String {
        match &self.systems()[system].nodes[node].view {
            None => "it has not answered".to_owned(),
            Some(Err(trouble)) => format!(
                "its API gave \"{trouble}\"; check the host's `api`, or set its `tunnel` to true"
            ),
            Some(Ok(View { leader: None, .. })) => "it knows no leader".to_owned(),
            Some(Ok(_)) => "the nodes do not agree on their leader and voters".to_owned(),
        }
    }

    /// Returns whether this is news.
    pub fn set_exit(&self, system: usize, node: usize, status: i32) -> bool {
        self.systems()[system].nodes[node].exit.replace(status).is_none()
    }

    pub fn exit(&self, system: usize, node: usize) -> Option<i32> {
        self.systems()[system].nodes[node].exit
    }

    pub fn start(&self) {
        self.started.store(true, Ordering::Relaxed);
    }

    pub fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }
}
