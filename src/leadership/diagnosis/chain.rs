//! The steps that led to a loss, in plain words, each with its log line.

use serde::Serialize;

use super::Doctor;
use crate::leadership::observation::{Fact, NodeId, Observation, Source};
use crate::time::Nanos;
use crate::words::{counted, format_duration};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Step {
    pub time: Nanos,
    pub text: String,
    /// None for what the controller did or saw.
    pub source: Option<Source>,
}

impl Doctor<'_> {
    fn step(&self, seen: &Observation, text: String) -> Step {
        Step { time: seen.time, text, source: self.case.evidence.source(seen) }
    }

    pub(super) fn chain(&self, at: usize, suspect: Option<NodeId>) -> Vec<Step> {
        let (evidence, tenure) = (&self.case.evidence, &self.tenures[at]);
        let mut steps = match suspect {
            Some(suspect) if suspect == tenure.node => self.isolation(at),
            Some(suspect) => self.absence(at, suspect),
            None => Vec::new(),
        };
        steps.sort_by_key(|step| step.time);
        steps.push(self.fall(at));
        if let Some((next, gap)) =
            self.tenures.get(at + 1).and_then(|next| Some((next, next.start? - tenure.end?)))
        {
            let term =
                next.term.map_or("the next election".to_owned(), |term| format!("term {term}"));
            let after = if gap > 0 {
                format!(", after {} without a leader", format_duration(gap))
            } else {
                String::new()
            };
            steps.push(self.step(
                next.opening(evidence),
                format!("{} won {term}{after}.", evidence.name(next.node)),
            ));
            let during_next =
                evidence.during(next.start.unwrap_or_default()..=next.end.unwrap_or(Nanos::MAX));
            let promoted =
                during_next.iter().find(|seen| seen.fact == Fact::Promoted && seen.peer == suspect);
            steps.extend(promoted.zip(suspect).map(|(seen, node)| {
                self.step(seen, format!("{} was promoted to a voter again.", evidence.name(node)))
            }));
        }
        steps
    }

    /// The first two losses in full, then the rest in a sentence.
    pub(super) fn flap_chain(&self, members: &[usize], suspect: Option<NodeId>) -> Vec<Step> {
        let (told, rest) = members.split_at(members.len().min(2));
        let mut steps: Vec<Step> = told.iter().flat_map(|&at| self.chain(at, suspect)).collect();
        steps.sort_by_key(|step| step.time);
        if let Some(&last) = rest.last() {
            let sample = members.iter().step_by(members.len() / 10_000 + 1);
            let mut lengths: Vec<Nanos> =
                sample.filter_map(|&at| self.tenures[at].length()).collect();
            lengths.sort_unstable();
            let median = lengths.get(lengths.len().saturating_sub(1) / 2);
            let typical = median
                .map(|&length| format!(" The median tenure lasted {}.", format_duration(length)));
            let more = counted(rest.len(), "more loss", "more losses");
            let text =
                format!("{more} followed, ending with this one.{}", typical.unwrap_or_default());
            steps.push(Step { text, ..self.fall(last) });
        }
        steps
    }

    fn fall(&self, at: usize) -> Step {
        let (evidence, tenure) = (&self.case.evidence, &self.tenures[at]);
        let leader = evidence.name(tenure.node);
        let after = tenure
            .length()
            .map(|length| format!(" after leading for {}", format_duration(length)))
            .unwrap_or_default();
        let Some(seen) = tenure.closing(evidence) else {
            let text = format!("{leader} was replaced{after}; its own log does not say why.");
            return Step { time: tenure.end.unwrap_or_default(), text, source: None };
        };
        let peer = seen.peer.map_or("another node", |peer| evidence.name(peer));
        let what = match seen.fact {
            Fact::OutrankedByNonvoter => {
                format!("met a newer term at the non-voter {peer}, and stepped down")
            }
            Fact::Outranked | Fact::SawNewerTerm | Fact::SawNewerLeader => {
                let term =
                    seen.term.map_or("a newer term".to_owned(), |term| format!("term {term}"));
                format!("met {term} at {peer}, and stepped down")
            }
            Fact::LostQuorum => "heard from no majority of the voters, and stepped down".to_owned(),
            Fact::Exited | Fact::Stopping => "stopped".to_owned(),
            Fact::Started => "started again with no sign of a shutdown".to_owned(),
            _ => "stepped down".to_owned(),
        };
        self.step(seen, format!("{leader} {what}{after}."))
    }

    /// The peers that a leader lost before it lost its quorum.
    fn isolation(&self, at: usize) -> Vec<Step> {
        let (evidence, leader) = (&self.case.evidence, self.tenures[at].node);
        let last_loss_of = |peer: NodeId| {
            let lost = |seen: &&Observation| {
                seen.fact == Fact::LostContact && (seen.node, seen.peer) == (leader, Some(peer))
            };
            let text =
                format!("{} could not reach {}.", evidence.name(leader), evidence.name(peer));
            self.window(at).iter().rfind(lost).map(|seen| self.step(seen, text))
        };
        evidence.ids().filter_map(last_loss_of).collect()
    }

    /// What the suspect went through since the loss before.
    fn absence(&self, at: usize, suspect: NodeId) -> Vec<Step> {
        let (evidence, tenure, window) = (&self.case.evidence, &self.tenures[at], self.window(at));
        let (name, times) =
            (evidence.name(suspect), self.window_start(at)..=tenure.end.unwrap_or_default());
        let mut steps = Vec::new();
        for fault in self.faults_on(suspect) {
            let began = (Some(fault.start), format!("Fault: {}.", fault.description));
            let healed = (fault.restored, format!("Healed: {}.", fault.description));
            let moments = [began, healed]
                .into_iter()
                .filter_map(|(time, text)| Some((time.filter(|t| times.contains(t))?, text)));
            steps.extend(moments.map(|(time, text)| Step { time, text, source: None }));
        }

        let about = |fact: Fact| {
            window.iter().filter(move |seen| seen.fact == fact && seen.peer == Some(suspect))
        };
        let by = |fact: Fact| {
            window.iter().filter(move |seen| seen.fact == fact && seen.node == suspect)
        };
        // A cluster's first moments are full of lost contacts and failed elections.
        let settled =
            |seen: &&Observation| tenure.start.is_none_or(|start| at > 0 || seen.time > start);
        let returned = about(Fact::RegainedContact).rfind(settled);
        let lost = about(Fact::LostContact).find(settled);
        let told = [
            (lost, "lost contact with NAME"),
            (about(Fact::Removed).next_back(), "removed NAME from the cluster"),
            (
                returned.filter(|back| {
                    lost.is_none_or(|lost| lost.time < back.time)
                        && (lost.is_some() || tenure.start.is_none())
                }),
                "saw NAME again",
            ),
            (about(Fact::AddedNonvoter).rfind(settled), "added NAME back as a non-voter"),
            (about(Fact::RefusedNonvoter).next_back(), "refused NAME a vote, as it is not a voter"),
            (by(Fact::Started).rfind(settled), "started"),
        ];
        for (seen, what) in told {
            steps.extend(seen.map(|seen| {
                self.step(
                    seen,
                    format!("{} {}.", evidence.name(seen.node), what.replace("NAME", name)),
                )
            }));
        }
        let campaigns = || by(Fact::Campaigned).filter(settled);
        if let Some(last) = campaigns().next_back() {
            let reached = last
                .term
                .map(|term| format!(", which inflated its term to {term}"))
                .unwrap_or_default();
            let stayed = tenure
                .term
                .map(|term| format!(" while the cluster's was {term}"))
                .unwrap_or_default();
            let count = counted(campaigns().count(), "election", "elections");
            steps.push(
                self.step(last, format!("{name} had called {count} in vain{reached}{stayed}.")),
            );
        }
        steps
    }
}
