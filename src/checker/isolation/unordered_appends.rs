//! Whether the appends that no read shows have an order that snapshot isolation allows.
//!
//! At the other levels any order of the graph will do for them. Snapshot isolation also demands
//! that two transactions which append to one key do not overlap, and a write skew makes its
//! transactions overlap. So this takes a search, though only within a component of the graph:
//! different components can run one after the other.
//!
//! The search plays the component through. Each transaction is two events, its begin and its
//! commit, and between them it holds a lock on each key with an unordered append of its own. Where
//! that ends in a deadlock, the search fixes the order of two transactions and plays again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use super::accesses::Access;
use super::components::Components;
use super::graph::{Basis, EdgeKind, Graph};
use super::rule::Vertex;
use crate::checker::budget::{Budget, Limit};
use crate::history::{History, NEVER};

/// Two appends to one key, in an order that is being tried.
#[derive(Clone, Copy)]
pub(super) struct Assumption {
    pub first: Access,
    pub second: Access,
}

/// `None` if there is an order. Otherwise every order closes a cycle that snapshot isolation
/// forbids, and these assumptions close one of them. The graph must have no such cycle by itself.
pub(super) fn refute(
    history: &History,
    graph: &Graph,
    tangles: &Components,
    unordered_appends: &[Vec<Access>],
    budget: &mut Budget,
) -> Result<Option<Vec<Assumption>>, Limit> {
    let component_of = |append: &Access| tangles.of(Vertex::new(append.transaction, false));
    let mut rivals_by_component = FxHashMap::<usize, Vec<Vec<Access>>>::default();
    for appends in unordered_appends {
        let mut appends = appends.clone();
        appends.sort_by_key(component_of);
        for rivals in appends.chunk_by(|a, b| component_of(a) == component_of(b)) {
            if rivals.len() > 1 {
                let component = component_of(&rivals[0]);
                rivals_by_component.entry(component).or_default().push(rivals.to_vec());
            }
        }
    }
    for members in &tangles.cyclic {
        let Some(rivals) = rivals_by_component.get(&tangles.of(members[0])) else { continue };
        let refutation = Schedule::new(history, graph, members, rivals).search(budget)?;
        if refutation.is_some() {
            return Ok(refutation);
        }
    }
    Ok(None)
}

/// The events of one component. Those of its nth member have the numbers 2n and 2n + 1.
struct Schedule<'a> {
    members: &'a [Vertex],
    /// For each member, the rank of its completion, which hints at the order that the store chose.
    ends: Vec<u32>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<Wait>>,
    /// For each member, the locks that it needs, each with its own append to that key.
    locks: Vec<Vec<(usize, Access)>>,
    lock_count: usize,
}

/// An event that must happen first, and the number of the choice that says so, if one does.
#[derive(Clone, Copy)]
struct Wait {
    event: usize,
    choice: Option<usize>,
}

struct Choice {
    assumption: Assumption,
    /// Once the opposite order has failed, the earlier choices that had a part in that.
    opposite_failed_with: Option<BTreeSet<usize>>,
}

enum Play {
    Finished,
    /// A deadlock, which this order of two appends would avoid.
    Deadlock(Assumption),
    /// These choices close a cycle.
    Cycle(BTreeSet<usize>),
}

fn begin(member: usize) -> usize {
    2 * member
}

fn commit(member: usize) -> usize {
    2 * member + 1
}

