//! The kinds of fault. Each is a pure function from its aim to the scripts that carry it out.

mod clock;
mod command;
mod disk;
mod links;
mod membership;
mod network;
mod overlay_down;
mod process;

use super::Server;
use super::schedule::FaultStep;
use super::validate::{Setting, Subject};
use crate::config_error::{Checked, require};
use crate::history::fault::Effect;
use crate::overlay::Member;
use crate::time::nanos;
use crate::words::listed;

pub(super) use command::users_script;

pub(crate) static KINDS: [Kind; 14] = [
    overlay_down::KIND,
    network::PARTITION,
    network::LOSS,
    network::DELAY,
    process::KILL,
    process::RESTART,
    process::PAUSE,
    process::UPGRADE,
    membership::REMOVE,
    membership::TRANSFER,
    clock::KIND,
    disk::FULL,
    disk::CORRUPT,
    command::KIND,
];

#[derive(Debug)]
pub(crate) struct Kind {
    pub name: &'static str,
    pub summary: &'static str,
    /// The keys that it takes beside those of every fault.
    pub keys: &'static [&'static str],
    /// With no `duration`, it is healed as soon as it is confirmed.
    pub may_be_instant: bool,
    /// The programs that it needs on the hosts, each with its Debian package.
    pub tools: &'static [(&'static str, &'static str)],
    pub needs: Option<Need>,
    pub(super) admits: fn(&FaultStep, &Setting) -> Checked<()>,
    pub(super) plan: fn(&FaultContext) -> Plan,
}

/// What the run must see to before a fault of some kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    Netem,
    /// The host's clock is not the controller's.
    OwnClock,
    /// The server's data is on a small file system of its own.
    OwnDisk,
}

pub(super) struct FaultContext<'a> {
    /// Numbers the run's faults.
    pub id: usize,
    pub strike: &'a FaultStep,
    pub targets: &'a [usize],
    /// The other nodes, shuffled by the seed.
    pub others: Vec<usize>,
    pub leader: Option<usize>,
    pub members: &'a [Member],
    pub subject: &'a Subject,
    pub servers: &'a [Server],
}

#[derive(Default)]
pub(super) struct Plan {
    pub description: String,
    pub targets: Vec<usize>,
    /// Packets from the first member of each pair must not reach the second,
    pub cuts: Vec<(usize, usize)>,
    /// or only some of them, or late.
    pub partial: bool,
    /// The controller loses the target, so the host's timer has to do the healing.
    pub cuts_ssh: bool,
    pub blow: Option<Blow>,
    pub errand: Option<MembershipAction>,

    /// It is healed only once its witnesses fail.
    pub witnesses_heal: bool,
    /// Nothing is known that would show its effect.
    pub cannot_be_confirmed: bool,
    pub changes: Vec<Change>,
}

/// What a fault does to its targets' servers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blow {
    Ends,
    /// They may stall or exit.
    Impairs,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MembershipAction {
    Remove {
        wipe: bool,
    },
    /// At the heal, the member is replaced by an empty one.
    Replace,
    Transfer,
}

/// What is done on one host.
#[derive(Default)]
pub(super) struct Change {
    pub member: usize,
    pub apply: String,
    pub undo: String,
    /// Prints how many packets the change has dropped.
    pub count: Option<String>,
    /// Succeeds only while the effect is there, and says what it saw.
    pub witness: Option<String>,
}

impl FaultContext<'_> {
    /// `n1`, `n1 and n4`
    fn names(&self, nodes: &[usize]) -> String {
        let mut nodes = nodes.to_vec();
        nodes.sort_unstable();
        let names: Vec<&str> = nodes.iter().map(|&node| self.members[node].name()).collect();
        listed(&names)
    }

    /// `etcd on n1`
    fn label(&self) -> String {
        format!("{} on {}", self.subject.name, self.names(self.targets))
    }

    /// A plan with one change on each target.
    fn on_targets(&self, description: String, change: impl Fn(usize) -> Change) -> Plan {
        let changes =
            self.targets.iter().map(|&member| Change { member, ..change(member) }).collect();
        Plan { description, targets: self.targets.to_vec(), changes, ..Plan::default() }
    }

    pub fn effect(&self, plan: &Plan) -> Effect {
        let name = |member: usize| self.members[member].name().to_owned();
        let targets =
            |meant: bool| plan.targets.iter().filter(|_| meant).map(|&node| name(node)).collect();
        let unseats = plan.errand == Some(MembershipAction::Transfer);
        let step = &self.strike.step;
        Effect {
            cuts: plan.cuts.iter().map(|&(from, to)| (name(from), name(to))).collect(),
            ports: self.strike.ports.clone(),
            partial: plan.partial,
            loss_percent: step.percent,
            longest_delay: step.delay.map(|delay| nanos(delay + step.jitter.unwrap_or_default())),
            stops: targets(plan.blow.is_some()),
            unseats: targets(unseats),
            system: (plan.blow.is_some() || unseats).then(|| self.subject.name.to_owned()),
        }
    }
}

fn deployed(strike: &FaultStep, setting: &Setting) -> Checked<()> {
    let why = "this fault is only for servers that keelhaul deploys; a running cluster takes `restart`, `command` and the network's faults";
    require(setting.systems[strike.system].is_deployed, "fault", why)
}

fn one_target(strike: &FaultStep, why: &str) -> Checked<()> {
    require(!strike.is_on_several, "target", why)
}

/// For the faults whose heal adds a member, which needs all the others to be there.
fn replaceable(strike: &FaultStep, setting: &Setting) -> Checked<()> {
    deployed(strike, setting)?;
    require(
        setting.nodes.len() >= 3,
        "fault",
        "the others must keep a majority; use at least 3 nodes",
    )?;
    one_target(strike, "members are replaced one at a time; aim at one node, or at \"each\"")
}
