//! Why a leader was lost: the pattern, the suspect, the chain of evidence, and what to try.

mod chain;
mod pattern;

use std::collections::BTreeMap;

use super::observation::{Fact, NodeId, Observation};
use super::{Case, Flap, Tenure};
use crate::history::fault::Fault;
use crate::time::{Nanos, SECOND};
use crate::words::{counted, format_duration};

pub(crate) use chain::Step;
pub(crate) use pattern::{Basis, KnownIssues, Pattern, RejoinBug, Remedy};

/// How long after its start a member's campaign still counts as early.
const EARLY: Nanos = 15 * SECOND;
/// How long before a loss the campaign that caused it can have begun.
const CAMPAIGN: Nanos = 5 * SECOND;

#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    pub time: Nanos,
    pub pattern: Pattern,
    pub suspect: Option<NodeId>,
    /// What happened.
    pub event: String,
    /// Why.
    pub summary: String,
    /// How this relates to a known bug.
    pub note: Option<String>,
    pub steps: Vec<Step>,
    pub remedies: Vec<Remedy>,
}

impl Diagnosis {
    pub fn text(&self) -> String {
        [&self.event, &self.summary]
            .into_iter()
            .chain(&self.note)
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub(super) struct Doctor<'a> {
    pub case: &'a Case,
    pub tenures: &'a [Tenure],
}

/// What the evidence says of one loss.
struct Symptoms {
    pattern: Pattern,
    suspect: Option<NodeId>,
    by_nonvoter: bool,
    /// The suspect dropped out during this very tenure.
    dropped_out: bool,
}

impl Doctor<'_> {
    /// Diagnoses the loss of tenure `at`, in the light of its flap if it has one.
    pub fn loss(&self, at: usize, flaps: &[Flap]) -> Diagnosis {
        let (tenure, symptoms) = (&self.tenures[at], self.symptoms(at));
        let time = tenure.end.unwrap_or_default();
        let flap = flaps.iter().find(|flap| flap.covers(time) && flap.suspect == symptoms.suspect);
        let pattern = flap
            .filter(|_| symptoms.pattern == Pattern::InflatedTerm)
            .map_or(symptoms.pattern, |flap| flap.pattern);
        let term = tenure.term.map(|term| format!(" in term {term}")).unwrap_or_default();
        let event = format!("{} lost the lead{term}.", self.case.evidence.name(tenure.node));
        Diagnosis {
            event,
            steps: self.chain(at, symptoms.suspect),
            ..self.conclude(time..=time, pattern, &symptoms, false)
        }
    }

    /// Sums up a flap from its tenures, with a full diagnosis if `in_full`.
    pub fn flap(&self, members: &[usize], in_full: bool) -> Flap {
        let all: Vec<Symptoms> = members.iter().map(|&at| self.symptoms(at)).collect();
        let suspect = commonest(all.iter().filter_map(|symptoms| symptoms.suspect));
        let share = |test: fn(&Symptoms) -> bool| {
            all.iter().filter(|s| s.suspect == suspect && test(s)).count()
        };
        let most = |count: usize| count >= 2 && 2 * count >= all.len();
        let pattern = if most(share(|s| s.pattern == Pattern::InflatedTerm && s.dropped_out)) {
            Pattern::BlinkingLink
        } else if most(share(|s| s.by_nonvoter)) {
            Pattern::NonVoterLoop
        } else {
            commonest(all.iter().map(|symptoms| symptoms.pattern)).unwrap_or(Pattern::None)
        };
        // A node that drove only a few of the losses is no suspect.
        let suspect =
            suspect.filter(|_| 2 * share(|_| true) >= all.len() && pattern != Pattern::None);
        let [start, end] =
            [0, members.len() - 1].map(|nth| self.tenures[members[nth]].end.unwrap_or_default());
        let diagnosis = in_full.then(|| {
            let symptoms = Symptoms {
                pattern,
                suspect,
                by_nonvoter: share(|s| s.by_nonvoter) > 0,
                dropped_out: false,
            };
            Box::new(Diagnosis {
                event: format!(
                    "The leader was lost {} in {}.",
                    counted(members.len(), "time", "times"),
                    format_duration(end - start)
                ),
                steps: self.flap_chain(members, suspect),
                ..self.conclude(start..=end, pattern, &symptoms, true)
            })
        });
        Flap { start, end, losses: members.len(), pattern, suspect, diagnosis }
    }

