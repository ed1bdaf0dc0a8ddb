//! Asks every cause about a loss, weighs their answers, and sums them up over many losses.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cause::{Cause, Extent, Support, Suspicion};
use super::causes::CAUSES;
use super::circumstances::{Circumstances, ClusterSignals};
use super::cluster_setup::ClusterSetup;
use super::explanation::{Confidence, Explanation};
use super::input::TimelineInput;
use super::known_issues::{Remedy, join_remedies};
use super::loss;
use super::loss_context::LossContext;
use super::signal::SignalIndex;
use super::tenure::Tenure;
use crate::ids::NodeId;
use crate::time::{Nanos, nanos};
use crate::words::listed;

/// Of more losses than this, an even sample is examined.
const MAX_EXAMINED: usize = 200;
/// A cause's evidence quotes this many of its losses.
const LOSSES_QUOTED: usize = 3;
/// A clause names this many nodes, and counts the rest.
const NODES_NAMED: usize = 4;

pub(super) struct CauseFinder<'a> {
    input: &'a TimelineInput,
    tenures: &'a [Tenure],
    cluster: ClusterSignals<'a>,
}

/// A suspicion that survived the weighing.
struct Claim {
    suspicion: Suspicion,
    time: Nanos,
    leader: NodeId,
    /// The name of the cause that was likelier for the same loss.
    behind: Option<&'static str>,
}

impl<'a> CauseFinder<'a> {
    pub fn new(input: &'a TimelineInput, tenures: &'a [Tenure]) -> CauseFinder<'a> {
        let index = SignalIndex::new(&input.evidence);
        let setup = ClusterSetup::read(input, &index);
        let mut has_log = input.evidence.per_node(false);
        for seen in input.evidence.observations.iter().filter(|seen| seen.line.is_some()) {
            has_log[seen.node] = true;
        }
        CauseFinder { input, tenures, cluster: ClusterSignals { index, setup, has_log } }
    }

    pub fn setup(&self) -> &ClusterSetup {
        &self.cluster.setup
    }

    /// Why the tenures at `indexes` were lost, likeliest first. They are in the order of their ends.
    pub fn explain(&self, indexes: &[usize]) -> Vec<Explanation> {
        let sample = indexes.iter().step_by(indexes.len().div_ceil(MAX_EXAMINED).max(1));
        let mut claims = BTreeMap::<usize, Vec<Claim>>::new();
        let mut examined = 0;
        for &index in sample {
            let context = LossContext::new(self.input, self.tenures, index);
            if loss::was_asked_for(self.input, context.tenure) {
                continue;
            }
            examined += 1;
            for (cause, claim) in weigh(&Circumstances::new(context, &self.cluster)) {
                claims.entry(cause).or_default().push(claim);
            }
        }
        let mut ranked: Vec<(usize, Vec<Claim>)> = claims.into_iter().collect();
        ranked.sort_by_key(|(_, claims)| Reverse(score(claims)));

        let is_sample = indexes.len() > MAX_EXAMINED;
        let most_claims = ranked.first().map_or(0, |(_, claims)| claims.len());
        let mut explanations = Vec::new();
        for (cause, claims) in &ranked {
            let share = share_phrase(claims.len(), examined, is_sample);
            let explanation = self.sum_up(CAUSES[*cause], claims, &share);
            // Another reading of only a few of the losses is no rival for the whole.
            if explanation.was_ever_first || 2 * claims.len() > most_claims {
                explanations.push(explanation);
            }
        }
        add_how_to_tell_apart(&mut explanations, &ranked);
        explanations
    }

    fn sum_up(&self, cause: &dyn Cause, claims: &[Claim], share: &str) -> Explanation {
        let suspicions = || claims.iter().map(|claim| &claim.suspicion);
        let is_most = |count: usize| 2 * count > claims.len();
        let nodes = by_frequency(suspicions().flat_map(|suspicion| suspicion.nodes.clone()));
        let sizes: Vec<Nanos> = suspicions().filter_map(|suspicion| suspicion.size).collect();
        let forms = by_frequency(suspicions().filter_map(|suspicion| suspicion.form));
        let extent = Extent {
            nodes: self.names(nodes.iter().map(|&(node, _)| node).collect()),
            largest_size: sizes.iter().copied().max(),
            size: median(sizes),
            form: forms.first().map(|&(form, _)| form),
            setup: self.setup(),
        };

        let stated = suspicions().filter(|suspicion| suspicion.support == Support::Stated).count();
        let at_leader = claims.iter().filter(|claim| claim.suspicion.nodes.contains(&claim.leader));
        let struck_leader = is_most(at_leader.count());
        let subject = match struck_leader && nodes.len() > 1 {
            true => format!("the leader (in turn {})", extent.nodes),
            false => extent.nodes.clone(),
        };
        let clause = cause.clause(&Extent { nodes: subject, ..extent });
        let episodes = self.episodes(claims);
        let of_system =
            self.input.known_issues.remedies_for(cause.name(), self.setup().has_pre_vote);
        let remedies = join_remedies(cause.remedies(&extent), of_system);
        Explanation {
            name: cause.name(),
            confidence: if is_most(stated) { Confidence::Shown } else { Confidence::Likely },
            main_node: nodes.first().filter(|(_, count)| is_most(*count)).map(|&(node, _)| node),
            nodes: nodes.into_iter().map(|(node, _)| node).collect(),
            struck_leader,
            size: extent.size,
            episodes: episodes.len(),
            interval: median(episodes.windows(2).map(|pair| pair[1] - pair[0]).collect()),
            was_ever_first: claims.iter().any(|claim| claim.behind.is_none()),
            rival: None,
            clause: clause + share,
            how_to_confirm: cause.how_to_confirm(),
            evidence: suspicions()
                .take(LOSSES_QUOTED)
                .flat_map(|suspicion| suspicion.steps.clone())
                .collect(),
            remedies,
            reproduction: cause.reproduction(),
        }
    }

    /// When each episode began. One strike may cost several leads, within an election of each other.
    fn episodes(&self, claims: &[Claim]) -> Vec<Nanos> {
        let gap = nanos(self.input.limits.disturbance_gap()).min(3 * self.setup().election_timeout);
        let episodes = claims.chunk_by(|earlier, later| later.time - earlier.time <= gap);
        episodes.map(|episode| episode[0].time).collect()
    }

    fn names(&self, mut nodes: Vec<NodeId>) -> String {
        let unnamed = nodes.len().saturating_sub(NODES_NAMED);
        nodes.truncate(NODES_NAMED);
        nodes.sort_unstable();
        let mut names: Vec<String> =
            nodes.iter().map(|&node| self.input.evidence.name(node).to_owned()).collect();
        if unnamed > 0 {
            names.push(format!("{unnamed} more"));
        }
        listed(&names)
    }
}

