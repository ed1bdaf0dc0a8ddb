//! Finding a clock that is off, from the order that terms give to the lines of different servers.
//!
//! A term is won before anyone hears of that, and before a later term is won. Where the times say
//! otherwise, a clock is off. News of an election also travels fast, so the delay with which a
//! server seems to hear of every election tells by how much.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::ids::NodeId;
use crate::leadership::{Fact, Observation, Term};
use crate::time::{Nanos, SECOND};

/// This many observations of each server are enough to judge its clock.
const SAMPLE: usize = 1000;
/// Clocks that differ by less than this are left alone.
const TOLERANCE: Nanos = SECOND / 2;
/// News of an election comes within this time to a server that is well.
const NEWS_DELAY: Nanos = SECOND;
/// A stalled server may log its win, or hear of another's, this late with a clock that is right.
const STALL: Nanos = 5 * SECOND;
/// Terms that go back by longer than this are more likely those of a cluster that was rebuilt.
const SAME_CLUSTER: Nanos = 600 * SECOND;
/// No wrong time zone is further off than this.
const WIDEST_ZONE: Nanos = 26 * 3600 * SECOND;
/// How many pieces of news are lined up with the wins. Each has a bit in a mask.
const MOST_NEWS: usize = u32::BITS as usize;
/// With more winners than this, the logs are not of one cluster.
const MOST_WINNERS: usize = 64;

pub(super) enum ClockFinding {
    /// `shift` was added to the times of `node`, to agree with the clock of `other`.
    Shifted { node: NodeId, other: NodeId, shift: Nanos, bounds: Option<RangeInclusive<Nanos>> },
    /// The terms contradict the times of these two, and no constant shift mends that.
    Contradiction { nodes: [NodeId; 2] },
}

/// Two events that happened in this order.
struct Order {
    first: Observation,
    second: Observation,
    /// The second is news of the first.
    is_news: bool,
}

struct Proposal {
    node: NodeId,
    other: NodeId,
    shift: Nanos,
    /// The shifts that would do, if no news tells which is right.
    bounds: Option<RangeInclusive<Nanos>>,
    /// How many facts the shift mends.
    support: usize,
}

/// The observations that say anything about clocks.
struct Sample {
    observations: Vec<Observation>,
    tolerance: Nanos,
}

/// Shifts the times of each server whose clock is off. `resolution` is that of the coarsest log.
pub(super) fn correct(observations: &mut [Observation], resolution: Nanos) -> Vec<ClockFinding> {
    let mut sample = Sample::take(observations, resolution);
    let mut nodes: Vec<NodeId> = sample.observations.iter().map(|seen| seen.node).collect();
    nodes.sort_unstable();
    nodes.dedup();
    let mut findings = Vec::new();
    // Each round mends one clock, and leaves at least one as it is.
    while let Some(orders) = sample.orders() {
        let proposals =
            nodes.iter().take(MOST_WINNERS).filter_map(|&node| sample.propose(node, &orders));
        let Some(best) = proposals.max_by_key(|proposal| proposal.support) else {
            let broken = orders.iter().find(|order| order.is_contradicted(sample.tolerance));
            let nodes = broken.map(|order| [order.first.node, order.second.node]);
            findings.extend(nodes.map(|nodes| ClockFinding::Contradiction { nodes }));
            break;
        };
        let Proposal { node, other, shift, bounds, .. } = best;
        let all = observations.iter_mut().chain(&mut sample.observations);
        all.filter(|seen| seen.node == node).for_each(|seen| seen.time += shift);
        nodes.retain(|&unmoved| unmoved != node);
        findings.push(ClockFinding::Shifted { node, other, shift, bounds });
    }
    findings
}

impl Order {
    /// By how much the times have the second event before the first.
    fn reversal(&self) -> Nanos {
        self.first.time - self.second.time
    }

    fn is_broken(&self, tolerance: Nanos) -> bool {
        self.reversal() > if self.is_news { tolerance } else { STALL }
    }

    fn is_contradicted(&self, tolerance: Nanos) -> bool {
        self.is_broken(tolerance) && self.reversal() <= SAME_CLUSTER
    }
}

impl Sample {
    fn take(observations: &[Observation], resolution: Nanos) -> Sample {
        use Fact::{Campaigned, HeardElected, SawNewerLeader, SawNewerTerm, Won};
        let mut counts = FxHashMap::<NodeId, usize>::default();
        let is_wanted = |seen: &&Observation| {
            matches!(seen.fact, Won | Campaigned | HeardElected | SawNewerLeader | SawNewerTerm)
                && {
                    let count = counts.entry(seen.node).or_default();
                    *count += 1;
                    *count <= SAMPLE
                }
        };
        let observations = observations.iter().filter(is_wanted).copied().collect();
        Sample { observations, tolerance: TOLERANCE + resolution }
    }

    fn with_fact(&self, fact: Fact) -> impl Iterator<Item = &Observation> {
        self.observations.iter().filter(move |seen| seen.fact == fact)
    }

