//! The steps of the search, with the pruning rules that apply at each.

use std::mem;

use super::frontier::{Candidates, Configuration, Frontier, NONE};
use super::levels::LevelTable;
use super::mask::Mask;
use super::placement::{covers, is_free};
use super::progress::SearchProgress;
use super::timeouts::{SpentTimeouts, TimeoutPool};
use super::witness;
use crate::checker::budget::{Budget, Limit};
use crate::checker::linearizable::machine::Machine;
use crate::checker::linearizable::op::{OpKind, StateId};

/// The work between two looks at the clock and the memory.
const CHARGE_INTERVAL: u64 = 4096;

/// A search whose masks have `N` words.
pub(in crate::checker::linearizable) struct Engine<const N: usize> {
    table: LevelTable,
    timeouts: TimeoutPool,
    frontier: Frontier<N>,
    /// The initial states that have not entered the frontier yet.
    inits: Vec<StateId>,
    /// A configuration that has passed the last level.
    goal: Option<Configuration<N>>,
    furthest_level: u32,
    /// Work that has not been charged to the budget yet. The amounts that each step adds are rough
    /// weights of its cost.
    work: u64,
}

/// Which operations may take a configuration out of its state. See [`Engine::who_may_leave`].
#[derive(Clone, Copy, PartialEq)]
enum MayLeave {
    Any,
    OnlySlot(u32),
    Nothing,
}