/// The causes of one loss, each with its index in [`CAUSES`], likeliest first.
///
/// Every trouble makes heartbeats late and peers silent. So a cause that a line states, or that has
/// signs of its own, takes those vaguer signs away from the causes that have nothing else.
fn weigh(loss: &Circumstances) -> Vec<(usize, Claim)> {
    let examine = |(index, cause): (usize, &&dyn Cause)| Some((index, cause.examine(loss)?));
    let mut suspicions: Vec<(usize, Suspicion)> =
        CAUSES.iter().enumerate().filter_map(examine).collect();
    suspicions.sort_by_key(|(_, suspicion)| suspicion.support);
    let Some((first, best)) = suspicions.first().map(|(index, best)| (*index, best.support)) else {
        return Vec::new();
    };
    let weakest_kept = match best {
        Support::Stated | Support::Specific => best,
        Support::Circumstantial => Support::Possible,
        Support::Possible => return Vec::new(),
    };
    suspicions.retain(|(_, suspicion)| suspicion.support <= weakest_kept);
    let claim = |(index, suspicion): (usize, Suspicion)| {
        let behind = (index != first).then(|| CAUSES[first].name());
        (index, Claim { suspicion, time: loss.loss.time, leader: loss.leader, behind })
    };
    suspicions.into_iter().map(claim).collect()
}

/// The cause that fits the most losses is the likeliest, and of two such the one more often first.
fn score(claims: &[Claim]) -> (usize, usize) {
    let weight = |claim: &Claim| if claim.suspicion.support == Support::Possible { 1 } else { 3 };
    let firsts = claims.iter().filter(|claim| claim.behind.is_none()).count();
    (claims.iter().map(weight).sum(), firsts)
}

/// Where the first cause and another mostly fit the same losses, both get the remedy of finding
/// out which it is.
fn add_how_to_tell_apart(explanations: &mut [Explanation], ranked: &[(usize, Vec<Claim>)]) {
    let Some((first, others)) = explanations.split_first_mut() else { return };
    let times_of = |name: &str| -> Vec<Nanos> {
        let of_cause = ranked.iter().filter(|(cause, _)| CAUSES[*cause].name() == name);
        of_cause.flat_map(|(_, claims)| claims).map(|claim| claim.time).collect()
    };
    let firsts_times = times_of(first.name);
    for other in others {
        let times = times_of(other.name);
        let shared = times.iter().filter(|time| firsts_times.contains(time)).count();
        if 2 * shared <= times.len() {
            continue;
        }
        other.rival = Some(first.name);
        // Two causes that lines state are both true, and need no telling apart.
        if other.confidence == Confidence::Likely {
            let remedy = Remedy::inferred(format!(
                "First tell {} from {}. For {0}, {}. For {1}, {}.",
                first.name, other.name, first.how_to_confirm, other.how_to_confirm
            ));
            first.remedies.insert(0, remedy.clone());
            other.remedies.insert(0, remedy);
        }
    }
}

/// `, before each of 5 losses`. Nothing is added for a lone loss.
fn share_phrase(fitting: usize, examined: usize, is_sample: bool) -> String {
    let losses = if is_sample { "losses that were examined" } else { "losses" };
    match examined {
        1 => String::new(),
        _ if fitting == examined => format!(", before each of {examined} {losses}"),
        _ => format!(", before {fitting} of {examined} {losses}"),
    }
}

/// Each item once with its count, the commonest first.
fn by_frequency<T: Ord>(items: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    let mut counted: Vec<(T, usize)> = counts.into_iter().collect();
    counted.sort_by_key(|&(_, count)| Reverse(count));
    counted
}

fn median(mut lengths: Vec<Nanos>) -> Option<Nanos> {
    lengths.sort_unstable();
    lengths.get(lengths.len() / 2).copied()
}