impl<'a> Schedule<'a> {
    fn new(
        history: &History,
        graph: &Graph,
        members: &'a [Vertex],
        rivals: &[Vec<Access>],
    ) -> Schedule<'a> {
        let end = |v: &Vertex| history.operations.get(v.node() as usize).map_or(NEVER, |op| op.ret);
        let mut schedule = Schedule {
            members,
            ends: members.iter().map(end).collect(),
            successors: vec![Vec::new(); 2 * members.len()],
            predecessors: vec![Vec::new(); 2 * members.len()],
            locks: vec![Vec::new(); members.len()],
            lock_count: rivals.len(),
        };
        for (from, vertex) in members.iter().enumerate() {
            schedule.order(begin(from), commit(from), None);
            for edge in graph.edges(vertex.node()).filter(|edge| edge.basis == Basis::Data) {
                let Some(to) = schedule.member(edge.to) else { continue };
                match edge.kind {
                    EdgeKind::ReadWrite => schedule.order(begin(from), commit(to), None),
                    EdgeKind::FromHub => schedule.order(commit(from), commit(to), None),
                    EdgeKind::WriteWrite
                    | EdgeKind::WriteRead
                    | EdgeKind::AssumedWriteWrite
                    | EdgeKind::Precedes => schedule.order(commit(from), begin(to), None),
                }
            }
        }
        for (lock, appends) in rivals.iter().enumerate() {
            for &append in appends {
                let member = schedule.appender(append);
                schedule.locks[member].push((lock, append));
            }
        }
        schedule
    }

    fn member(&self, node: u32) -> Option<usize> {
        self.members.binary_search_by_key(&node, |member| member.node()).ok()
    }

    /// The member that made `append`, which is one of the component's rival appends.
    fn appender(&self, append: Access) -> usize {
        self.members.partition_point(|member| member.node() < append.transaction)
    }

    fn order(&mut self, first: usize, second: usize, choice: Option<usize>) {
        self.successors[first].push(second);
        self.predecessors[second].push(Wait { event: first, choice });
    }

    fn assume(&mut self, choices: &mut Vec<Choice>, choice: Choice) {
        let Assumption { first, second } = choice.assumption;
        self.order(commit(self.appender(first)), begin(self.appender(second)), Some(choices.len()));
        choices.push(choice);
    }

    /// Takes back the choices from the one numbered `choice` on, and returns that one.
    fn retract(&mut self, choices: &mut Vec<Choice>, choice: usize) -> Choice {
        for Choice { assumption, .. } in &choices[choice..] {
            let first = commit(self.appender(assumption.first));
            let second = begin(self.appender(assumption.second));
            self.successors[first].pop();
            self.predecessors[second].pop();
        }
        choices.truncate(choice + 1);
        choices.remove(choice)
    }

    /// Backtracks straight to the latest choice that had a part in a cycle, so that choices in
    /// unrelated corners of the component are not tried in every combination.
    fn search(mut self, budget: &mut Budget) -> Result<Option<Vec<Assumption>>, Limit> {
        let mut choices: Vec<Choice> = Vec::new();
        loop {
            budget.charge(self.members.len() as u64, 0)?;
            let mut culprits = match self.play() {
                Play::Finished => return Ok(None),
                Play::Deadlock(assumption) => {
                    self.assume(&mut choices, Choice { assumption, opposite_failed_with: None });
                    continue;
                }
                Play::Cycle(culprits) => culprits,
            };
            let in_cycle = culprits.iter().map(|&choice| choices[choice].assumption).collect();
            loop {
                let Some(latest) = culprits.pop_last() else { return Ok(Some(in_cycle)) };
                let Choice { assumption, opposite_failed_with } =
                    self.retract(&mut choices, latest);
                if let Some(more_culprits) = opposite_failed_with {
                    culprits.extend(more_culprits);
                    continue;
                }
                let assumption = Assumption { first: assumption.second, second: assumption.first };
                self.assume(
                    &mut choices,
                    Choice { assumption, opposite_failed_with: Some(culprits) },
                );
                break;
            }
        }
    }

    /// Lets every event happen that can. A transaction takes its locks only when nothing else can
    /// happen, so that it holds them briefly.
    fn play(&self) -> Play {
        let mut unmet: Vec<usize> = self.predecessors.iter().map(Vec::len).collect();
        let mut has_happened = vec![false; unmet.len()];
        let mut holders: Vec<Option<Access>> = vec![None; self.lock_count];
        let mut waiters = vec![Vec::new(); self.lock_count];
        // The heap gives the events that need no lock first, and then the earliest transaction.
        let entry = |event: usize| {
            let takes_locks = event == begin(event / 2) && !self.locks[event / 2].is_empty();
            Reverse((takes_locks, self.ends[event / 2], event))
        };
        let mut ready: BinaryHeap<_> =
            (0..unmet.len()).filter(|&event| unmet[event] == 0).map(entry).collect();
        while let Some(Reverse((takes_locks, _, event))) = ready.pop() {
            let locks = &self.locks[event / 2];
            if takes_locks
                && let Some(&(lock, _)) = locks.iter().find(|&&(lock, _)| holders[lock].is_some())
            {
                waiters[lock].push(event);
                continue;
            }
            for &(lock, append) in locks {
                holders[lock] = takes_locks.then_some(append);
                ready.extend(waiters[lock].drain(..).map(entry));
            }
            has_happened[event] = true;
            for &next in &self.successors[event] {
                unmet[next] -= 1;
                if unmet[next] == 0 {
                    ready.push(entry(next));
                }
            }
        }
        match has_happened.iter().position(|&happened| !happened) {
            None => Play::Finished,
            Some(stuck) => self.diagnose(stuck, &has_happened, &holders),
        }
    }

    /// Follows what the event `stuck` waits for, and what that waits for, until it comes round.
    fn diagnose(&self, stuck: usize, has_happened: &[bool], holders: &[Option<Access>]) -> Play {
        let mut places = FxHashMap::default();
        let mut waits: Vec<(Wait, Option<Assumption>)> = Vec::new();
        let mut event = stuck;
        while !places.contains_key(&event) {
            places.insert(event, waits.len());
            let for_event = self.predecessors[event].iter().find(|wait| !has_happened[wait.event]);
            let for_lock = self.locks[event / 2].iter().find_map(|&(lock, append)| {
                let holder = holders[lock]?;
                let wait = Wait { event: commit(self.appender(holder)), choice: None };
                Some((wait, Some(Assumption { first: append, second: holder })))
            });
            let (wait, remedy) = (for_event.map(|&wait| (wait, None)).or(for_lock))
                .expect("an event that has not happened waits for another, or for a lock");
            waits.push((wait, remedy));
            event = wait.event;
        }
        let circle = &waits[places[&event]..];
        match circle.iter().find_map(|&(_, remedy)| remedy) {
            Some(assumption) => Play::Deadlock(assumption),
            None => Play::Cycle(circle.iter().filter_map(|(wait, _)| wait.choice).collect()),
        }
    }
}
