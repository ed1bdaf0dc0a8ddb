//! Asks every pattern about a loss or a flap, and writes the diagnosis.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::chain::{self, EvidenceStep};
use super::diagnosis::{Diagnosis, Flap};
use super::explanation::{Explanation, cause_sentences};
use super::input::TimelineInput;
use super::known_issues::{KnownBug, Remedy};
use super::loss;
use super::loss_context::LossContext;
use super::named_pattern::NamedPattern;
use super::pattern::{BugRemark, Conclusion, FlapContext, LossTest, Scope};
use super::patterns::PATTERNS;
use super::tenure::Tenure;
use super::weigh::CauseFinder;
use crate::history::fault::Fault;
use crate::ids::NodeId;
use crate::time::Nanos;
use crate::words::{counted, format_duration};

/// A flap's evidence gives this many losses in full, and the rest in a sentence.
const LOSSES_IN_FULL: usize = 2;
/// The median length of a flap's tenures is taken from a sample of at most this size.
const MEDIAN_SAMPLE: usize = 10_000;

pub(super) struct Diagnoser<'a> {
    pub input: &'a TimelineInput,
    pub tenures: &'a [Tenure],
    pub finder: &'a CauseFinder<'a>,
}

/// What a loss or a flap is laid to.
#[derive(Clone, Copy)]
struct Attribution {
    pattern: NamedPattern,
    suspect: Option<NodeId>,
    deposed_by_nonvoter: bool,
}

impl Diagnoser<'_> {
    /// Diagnoses the loss of the tenure at `index`, in the light of its flap if it has one.
    pub fn loss(&self, index: usize, flaps: &[Flap]) -> Diagnosis {
        let loss = self.context(index);
        let mut attribution = attribute_loss(&loss);
        let is_its_flap =
            |flap: &&Flap| flap.covers(loss.time) && flap.suspect == attribution.suspect;
        if attribution.pattern.get().is_some_and(|pattern| pattern.yields_to_flap())
            && let Some(flap) = flaps.iter().find(is_its_flap)
        {
            attribution.pattern = flap.pattern;
        }
        let leader = self.input.evidence.name(loss.tenure.node);
        let term = loss.tenure.term.map(|term| format!(" in term {term}")).unwrap_or_default();
        let causes = self.finder.explain(&[index]);
        let diagnosis = Diagnosis {
            event: format!("{leader} lost the lead{term}."),
            steps: loss_evidence(&loss, attribution, &causes),
            ..self.conclude(loss.time..=loss.time, attribution, causes, Scope::Loss)
        };
        if !loss::was_asked_for(self.input, loss.tenure) {
            return diagnosis;
        }
        Diagnosis {
            summary: "It was asked to stop or to hand over.".to_owned(),
            pattern: NamedPattern::NONE.name(),
            suspect: None,
            note: None,
            remedies: Vec::new(),
            ..diagnosis
        }
    }

    /// Sums up the flap that ended the tenures at `indexes`, with a diagnosis if `in_full`.
    pub fn flap(&self, indexes: &[usize], in_full: bool) -> Flap {
        let attribution = self.attribute_flap(indexes);
        let start = self.tenures[indexes[0]].end.unwrap_or_default();
        let end = self.tenures[indexes[indexes.len() - 1]].end.unwrap_or_default();
        let diagnosis = in_full.then(|| {
            let times = counted(indexes.len(), "time", "times");
            let length = format_duration(end - start);
            Box::new(Diagnosis {
                event: format!("The leader was lost {times} in {length}."),
                steps: self.flap_evidence(indexes, attribution),
                ..self.conclude(start..=end, attribution, self.finder.explain(indexes), Scope::Flap)
            })
        });
        let suspect = diagnosis.as_ref().map_or(attribution.suspect, |found| found.suspect);
        Flap { start, end, losses: indexes.len(), pattern: attribution.pattern, suspect, diagnosis }
    }

    fn context(&self, index: usize) -> LossContext<'_> {
        LossContext::new(self.input, self.tenures, index)
    }

    fn attribute_flap(&self, indexes: &[usize]) -> Attribution {
        let losses: Vec<Attribution> =
            indexes.iter().map(|&index| attribute_loss(&self.context(index))).collect();
        let suspect = commonest(losses.iter().filter_map(|loss| loss.suspect));
        let suspects_losses =
            || indexes.iter().zip(&losses).filter(|(_, loss)| loss.suspect == suspect);

        let count_suspects_losses = |test: LossTest| {
            let passes = |&(&index, loss): &(&usize, &Attribution)| {
                test(&self.context(index), loss.pattern.get().map(|pattern| pattern.name()))
            };
            suspects_losses().filter(passes).count()
        };
        let flap =
            FlapContext { losses: losses.len(), count_suspects_losses: &count_suspects_losses };
        let pattern = NamedPattern::of_flap(&flap).unwrap_or_else(|| {
            let preferred = commonest(losses.iter().map(|loss| Reverse(loss.pattern)));
            preferred.map_or(NamedPattern::NONE, |Reverse(pattern)| pattern)
        });

        // A node that drove only a few of the losses is no suspect.
        let drove_most = 2 * suspects_losses().count() >= losses.len();
        Attribution {
            pattern,
            suspect: suspect.filter(|_| drove_most && pattern != NamedPattern::NONE),
            deposed_by_nonvoter: suspects_losses().any(|(_, loss)| loss.deposed_by_nonvoter),
        }
    }

    fn flap_evidence(&self, indexes: &[usize], attribution: Attribution) -> Vec<EvidenceStep> {
        let (first, rest) = indexes.split_at(indexes.len().min(LOSSES_IN_FULL));
        let evidence_of = |&index: &usize| {
            loss_evidence(&self.context(index), attribution, &self.finder.explain(&[index]))
        };
        let mut steps: Vec<EvidenceStep> = first.iter().flat_map(evidence_of).collect();
        steps.sort_by_key(|step| step.time);
        if let Some(&last) = rest.last() {
            let more = counted(rest.len(), "more loss", "more losses");
            let mut text = format!("{more} followed, ending with this one.");
            if let Some(median) = self.median_length(indexes) {
                text += &format!(" The median tenure lasted {}.", format_duration(median));
            }
            steps.push(EvidenceStep { text, ..chain::step_down(&self.context(last)) });
        }
        steps
    }

    fn median_length(&self, indexes: &[usize]) -> Option<Nanos> {
        let sample = indexes.iter().step_by(indexes.len() / MEDIAN_SAMPLE + 1);
        let mut lengths: Vec<Nanos> =
            sample.filter_map(|&index| self.tenures[index].length()).collect();
        lengths.sort_unstable();
        lengths.get(lengths.len().saturating_sub(1) / 2).copied()
    }

    /// All of a diagnosis but its event and its steps.
    fn conclude(
        &self,
        times: RangeInclusive<Nanos>,
        attribution: Attribution,
        causes: Vec<Explanation>,
        scope: Scope,
    ) -> Diagnosis {
        let Attribution { pattern, suspect, deposed_by_nonvoter } = attribution;
        let is_one_way = |fault: &Fault| {
            fault.effect.is_one_way()
                && fault.start <= *times.end()
                && fault.until() >= *times.start()
        };
        let has_one_way_fault =
            suspect.is_some_and(|node| self.input.faults_on(node).any(is_one_way));
        let conclusion = Conclusion {
            pattern: pattern.get().map(|pattern| pattern.name()),
            scope,
            deposed_by_nonvoter,
            has_one_way_fault,
        };

        let known_issues = &self.input.known_issues;
        let mut remarks = Vec::new();
        let mut remedies = Vec::new();
        for bug in &known_issues.bugs {
            let Some(remark) = remark_on(bug, &conclusion) else { continue };
            if remark.is_blamed {
                remedies.push(Remedy::inferred(&bug.remedy));
            }
            remarks.push(remark.text);
        }
        let is_bug_blamed = !remedies.is_empty();
        let suspects_name = suspect.map(|node| self.input.evidence.name(node));
        // Where the trouble lay with the leader, the node that deposed it did nothing wrong.
        if !causes.first().is_some_and(|cause| cause.struck_leader) {
            let has_pre_vote = self.finder.setup().has_pre_vote;
            remedies.extend(known_issues.remedies_for(pattern.name(), has_pre_vote));
            if causes.is_empty() || pattern.get().is_some_and(|found| found.has_own_cure()) {
                remedies.push(Remedy::inferred(pattern.remedy(suspects_name)));
            }
        }
        for remedy in causes.iter().flat_map(|cause| &cause.remedies) {
            if !remedies.iter().any(|listed| listed.text == remedy.text) {
                remedies.push(remedy.clone());
            }
        }
        let how = pattern.get().map(|_| pattern.summary(suspects_name, scope));
        let summary = match (cause_sentences(&causes), how) {
            (Some(why), Some(how)) => format!("{why} {how}"),
            (Some(why), None) => why,
            (None, Some(how)) if is_bug_blamed => {
                format!("The logs do not show what set this off. {how}")
            }
            (None, Some(how)) => format!("No known cause fits the logs. {how}"),
            (None, None) => "No known cause or pattern fits the evidence.".to_owned(),
        };
        Diagnosis {
            time: *times.start(),
            pattern: pattern.name(),
            suspect: causes.first().map_or(suspect, |cause| cause.main_node),
            event: String::new(),
            summary,
            causes,
            note: (!remarks.is_empty()).then(|| remarks.join(" ")),
            steps: Vec::new(),
            remedies,
        }
    }
}