    fn symptoms(&self, at: usize) -> Symptoms {
        let (evidence, tenure) = (&self.case.evidence, &self.tenures[at]);
        let (end, closing) = (tenure.end.unwrap_or_default(), tenure.closing(evidence));
        let cause = closing.map(|seen| seen.fact).filter(|fact| fact.is_cause());
        if cause == Some(Fact::LostQuorum) {
            return Symptoms {
                pattern: Pattern::NoQuorum,
                suspect: Some(tenure.node),
                by_nonvoter: false,
                dropped_out: false,
            };
        }
        let window = self.window(at);
        let campaigns = |seen: &&Observation| {
            matches!(seen.fact, Fact::Campaigned | Fact::Won)
                && seen.node != tenure.node
                && seen.term > tenure.term
        };
        let challenger = || {
            evidence
                .during(end - CAMPAIGN..=end + SECOND / 2)
                .iter()
                .find(campaigns)
                .map(|seen| seen.node)
        };
        let Some(suspect) = closing
            .filter(|_| cause.is_some_and(|cause| cause != Fact::SawNewerLeader))
            .and_then(|seen| seen.peer)
            .or_else(challenger)
        else {
            return Symptoms {
                pattern: Pattern::None,
                suspect: None,
                by_nonvoter: false,
                dropped_out: false,
            };
        };

        let began = tenure.start.unwrap_or(Nanos::MIN);
        let restarted = |seen: &Observation| {
            seen.fact == Fact::Started && seen.node == suspect && seen.time >= began
        };
        let lost =
            |seen: &Observation| seen.fact == Fact::LostContact && seen.peer == Some(suspect);
        let dropped_out = match &self.case.run {
            Some(_) => self.faults_on(suspect).any(|fault| (began..=end).contains(&fault.start)),
            None => window.iter().any(|seen| lost(seen) && seen.time >= began),
        };
        let was_away = dropped_out
            || window.iter().any(lost)
            || self.faults_on(suspect).any(|f| f.start <= end && f.until() >= began);
        let by_nonvoter = cause == Some(Fact::OutrankedByNonvoter);
        // One failed election raises a term by one, and a split vote by two.
        let ahead = |term: Option<super::Term>, by: u32| {
            term.zip(tenure.term)
                .is_some_and(|(new, old)| new.get().saturating_sub(old.get()) >= by)
        };
        let inflated = by_nonvoter
            || (cause.is_some() && was_away)
            || window.iter().any(|seen| {
                (seen.node == suspect || seen.peer == Some(suspect))
                    && seen.fact != Fact::Canvassed
                    && ahead(seen.term, 2)
            })
            || (cause.is_some()
                && self.tenures.get(at + 1).is_some_and(|next| ahead(next.term, 3)));
        let pattern = match (evidence.during(end - EARLY..=end).iter().any(restarted), inflated) {
            (true, _) if !by_nonvoter => Pattern::EarlyCampaign,
            (_, true) => Pattern::InflatedTerm,
            _ => Pattern::None,
        };
        Symptoms {
            pattern,
            suspect: Some(suspect).filter(|_| pattern != Pattern::None || cause.is_some()),
            by_nonvoter,
            dropped_out,
        }
    }

    /// What was observed from the loss before that of tenure `at` up to its own.
    fn window(&self, at: usize) -> &[Observation] {
        let end = self.tenures[at].end.unwrap_or_default();
        self.case.evidence.during(self.window_start(at)..=end)
    }

    fn window_start(&self, at: usize) -> Nanos {
        let previous = at.checked_sub(1).and_then(|before| self.tenures[before].end);
        previous.map_or(Nanos::MIN, |end| end + 1).min(self.tenures[at].start.unwrap_or(Nanos::MAX))
    }

    fn faults_on(&self, node: NodeId) -> impl Iterator<Item = &Fault> {
        let name = self.case.evidence.name(node);
        let faults = self.case.run.iter().flat_map(|run| &run.faults);
        faults.filter(move |fault| fault.nodes.iter().any(|target| target == name))
    }

    fn conclude(
        &self,
        times: std::ops::RangeInclusive<Nanos>,
        pattern: Pattern,
        symptoms: &Symptoms,
        many: bool,
    ) -> Diagnosis {
        let name = symptoms.suspect.map(|node| self.case.evidence.name(node));
        let one_way = |fault: &Fault| {
            fault.effect.is_one_way()
                && fault.start <= *times.end()
                && fault.until() >= *times.start()
        };
        let imitated = symptoms.suspect.is_some_and(|node| self.faults_on(node).any(one_way));
        let looping = pattern == Pattern::NonVoterLoop
            || (pattern == Pattern::InflatedTerm && many && imitated);

        let mut remedies = Vec::new();
        let note = self.case.known_issues.rejoin_bug.as_ref().and_then(|bug| {
            let RejoinBug { name: bug_name, affected, upgrade, .. } = bug;
            let mut advise = || remedies.push(Remedy::new(*upgrade, Basis::Inferred));
            match &bug.build {
                _ if looping && imitated => Some(format!(
                    "The one-way cut imitates {bug_name} by leaving the vote requests unheard, on any version. So it cannot test the fix for that bug: only a plain outage can."
                )),
                Some((build, true)) if looping || symptoms.by_nonvoter => {
                    advise();
                    Some(format!("{build} has {bug_name}, which causes this loop."))
                }
                None if looping => {
                    advise();
                    Some(format!("This fits {bug_name}, which is in {affected}. The logs do not show the version."))
                }
                Some((build, false)) if looping => Some(format!(
                    "{build} does not have the known bug that causes this loop, so look for a link that carries the suspect's traffic one way only."
                )),
                _ => None,
            }
        });
        let fitting = self
            .case
            .known_issues
            .remedies
            .iter()
            .filter(|(patterns, _)| patterns.contains(&pattern));
        remedies.extend(fitting.map(|(_, remedy)| remedy.clone()));
        remedies.push(Remedy::new(pattern.remedy(name), Basis::Inferred));
        Diagnosis {
            time: *times.start(),
            pattern,
            suspect: symptoms.suspect,
            event: String::new(),
            summary: pattern.summary(name, many),
            note,
            steps: Vec::new(),
            remedies,
        }
    }
}

fn commonest<T: Ord + Copy>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(item, _)| item)
}
