//! What the nemesis did, as recorded and as read back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::{Nanos, nanos};

/// Written into each server's log when its host's clock jumps. The shift follows, in milliseconds.
pub(crate) const CLOCK_MARK: &str = "keelhaul shifted the clock by";

/// The `problem` of a `command` fault that has no `confirm`. It is part of the bundle's format.
pub(crate) const EFFECT_NOT_LOOKED_FOR: &str =
    "it has no `confirm`, so its effect was not looked for";

/// TCP stalls for over a second once a packet is lost three times running. With fewer packets lost
/// than this, a busy link goes for many minutes without that.
const LEAST_DISRUPTIVE_LOSS_PERCENT: u8 = 5;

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
    /// Whether a damaged member that was to stay in its cluster could, or had to be replaced.
    DamageSettled {
        id: usize,
        is_kept: bool,
    },
    /// The command that ends the fault is about to be sent.
    Heal {
        id: usize,
    },
    /// Its effect was seen to be gone.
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
        /// It came from a random mix, which needs no single one of its steps.
        #[serde(default)]
        optional: bool,
    },
    /// A `check` step of the schedule did not hold.
    Unmet {
        text: String,
    },
}

/// What a fault does to the cluster. It decides which losses of the lead the fault excuses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Effect {
    /// Packets from the first node of each pair do not reach the second.
    pub cuts: Vec<(String, String)>,
    /// The destination ports that are cut. Empty for all traffic.
    pub ports: Vec<u16>,
    /// The links are lossy or slow, and so unsound, but not dead.
    pub partial: bool,
    /// The share of the packets that a partial fault drops.
    pub loss_percent: Option<u8>,
    /// The longest that a partial fault holds a packet.
    pub longest_delay: Option<Nanos>,
    /// The nodes that are stopped, paused, slowed, removed or damaged.
    pub stops: Vec<String>,
    /// The longest that those nodes are held up, where they are only slowed and that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_stall: Option<Nanos>,
    /// The nodes that are told to hand the lead over.
    pub unseats: Vec<String>,
    /// The system that `stops` and `unseats` are about. None for every system.
    pub system: Option<String>,
}

/// One cluster, as far as it takes to tell who can lead it under some faults.
pub(crate) struct Quorum<'a> {
    pub system: &'a str,
    pub voters: Vec<&'a str>,
    /// Only cuts of this port take a leader's majority.
    pub raft_port: u16,
}

impl Quorum<'_> {
    /// Whether, under these effects, `leader` runs and has sound two-way links to a majority of
    /// the voters.
    pub fn can_lead(&self, leader: &str, effects: &[&Effect]) -> bool {
        let runs = |node: &str| !effects.iter().any(|effect| effect.disables(self.system, node));
        let is_linked = |voter: &str| {
            !effects.iter().any(|effect| effect.severs(leader, voter, Some(self.raft_port)))
        };
        let supporters = self.voters.iter().filter(|voter| runs(voter) && is_linked(voter)).count();
        runs(leader) && 2 * supporters > self.voters.len()
    }
}

impl Effect {
    /// Whether the fault slows the traffic or the servers too little to cost a leader its majority.
    pub fn is_mild(&self, election_timeout: Nanos) -> bool {
        // hashicorp/raft's leader steps down after half a timeout without a reply, and waits up to
        // a fifth of one between heartbeats. So only a round trip of a quarter or more matters.
        let is_short = |delay: Nanos| delay < election_timeout / 8;
        self.loss_percent.is_some_and(|percent| percent < LEAST_DISRUPTIVE_LOSS_PERCENT)
            || self.longest_delay.is_some_and(is_short)
            || self.longest_stall.is_some_and(is_short)
    }

    pub fn is_of_unknown_size(&self) -> bool {
        self.partial && self.loss_percent.is_none() && self.longest_delay.is_none()
    }

    /// Older bundles give a partial fault's size only in its description, which is either
    /// `5% of packets … dropped` or `packets … delayed by 1.5 s`. They do not give the jitter,
    /// which is less than the delay.
    fn with_size_from(mut self, description: &str) -> Effect {
        if self.is_of_unknown_size() {
            let percent = description.split_once("% of packets ").map(|(percent, _)| percent);
            self.loss_percent = percent.and_then(|percent| percent.parse().ok());
            let delay = description.rsplit_once(" delayed by ").map(|(_, delay)| delay);
            let delay = delay.and_then(|delay| humantime::parse_duration(delay).ok());
            self.longest_delay = delay.map(|delay| nanos(delay).saturating_mul(2));
        }
        self
    }

    /// Whether `a` and `b` lack a sound two-way link on `port`.
    pub fn severs(&self, a: &str, b: &str, port: Option<u16>) -> bool {
        let on_port = self.ports.is_empty() || port.is_some_and(|port| self.ports.contains(&port));
        on_port && self.cuts_between(a, b)
    }