fn attribute_loss(loss: &LossContext) -> Attribution {
    let (pattern, suspect) = match NamedPattern::of_loss(loss) {
        Some((pattern, suspect)) => (pattern, Some(suspect)),
        // With no pattern, only a leader that says why it stepped down makes a node a suspect.
        None => (NamedPattern::NONE, loss.challenger.filter(|_| loss.trigger.is_some())),
    };
    Attribution { pattern, suspect, deposed_by_nonvoter: loss.was_deposed_by_nonvoter() }
}

/// What led up to a loss, the loss itself, and what followed it.
fn loss_evidence(
    loss: &LossContext,
    attribution: Attribution,
    causes: &[Explanation],
) -> Vec<EvidenceStep> {
    let mut steps = match attribution.pattern.get() {
        Some(pattern) => pattern.evidence(loss, attribution.suspect),
        None => chain::lead_up(loss, attribution.suspect),
    };
    if causes.is_empty() {
        steps.extend(chain::last_signals(loss));
    }
    steps.sort_by_key(|step| step.time);
    steps.push(chain::step_down(loss));
    steps.extend(chain::aftermath(loss, attribution.suspect));
    for step in causes.iter().flat_map(|cause| &cause.evidence) {
        if !steps.iter().any(|listed| listed.source.is_some() && listed.source == step.source) {
            let later = steps.iter().position(|listed| listed.time > step.time);
            steps.insert(later.unwrap_or(steps.len()), step.clone());
        }
    }
    steps
}

/// The pattern that a bug brings about knows what to say of that bug.
fn remark_on(bug: &KnownBug, conclusion: &Conclusion) -> Option<BugRemark> {
    PATTERNS.iter().find(|pattern| pattern.name() == bug.cause)?.remark_on(bug, conclusion)
}

/// Of items that are equally common, the greatest.
fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(item, _)| item)
}
