//! A schedule of faults, as written and as checked. Pure.

use std::num::NonZeroU16;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::faults::{self, Kind};

/// A scenario's `nemesis` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Schedule {
    pub description: String,
    pub repeat: Option<NonZeroU16>,
    pub steps: Vec<Step>,
}

/// Either a wait or a fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Step {
    pub name: Option<String>,
    #[serde(with = "humantime_serde")]
    pub wait: Option<Duration>,
    pub fault: Option<String>,
    pub target: Option<String>,
    /// The system whose leader or follower is meant.
    pub of: Option<String>,
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    pub direction: Option<Direction>,
    pub ports: Option<Vec<Port>>,
    /// Starts the fault this long before the previous one is healed.
    #[serde(with = "humantime_serde")]
    pub overlap: Option<Duration>,
    /// Strikes the same node this many times,
    pub repeat: Option<NonZeroU16>,
    /// with this long between.
    #[serde(with = "humantime_serde")]
    pub pause: Option<Duration>,
}

/// Which of the target's packets are lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    #[default]
    Both,
    In,
    Out,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a port is a number from 1 to 65535, or a name such as \"raft\"")]
pub(crate) enum Port {
    Number(NonZeroU16),
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    /// Of the system at this place, or of the first.
    Leader(Option<usize>),
    /// Of the system at this place, or of all.
    Follower(Option<usize>),
    Node(usize),
    /// The node that this earlier move struck.
    Same(usize),
}

/// A checked step.
#[derive(Clone, Debug)]
pub(crate) enum Move {
    Wait(Duration),
    Strike(Strike),
}

#[derive(Clone, Debug)]
pub(crate) struct Strike {
    pub kind: &'static Kind,
    pub target: Target,
    pub duration: Duration,
    pub direction: Direction,
    pub ports: Vec<u16>,
    pub overlap: Duration,
    pub repeat: u16,
    pub pause: Duration,
}

/// The names that a schedule may use.
pub(crate) struct Names<'a> {
    pub nodes: &'a [String],
    pub systems: &'a [&'a str],
    pub ports: &'a [(&'a str, u16)],
    /// Without one, a fault may cut only those ports, since SSH shares the network.
    pub has_overlay: bool,
}

