//! A fault once its targets are chosen: the scripts for each host, and the effect to expect.

use std::time::Duration;

use super::controller::ServerInfo;
use super::environment::{Environment, TestedSystem};
use crate::history::fault::Effect;
use crate::ids::{NodeId, PerNode};
use crate::overlay::Member;
use crate::time::nanos;
use crate::words::listed;

/// What a fault makes its plan from.
pub(crate) struct FaultContext<'a> {
    /// Numbers the run's faults, so that each can give what it makes on a host a name of its own.
    pub id: usize,
    pub step_name: Option<&'a str>,
    pub duration: Duration,
    pub targets: &'a [NodeId],
    /// The other nodes, shuffled by the step's seed.
    pub others: Vec<NodeId>,
    pub leader: Option<NodeId>,
    pub environment: &'a Environment,
    pub system: &'a TestedSystem,
    pub members: &'a PerNode<Member>,
    pub servers: PerNode<&'a ServerInfo>,
}

#[derive(Default)]
pub(crate) struct FaultPlan {
    pub description: String,
    /// The nodes that the fault is reported on. A network fault's shape may widen the step's.
    pub targets: Vec<NodeId>,
    pub changes: Vec<HostChange>,
    pub preparation: Option<Preparation>,

    pub network: NetworkEffect,
    pub servers: Option<ServerEffect>,
    pub membership: Option<MembershipAction>,

    /// The controller loses the target, so the host's own timer has to do the healing.
    pub cuts_ssh: bool,
    /// The fault counts as healed only once each change's `confirm` fails.
    pub confirm_fails_once_healed: bool,
    /// Some of the links may be idle, so it is enough that one change's `confirm` succeeds.
    pub is_confirmed_by_any_host: bool,
    /// Nothing is known that would show the fault's effect.
    pub cannot_be_confirmed: bool,
}

/// What a fault does on one host. The scripts may use `$run` and the workspace's shell functions.
pub(crate) struct HostChange {
    pub node: NodeId,
    pub apply: String,
    /// Must be safe to run twice, and when `apply` never ran.
    pub undo: String,
    /// Succeeds only while the effect is there, and prints what it saw.
    pub confirm: Option<String>,
    /// Prints how many packets the change has dropped.
    pub count_drops: Option<String>,
}

/// A script that harms nothing, and that each target runs some time before the fault starts.
pub(crate) struct Preparation {
    pub script: String,
    pub lead_time: Duration,
}

/// What a fault does to the links between nodes.
#[derive(Default)]
pub(crate) struct NetworkEffect {
    /// The affected links, each from its sender to its receiver.
    pub links: Vec<(NodeId, NodeId)>,
    /// The destination ports that are affected. Empty for all traffic.
    pub ports: Vec<u16>,
    pub magnitude: Magnitude,
}

/// How badly a link is affected. The verdict excuses a lost lead only if the fault is not mild.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Magnitude {
    /// No packet passes.
    #[default]
    Cut,
    Loss {
        percent: u8,
    },
    Delay {
        longest: Duration,
    },
}

/// What a fault does to its targets' servers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ServerEffect {
    Stopped,
    /// They may stall or exit.
    Impaired,
    /// They run on, and fall behind by no more than `longest_stall`, if there is such a bound.
    Slowed {
        longest_stall: Option<Duration>,
    },
}

/// The part of a fault that goes through the cluster's own API.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MembershipAction {
    /// The target is removed first, and added again at the heal.
    Remove { wipe: bool },
    /// At the heal, the target is replaced by an empty member.
    Replace,
    /// The same, but only if the target's server does not come back by itself.
    ReplaceIfDown,
    /// The target is told to hand the lead over.
    Transfer,
}

impl HostChange {
    pub fn new(node: NodeId, apply: String, undo: String) -> HostChange {
        HostChange { node, apply, undo, confirm: None, count_drops: None }
    }

    pub fn confirmed_by(self, script: String) -> HostChange {
        HostChange { confirm: Some(script), ..self }
    }
}

impl FaultContext<'_> {
    /// Such as `n1`, or `n1 and n4`.
    pub fn names(&self, nodes: &[NodeId]) -> String {
        let mut nodes = nodes.to_vec();
        nodes.sort_unstable();
        let names: Vec<&str> = nodes.iter().map(|&node| self.members[node].name()).collect();
        listed(&names)
    }

    pub fn target_names(&self) -> String {
        self.names(self.targets)
    }

    /// Such as `etcd on n1`.
    pub fn target_servers(&self) -> String {
        format!("{} on {}", self.system.name, self.target_names())
    }

    /// How much of a stall of this `length` must be seen to confirm it. The heal may cut it short.
    pub fn time_to_watch(&self, length: Duration) -> Duration {
        length.min(self.duration * 3 / 4)
    }

    /// A plan with one change on each target.
    pub fn on_targets(
        &self,
        description: String,
        change: impl Fn(NodeId) -> HostChange,
    ) -> FaultPlan {
        FaultPlan {
            description,
            targets: self.targets.to_vec(),
            changes: self.targets.iter().copied().map(change).collect(),
            ..FaultPlan::default()
        }
    }
}

impl FaultPlan {
    /// The plan's effect, as the bundle records it.
    pub fn effect(&self, system: &TestedSystem, node_names: &PerNode<String>) -> Effect {
        let name = |node: NodeId| node_names[node].clone();
        let target_names = || self.targets.iter().copied().map(name).collect();
        let mut effect = Effect {
            cuts: self.network.links.iter().map(|&(from, to)| (name(from), name(to))).collect(),
            ports: self.network.ports.clone(),
            partial: self.network.magnitude != Magnitude::Cut,
            ..Effect::default()
        };
        match self.network.magnitude {
            Magnitude::Cut => {}
            Magnitude::Loss { percent } => effect.loss_percent = Some(percent),
            Magnitude::Delay { longest } => effect.longest_delay = Some(nanos(longest)),
        }
        if self.servers.is_some() {
            effect.stops = target_names();
            effect.system = Some(system.name.clone());
        }
        if let Some(ServerEffect::Slowed { longest_stall }) = self.servers {
            effect.longest_stall = longest_stall.map(nanos);
        }
        if self.membership == Some(MembershipAction::Transfer) {
            effect.unseats = target_names();
            effect.system = Some(system.name.clone());
        }
        effect
    }
}
