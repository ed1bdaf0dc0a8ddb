//! What the nemesis did, as recorded and as read back.

use serde::{Deserialize, Serialize};

use super::event::Nanos;

/// One line of `faults.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum FaultEvent {
    /// Written before the fault is injected, so that a crash cannot hide it.
    Start {
        id: usize,
        kind: String,
        nodes: Vec<String>,
        description: String,
        effect: Effect,
    },
    Confirmed {
        id: usize,
        evidence: String,
    },
    /// The command that ends the fault is about to be sent.
    Heal {
        id: usize,
    },
    /// Packets pass again.
    Healed {
        id: usize,
    },
    /// Why the fault could not be injected, confirmed or healed.
    Problem {
        id: usize,
        problem: String,
    },
    Skipped {
        kind: String,
        reason: String,
    },
}

/// What a fault does to the cluster, from which follows which losses it forces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Effect {
    /// Packets from the first node of each pair do not reach the second.
    pub cuts: Vec<(String, String)>,
    /// The destination ports that are cut. Empty for all traffic.
    pub ports: Vec<u16>,
}

impl Effect {
    /// Whether `a` and `b` lack a sound two-way link on `port`.
    pub fn severs(&self, a: &str, b: &str, port: Option<u16>) -> bool {
        let on_port = self.ports.is_empty() || port.is_some_and(|port| self.ports.contains(&port));
        on_port && self.cuts.iter().any(|(x, y)| (x == a && y == b) || (x == b && y == a))
    }

    pub fn is_one_way(&self) -> bool {
        self.cuts.iter().any(|(from, to)| !self.cuts.contains(&(to.clone(), from.clone())))
    }
}

/// A fault from start to end.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Fault {
    pub kind: String,
    pub nodes: Vec<String>,
    pub description: String,
    pub start: Nanos,
    /// When healing began.
    pub end: Option<Nanos>,
    /// When packets were seen to pass again.
    pub restored: Option<Nanos>,
    pub confirmed: bool,
    pub healed: bool,
    pub evidence: Option<String>,
    pub problem: Option<String>,
    #[serde(flatten)]
    pub effect: Effect,
}

impl Fault {
    /// Joins each fault's events.
    pub fn collect<'a>(events: impl IntoIterator<Item = (Nanos, &'a FaultEvent)>) -> Vec<Fault> {
        let mut faults = std::collections::BTreeMap::<usize, Fault>::new();
        for (time, event) in events {
            let mut update =
                |id: usize, change: &dyn Fn(&mut Fault)| faults.get_mut(&id).map(change);
            match event.clone() {
                FaultEvent::Start { id, kind, nodes, description, effect } => {
                    let start = time;
                    faults.insert(
                        id,
                        Fault { kind, nodes, description, start, effect, ..Fault::default() },
                    );
                    None
                }
                FaultEvent::Confirmed { id, evidence } => {
                    update(id, &|f| (f.confirmed, f.evidence) = (true, Some(evidence.clone())))
                }
                FaultEvent::Heal { id } => update(id, &|f| f.end = Some(time)),
                FaultEvent::Healed { id } => {
                    update(id, &|f| (f.healed, f.restored) = (true, Some(time)))
                }
                FaultEvent::Problem { id, problem } => {
                    update(id, &|f| f.problem = Some(problem.clone()))
                }
                FaultEvent::Skipped { .. } => None,
            };
        }
        faults.into_values().collect()
    }

    /// When the fault stopped mattering. One that was never healed lasts for ever.
    pub fn until(&self) -> Nanos {
        self.restored.unwrap_or(Nanos::MAX)
    }
}