/// What is wrong with one key of one step.
#[derive(Debug, PartialEq)]
pub(crate) struct Flaw {
    pub step: usize,
    pub key: &'static str,
    pub problem: Problem,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Problem {
    Invalid(String),
    /// A name, and those that there are.
    Unknown(String, Vec<String>),
}

type Checked<T> = Result<T, (&'static str, Problem)>;

fn invalid<T>(key: &'static str, why: &str) -> Checked<T> {
    Err((key, Problem::Invalid(why.to_owned())))
}

fn unknown<T>(
    key: &'static str,
    name: &str,
    valid: impl IntoIterator<Item = impl ToString>,
) -> Checked<T> {
    Err((
        key,
        Problem::Unknown(name.to_owned(), valid.into_iter().map(|name| name.to_string()).collect()),
    ))
}

impl Schedule {
    /// One pass through the steps.
    pub fn moves(&self, names: &Names) -> Result<Vec<Move>, Flaw> {
        let check = |(step, _)| {
            self.check(step, names).map_err(|(key, problem)| Flaw { step, key, problem })
        };
        self.steps.iter().enumerate().map(check).collect()
    }

    fn check(&self, at: usize, names: &Names) -> Checked<Move> {
        let (step, earlier) = (&self.steps[at], &self.steps[..at]);
        if step.name.is_some() && earlier.iter().any(|other| other.name == step.name) {
            return invalid("name", "an earlier step has this name; choose another");
        }
        let Some(fault) = &step.fault else {
            let bare = Step { name: step.name.clone(), wait: step.wait, ..Step::default() };
            return match step.wait {
                Some(wait) if *step == bare => Ok(Move::Wait(wait)),
                _ => invalid("fault", "a step needs either `fault`, or `wait` and nothing else"),
            };
        };
        let Some(kind) = faults::KINDS.iter().find(|kind| kind.name == fault) else {
            return unknown("fault", fault, faults::KINDS.iter().map(|kind| kind.name));
        };
        if step.wait.is_some() {
            return invalid(
                "wait",
                "a fault lasts for its `duration`; give the wait a step of its own",
            );
        }
        let Some(duration) = step.duration.filter(|duration| !duration.is_zero()) else {
            return invalid(
                "duration",
                "a fault needs a duration above zero, such as duration = \"10s\"",
            );
        };
        if !kind.selective && (step.direction.is_some() || step.ports.is_some()) {
            let key = if step.ports.is_some() { "ports" } else { "direction" };
            return invalid(
                key,
                "this fault cuts all traffic; use fault = \"partition\" to cut some",
            );
        }
        if !kind.selective && !names.has_overlay {
            return invalid("fault", "there is no overlay to take down; use fault = \"partition\"");
        }
        let room = earlier.last().and_then(|previous| previous.duration);
        if step.overlap > room {
            return invalid(
                "overlap",
                "the step before must be a fault that lasts at least as long as the overlap",
            );
        }
        if names.nodes.len() < 2 {
            return invalid("fault", "a lone node has no link to cut; use at least 2 nodes");
        }
        Ok(Move::Strike(Strike {
            kind,
            target: target(step, earlier, names)?,
            duration,
            direction: step.direction.unwrap_or_default(),
            ports: ports(step, names)?,
            overlap: step.overlap.unwrap_or_default(),
            repeat: step.repeat.map_or(1, u16::from),
            pause: step.pause.unwrap_or(duration),
        }))
    }
}

fn target(step: &Step, earlier: &[Step], names: &Names) -> Checked<Target> {
    let system = match &step.of {
        Some(of) if !names.systems.contains(&of.as_str()) => {
            return unknown("of", of, names.systems);
        }
        of => names.systems.iter().position(|system| Some(*system) == of.as_deref()),
    };
    let Some(name) = step.target.as_deref() else {
        return invalid(
            "target",
            "a fault needs a target: \"leader\", \"follower\", a node's name or an earlier step's",
        );
    };
    let struck = |step: &Step| step.name.clone().filter(|_| step.fault.is_some());
    let node = names.nodes.iter().position(|node| node == name).map(Target::Node);
    let same =
        earlier.iter().position(|step| struck(step).as_deref() == Some(name)).map(Target::Same);
    match (name, node.or(same)) {
        ("leader", _) => Ok(Target::Leader(system)),
        ("follower", _) => Ok(Target::Follower(system)),
        (_, Some(target)) => Ok(target),
        _ => {
            let roles = ["leader", "follower"].map(String::from);
            unknown(
                "target",
                name,
                roles
                    .into_iter()
                    .chain(names.nodes.to_vec())
                    .chain(earlier.iter().filter_map(struck)),
            )
        }
    }
}

fn ports(step: &Step, names: &Names) -> Checked<Vec<u16>> {
    if step.ports.as_ref().is_some_and(Vec::is_empty) {
        return invalid("ports", "name at least one port, or leave `ports` out to cut all traffic");
    }
    let mut numbers = std::collections::BTreeSet::new();
    if step.ports.is_none() && !names.has_overlay {
        numbers.extend(names.ports.iter().map(|&(_, number)| number));
    }
    for port in step.ports.iter().flatten() {
        match port {
            Port::Number(number)
                if !names.has_overlay
                    && names.ports.iter().all(|&(_, known)| known != number.get()) =>
            {
                return invalid(
                    "ports",
                    "with no overlay, only the ports between nodes may be cut",
                );
            }
            Port::Number(number) => numbers.extend([number.get()]),
            Port::Named(name) if names.ports.iter().any(|(known, _)| known == name) => {
                numbers.extend(
                    names
                        .ports
                        .iter()
                        .filter(|(known, _)| known == name)
                        .map(|&(_, number)| number),
                );
            }
            Port::Named(name) => {
                return unknown("ports", name, names.ports.iter().map(|(known, _)| known));
            }
        }
    }
    Ok(numbers.into_iter().collect())
}

impl Target {
    /// The nodes that fit now, given each system's leader and the node that each move last struck.
    pub fn candidates(
        &self,
        nodes: usize,
        leaders: &[Option<usize>],
        struck: &[Option<usize>],
    ) -> Vec<usize> {
        match *self {
            Target::Node(node) => vec![node],
            Target::Same(step) => struck[step].into_iter().collect(),
            Target::Leader(system) => leaders[system.unwrap_or(0)].into_iter().collect(),
            Target::Follower(system) => {
                let leaders = system.map_or(leaders, |system| &leaders[system..=system]);
                // With no known leader, any node may be the leader.
                (0..nodes)
                    .filter(|&node| {
                        leaders.iter().all(|leader| leader.is_some_and(|leader| leader != node))
                    })
                    .collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_leads_no_system_and_needs_a_known_leader() {
        assert_eq!(Target::Follower(None).candidates(3, &[Some(0), Some(2)], &[]), [1]);
        assert_eq!(Target::Follower(Some(1)).candidates(3, &[Some(0), Some(2)], &[]), [0, 1]);
        assert!(Target::Follower(None).candidates(3, &[Some(0), None], &[]).is_empty());
    }

    #[test]
    fn other_targets_name_one_node() {
        assert_eq!(Target::Leader(None).candidates(3, &[Some(2), Some(0)], &[]), [2]);
        assert_eq!(Target::Same(1).candidates(3, &[None], &[None, Some(1)]), [1]);
        assert!(Target::Same(0).candidates(3, &[None], &[None]).is_empty());
    }
}