    /// Whether any traffic between `a` and `b` is cut, in either direction.
    pub fn cuts_between(&self, a: &str, b: &str) -> bool {
        self.cuts.iter().any(|(from, to)| (from == a && to == b) || (from == b && to == a))
    }

    pub fn concerns(&self, system: &str) -> bool {
        self.system.as_deref().is_none_or(|own| own == system)
    }

    pub fn disables(&self, system: &str, node: &str) -> bool {
        self.concerns(system) && self.stops.iter().any(|stopped| stopped == node)
    }

    pub fn is_one_way(&self) -> bool {
        self.cuts.iter().any(|(from, to)| !self.cuts.contains(&(to.clone(), from.clone())))
    }
}

pub(crate) fn fate_of_damaged_member(is_kept: bool) -> &'static str {
    if is_kept {
        "the member runs with the damage, and stays in the cluster"
    } else {
        "the member would not run with the damage, and is replaced"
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
    /// When its effect was seen to be gone.
    pub restored: Option<Nanos>,
    pub confirmed: bool,
    /// When its effect was seen.
    #[serde(skip)]
    pub confirmed_at: Option<Nanos>,
    pub healed: bool,
    /// Its node went on with damaged data after the heal.
    #[serde(skip)]
    pub left_damage: bool,
    pub evidence: Option<String>,
    pub problem: Option<String>,
    #[serde(flatten)]
    pub effect: Effect,
}

impl Fault {
    /// Joins the events of each fault. An event whose fault has no start is ignored.
    pub fn collect<'a>(events: impl IntoIterator<Item = (Nanos, &'a FaultEvent)>) -> Vec<Fault> {
        let mut faults = BTreeMap::new();
        for (time, event) in events {
            match event {
                FaultEvent::Start { id, kind, nodes, description, effect } => {
                    let fault = Fault {
                        kind: kind.clone(),
                        nodes: nodes.clone(),
                        description: description.clone(),
                        start: time,
                        effect: effect.clone().with_size_from(description),
                        ..Fault::default()
                    };
                    faults.insert(*id, fault);
                }
                FaultEvent::Confirmed { id, evidence } => {
                    faults.entry(*id).and_modify(|fault| fault.note_confirmed(time, evidence));
                }
                FaultEvent::DamageSettled { id, is_kept } => {
                    faults.entry(*id).and_modify(|fault| fault.note_damage_settled(*is_kept));
                }
                FaultEvent::Heal { id } => {
                    faults.entry(*id).and_modify(|fault| fault.end = Some(time));
                }
                FaultEvent::Healed { id } => {
                    faults.entry(*id).and_modify(|fault| fault.note_healed(time));
                }
                FaultEvent::Problem { id, problem } => {
                    faults.entry(*id).and_modify(|fault| fault.note_problem(problem));
                }
                FaultEvent::Skipped { .. } | FaultEvent::Unmet { .. } => {}
            }
        }
        faults.into_values().collect()
    }

    fn note_confirmed(&mut self, time: Nanos, evidence: &str) {
        self.confirmed = true;
        self.confirmed_at = Some(time);
        self.evidence = Some(evidence.to_owned());
    }

    fn note_damage_settled(&mut self, is_kept: bool) {
        self.left_damage = is_kept;
        if let Some(evidence) = &mut self.evidence {
            *evidence += &format!("; {}", fate_of_damaged_member(is_kept));
        }
    }

    fn note_healed(&mut self, time: Nanos) {
        self.healed = true;
        self.restored = Some(time);
    }

    fn note_problem(&mut self, problem: &str) {
        self.problem = Some(problem.to_owned());
        // Older bundles record a command without `confirm` as confirmed, by its exit status.
        if self.was_not_looked_for() {
            self.confirmed = false;
            self.evidence = None;
        }
    }

    /// Whether it was injected without error, but gives no way to confirm its effect.
    pub fn was_not_looked_for(&self) -> bool {
        self.problem.as_deref() == Some(EFFECT_NOT_LOOKED_FOR)
    }

    pub fn is_active_at(&self, moment: Nanos) -> bool {
        (self.start..=self.until()).contains(&moment)
    }

    /// When the fault stopped mattering. One that was never healed lasts for ever.
    pub fn until(&self) -> Nanos {
        self.restored.unwrap_or(Nanos::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    #[test]
    fn an_older_bundles_partial_fault_gets_its_size_from_its_description() {
        let is_mild = |description: &str| {
            let effect = Effect { partial: true, ..Effect::default() }.with_size_from(description);
            (!effect.is_of_unknown_size()).then(|| effect.is_mild(SECOND))
        };
        assert_eq!(is_mild("1% of packets to and from n1 dropped on port 2380"), Some(true));
        assert_eq!(is_mild("80% of packets from n1 dropped"), Some(false));
        assert_eq!(is_mild("packets to n1 delayed by 2 ms"), Some(true));
        assert_eq!(is_mild("packets to n1 delayed by 1.5 s"), Some(false));
        assert_eq!(is_mild("something else"), None);
    }
}