impl<const N: usize> Engine<N> {
    pub(super) fn new(table: LevelTable, inits: Vec<StateId>) -> Self {
        Engine {
            timeouts: TimeoutPool::new(&table.ops),
            table,
            frontier: Frontier::default(),
            inits,
            goal: None,
            furthest_level: 0,
            work: 0,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.table.bytes() + self.timeouts.bytes() + self.frontier.bytes()
    }

    pub(super) fn resume(
        &mut self,
        patience: u64,
        machine: &mut dyn Machine,
        budget: &mut Budget,
    ) -> Result<SearchProgress, Limit> {
        let mut stalled_at_level = self.furthest_level;
        let mut stalled_work = 0;
        let progress = loop {
            if let Some(goal) = self.goal {
                let order = witness::order(&self.table, &self.frontier, goal, machine);
                break SearchProgress::Valid(order);
            } else if let Some(state) = self.inits.pop() {
                self.begin(state, machine);
            } else if let Some((id, candidates)) = self.frontier.pop() {
                self.expand(id, candidates, machine);
            } else {
                break SearchProgress::Invalid(self.furthest_time());
            }
            if self.work < CHARGE_INTERVAL || self.goal.is_some() {
                continue;
            }
            if self.furthest_level == stalled_at_level {
                stalled_work += self.work;
            } else {
                stalled_at_level = self.furthest_level;
                stalled_work = 0;
            }
            budget.charge(mem::take(&mut self.work), self.bytes() + machine.bytes())?;
            if self.frontier.is_full() || self.timeouts.is_full() {
                return Err(Limit::Memory);
            }
            if stalled_work > patience {
                break SearchProgress::Stalled(self.furthest_time());
            }
        };
        budget.spend(mem::take(&mut self.work));
        Ok(progress)
    }

    fn furthest_time(&self) -> u32 {
        let level = self.table.levels[self.furthest_level as usize];
        self.table.ops[level.returning as usize].ret
    }

    fn begin(&mut self, state: StateId, machine: &mut dyn Machine) {
        let mut root = Configuration {
            level: 0,
            state,
            must: Mask::EMPTY,
            may: Mask::EMPTY,
            spent: SpentTimeouts::default(),
            is_unseen: false,
            parent: NONE,
            // A root has no operation to record, so it records its state here for the witness.
            fired: state,
        };
        if self.enter_level(&mut root, 0, machine) {
            self.advance(root, machine);
        }
    }

    /// Opens the operations that were called by the configuration's level, but for the first
    /// `already_called`. If no level is left, the configuration is the goal, and this is false.
    fn enter_level(
        &mut self,
        config: &mut Configuration<N>,
        already_called: u32,
        machine: &mut dyn Machine,
    ) -> bool {
        let Some(level) = self.table.levels.get(config.level as usize) else {
            self.goal = Some(*config);
            return false;
        };
        self.furthest_level = self.furthest_level.max(config.level);
        self.work += u64::from(1 + level.called - already_called);
        for at in already_called..level.called {
            let op = &self.table.ops[at as usize];
            let slot = self.table.slot(at);
            if op.is_completed() && !is_free(op, config.state, machine) {
                config.must.insert(slot);
            }
            if op.is_completed() && !op.is_observer() {
                config.may.insert(slot);
            }
        }
        true
    }

    /// Carries a configuration through the levels for as long as it need not fire anything. It is
    /// stored at each level where the returning operation could still be fired.
    fn advance(&mut self, mut config: Configuration<N>, machine: &mut dyn Machine) {
        loop {
            let level = self.table.levels[config.level as usize];
            let slot = self.table.slot(level.returning);
            if config.must.has(slot) || config.may.has(slot) {
                let Some(id) = self.frontier.admit(&config, &self.timeouts, &mut self.work) else {
                    return;
                };
                if config.must.has(slot) {
                    return;
                }
                // The returning operation is placed already, so one way on is never to fire it.
                config.parent = id;
                config.fired = NONE;
                config.may.remove(slot);
            }
            config.level += 1;
            config.is_unseen = false;
            if !self.enter_level(&mut config, level.called, machine) {
                return;
            }
        }
    }

    /// Fires each of the `candidates` from the stored configuration `id`.
    fn expand(&mut self, id: u32, candidates: Candidates, machine: &mut dyn Machine) {
        let from = Configuration { parent: id, ..*self.frontier.get(id) };
        self.table.seek(from.level);
        self.work += u64::from(8 + from.may.len());
        let may_leave = self.who_may_leave(&from);
        match candidates {
            Candidates::Completed => {
                self.fire_completed(&from, may_leave, machine);
                if !self.timeouts.is_empty() {
                    self.frontier.enqueue(id, Candidates::Timeouts);
                }
            }
            Candidates::Timeouts => self.fire_timeouts(&from, may_leave, machine),
        }
    }

    fn fire_completed(
        &mut self,
        from: &Configuration<N>,
        may_leave: MayLeave,
        machine: &mut dyn Machine,
    ) {
        for slot in from.may.slots() {
            let at = self.table.holder(slot);
            let may_change_state =
                may_leave == MayLeave::Any || may_leave == MayLeave::OnlySlot(slot);
            if let Some(state) = self.successor(from, at, may_change_state, machine) {
                let mut next = Configuration { state, fired: at, ..*from };
                next.must.remove(slot);
                next.may.remove(slot);
                self.after_firing(next, machine);
            }
        }
    }

    fn fire_timeouts(
        &mut self,
        from: &Configuration<N>,
        may_leave: MayLeave,
        machine: &mut dyn Machine,
    ) {
        let called = self.table.levels[from.level as usize].called;
        let may_change_state = may_leave == MayLeave::Any;
        for class in self.timeouts.classes_for(from.state) {
            self.work += 1;
            if let Some(at) = self.timeouts.next_unspent(class, from.spent, called)
                && let Some(state) = self.successor(from, at, may_change_state, machine)
            {
                let spent = self.timeouts.spend(from.spent, class);
                let stored_before = self.frontier.len();
                self.work += u64::from(spent.total.min(64)) / 4;
                self.after_firing(Configuration { state, spent, fired: at, ..*from }, machine);
                if self.frontier.len() == stored_before {
                    self.timeouts.discard(spent);
                }
            }
        }
    }

    /// The state after firing the operation `at`, unless that is illegal or pointless.
    fn successor(
        &self,
        from: &Configuration<N>,
        at: u32,
        may_change_state: bool,
        machine: &mut dyn Machine,
    ) -> Option<StateId> {
        let op = &self.table.ops[at as usize];
        // A blind write is not fired right after one that nobody saw. Firing the second alone
        // covers the first, and so reaches the same state with more left that may be fired.
        if from.is_unseen && op.kind == OpKind::Write {
            return None;
        }
        let state = op.step(from.state, machine)?;
        // An operation that changes nothing is free, and needs no firing. The exception is a blind
        // write of the current value, because firing it covers other writes.
        let is_useful =
            if state == from.state { op.kind == OpKind::Write } else { may_change_state };
        (is_useful && !self.has_better_twin(from, at)).then_some(state)
    }

    /// **Twins.** Of the open operations with one effect, only the first to return is fired,
    /// because in any linearization it can swap places with a twin that has a later deadline.
    ///
    /// But a twin that has left `must` does not stand in for one that is still in `must`: firing
    /// the latter leaves less to be placed.
    fn has_better_twin(&self, from: &Configuration<N>, at: u32) -> bool {
        let op = &self.table.ops[at as usize];
        let is_in_must = op.is_completed() && from.must.has(self.table.slot(at));
        from.may.slots().any(|slot| {
            let twin = self.table.op_in(slot);
            twin.effect() == op.effect()
                && (twin.ret, self.table.holder(slot)) < (op.ret, at)
                && (from.must.has(slot) || !is_in_must)
        })
    }

    /// **Doomed.** The current value is not replaced while an operation still needs it and nothing
    /// is left that could write it again, because that operation could then never be placed.
    ///
    /// If a single open CAS is all that needs the value, that CAS alone may replace it.
    fn who_may_leave(&self, from: &Configuration<N>) -> MayLeave {
        let Some(outlook) = self.table.outlook(from.state) else { return MayLeave::Any };
        let value = Some(from.state);
        if outlook.may_be_written_later
            || from.may.slots().any(|slot| self.table.op_in(slot).makes() == value)
        {
            return MayLeave::Any;
        }
        let mut needing = from.must.slots().filter(|&slot| self.table.op_in(slot).needs() == value);
        match (outlook.is_needed_later, needing.next(), needing.next()) {
            (false, None, _) => MayLeave::Any,
            (false, Some(slot), None) => MayLeave::OnlySlot(slot),
            (false, Some(_), Some(_)) | (true, _, _) => MayLeave::Nothing,
        }
    }

    /// Places the operations that the one just fired has covered or made free, and goes on.
    fn after_firing(&mut self, mut config: Configuration<N>, machine: &mut dyn Machine) {
        let fired = &self.table.ops[config.fired as usize];
        // A timeout need not have happened, so one that builds on a write does not count as
        // having seen it.
        config.is_unseen =
            fired.kind == OpKind::Write || (config.is_unseen && !fired.is_completed());
        self.work += u64::from(4 + config.must.len());
        for slot in config.must.slots() {
            let op = self.table.op_in(slot);
            if covers(fired, op) {
                config.must.remove(slot);
            } else if is_free(op, config.state, machine) {
                config.must.remove(slot);
                config.is_unseen = false;
            }
        }
        self.advance(config, machine);
    }
}
