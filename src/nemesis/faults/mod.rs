//! The kinds of fault. Each is a pure function from its aim to the scripts that carry it out.

mod overlay_down;
mod partition;

use super::schedule::Strike;
use crate::history::fault::Effect;
use crate::overlay::Member;

pub(crate) static KINDS: [Kind; 2] = [overlay_down::KIND, partition::KIND];

#[derive(Debug)]
pub(crate) struct Kind {
    pub name: &'static str,
    pub summary: &'static str,
    /// Whether it takes `direction` and `ports`.
    pub selective: bool,
    /// The programs that it needs on the hosts, each with its Debian package.
    pub tools: &'static [(&'static str, &'static str)],
    pub(super) plan: fn(&Aim) -> Plan,
}

pub(super) struct Aim<'a> {
    /// Numbers the run's faults.
    pub id: usize,
    pub strike: &'a Strike,
    pub target: usize,
    pub members: &'a [Member],
}

pub(super) struct Plan {
    pub description: String,
    /// Packets from the first member of each pair must not reach the second.
    pub cuts: Vec<(usize, usize)>,
    /// The controller loses the target, so the host's timer has to do the healing.
    pub cuts_ssh: bool,
    pub changes: Vec<Change>,
}

/// What is done on one host.
pub(super) struct Change {
    pub member: usize,
    pub apply: String,
    pub undo: String,
    /// Prints how many packets the change has dropped, where it counts them.
    pub count: Option<String>,
}

impl Aim<'_> {
    fn name(&self) -> &str {
        self.members[self.target].name()
    }

    fn outgoing(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.members.len())
            .filter(|&other| other != self.target)
            .map(|other| (self.target, other))
    }

    fn incoming(&self) -> impl Iterator<Item = (usize, usize)> {
        self.outgoing().map(|(target, other)| (other, target))
    }

    pub fn effect(&self, plan: &Plan) -> Effect {
        let name = |member: usize| self.members[member].name().to_owned();
        Effect {
            cuts: plan.cuts.iter().map(|&(from, to)| (name(from), name(to))).collect(),
            ports: self.strike.ports.clone(),
        }
    }
}