    /// None if a term was won twice, since terms then give no order.
    fn orders(&self) -> Option<Vec<Order>> {
        let mut wins = BTreeMap::<Term, Observation>::new();
        // A server enters a term with its campaign, whose observation a win replaces.
        let mut entries = FxHashMap::<(NodeId, Term), Observation>::default();
        for seen in self.with_fact(Fact::Campaigned) {
            entries.extend(seen.term.map(|term| ((seen.node, term), *seen)));
        }
        for win in self.with_fact(Fact::Won) {
            let earlier = win.term.and_then(|term| wins.insert(term, *win));
            if earlier.is_some_and(|earlier| (earlier.node, earlier.time) != (win.node, win.time)) {
                return None;
            }
        }
        let successions = wins.values().zip(wins.values().skip(1));
        let mut orders: Vec<Order> =
            successions.map(|(&first, &second)| Order { first, second, is_news: false }).collect();
        for &second in &self.observations {
            let Some((peer, term)) = second.peer.zip(second.term) else { continue };
            let first = match second.fact {
                Fact::SawNewerTerm => entries.get(&(peer, term)),
                _ => wins.get(&term).filter(|win| win.node == peer),
            };
            orders.extend(first.map(|&first| Order { first, second, is_news: true }));
        }
        Some(orders)
    }

    /// The shift of one server's times that mends all that is wrong with them, if there is one.
    fn propose(&self, node: NodeId, orders: &[Order]) -> Option<Proposal> {
        let across = || orders.iter().filter(|order| order.first.node != order.second.node);
        let incoming = || across().filter(|order| order.second.node == node);
        let outgoing = || across().filter(|order| order.first.node == node);
        let least = incoming().map(Order::reversal).max();
        let most = outgoing().map(|order| -order.reversal()).min();
        let allowed = least.map_or(Nanos::MIN, |least| least - self.tolerance)
            ..=most.map_or(Nanos::MAX, |most| most + self.tolerance);
        let broken: Vec<&Order> =
            incoming().chain(outgoing()).filter(|order| order.is_broken(self.tolerance)).collect();

        if let Some(aligned) = self.align_news(node, &allowed)
            && (!broken.is_empty() || (aligned.support >= 3 && aligned.shift.abs() > STALL))
        {
            // The orders are exact, where news is only prompt.
            let shift = aligned.shift.max(least.unwrap_or(Nanos::MIN));
            let shift = shift.min(most.unwrap_or(Nanos::MAX));
            return Some(Proposal { shift, support: aligned.support + broken.len(), ..aligned });
        }
        let order = broken.first()?;
        let other = if order.first.node == node { order.second.node } else { order.first.node };
        let bounds = least?..=most?;
        let shift = bounds.start().midpoint(*bounds.end());
        let is_sound = !allowed.is_empty() && shift.abs() <= WIDEST_ZONE;
        is_sound.then_some(Proposal {
            node,
            other,
            shift,
            bounds: Some(bounds),
            support: broken.len(),
        })
    }

    /// The one shift that makes most news to and from `node` prompt, if none is prompt as it is.
    fn align_news(&self, node: NodeId, allowed: &RangeInclusive<Nanos>) -> Option<Proposal> {
        let width = NEWS_DELAY + self.tolerance - TOLERANCE;
        let wins: Vec<&Observation> = self.with_fact(Fact::Won).collect();
        // Each candidate is a shift, the bit of the news that it would explain, and the other node.
        let mut candidates: Vec<(Nanos, u32, NodeId)> = Vec::new();
        let mut news_count = 0;
        for news in self.with_fact(Fact::HeardElected) {
            let Some(leader) = news.peer.filter(|&leader| leader != news.node) else { continue };
            let (sign, other) = match (news.node == node, leader == node) {
                (true, _) => (-1, leader),
                (false, true) => (1, news.node),
                (false, false) => continue,
            };
            let count_before = candidates.len();
            for win in wins.iter().filter(|win| win.node == leader) {
                if news.term.is_some() && news.term != win.term {
                    continue;
                }
                let delay = news.time - win.time;
                if (-self.tolerance..=width).contains(&delay) {
                    return None;
                }
                if news_count < MOST_NEWS {
                    candidates.push((sign * delay, 1 << news_count, other));
                }
            }
            news_count += usize::from(candidates.len() > count_before);
        }
        candidates.retain(|(shift, ..)| allowed.contains(shift));
        candidates.sort_unstable();
        let window = |start: usize| {
            let rest = &candidates[start..];
            &rest[..rest.partition_point(|(shift, ..)| shift - rest[0].0 <= width)]
        };
        let support = |start: usize| {
            window(start).iter().fold(0, |mask, (_, bit, _)| mask | bit).count_ones() as usize
        };
        let best = (0..candidates.len()).max_by_key(|&start| support(start))?;
        let best_support = support(best);
        // A flap with a steady rhythm can fit several shifts equally well.
        let is_rival = |start: usize| {
            (candidates[start].0 - candidates[best].0).abs() > 2 * width
                && support(start) == best_support
        };
        if 4 * best_support < 3 * news_count || (0..candidates.len()).any(is_rival) {
            return None;
        }
        let (shift, _, other) = window(best)[window(best).len() / 2];
        Some(Proposal { node, other, shift, bounds: None, support: best_support })
    }
}
