//! The steps of the search, with the pruning rules that apply at each.

use super::frontier::{Configuration, Frontier, NONE, Stage};
use super::mask::Mask;
use super::schedule::Schedule;
use super::timeouts::{Spent, Timeouts};
use super::{Progress, witness};
use crate::checker::budget::{Budget, Limit};
use crate::checker::linearizable::op::{Kind, Machine, Op, State};

/// The work between two looks at the clock and the memory.
const CHARGE_INTERVAL: u64 = 4096;

pub(in crate::checker::linearizable) struct Engine<const N: usize> {
    schedule: Schedule,
    timeouts: Timeouts,
    frontier: Frontier<N>,
    /// Initial states that have not entered the frontier yet.
    inits: Vec<State>,
    /// A configuration that has passed the last level.
    goal: Option<Configuration<N>>,
    furthest: u32,
    /// Work that has not been charged to the budget yet.
    work: u64,
}

/// Which operations may take a configuration out of its state.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Any,
    Only(u32),
    Closed,
}

impl<const N: usize> Engine<N> {
    pub(super) fn new(schedule: Schedule, inits: Vec<State>) -> Self {
        let (timeouts, frontier) = (Timeouts::new(&schedule.ops), Frontier::default());
        Engine { schedule, timeouts, frontier, inits, goal: None, furthest: 0, work: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.schedule.bytes() + self.timeouts.bytes() + self.frontier.bytes()
    }

    pub(super) fn resume(
        &mut self,
        patience: u64,
        machine: &mut dyn Machine,
        budget: &mut Budget,
    ) -> Result<Progress, Limit> {
        let (mut stalled_at, mut stalled_for) = (self.furthest, 0);
        let progress = loop {
            if let Some(goal) = self.goal {
                break Progress::Valid(witness::order(
                    &self.schedule,
                    &self.frontier,
                    goal,
                    machine,
                ));
            } else if let Some(state) = self.inits.pop() {
                self.begin(state, machine);
            } else if let Some((id, stage)) = self.frontier.pop() {
                self.expand(id, stage, machine);
            } else {
                break Progress::Invalid(self.furthest_time());
            }
            if self.work < CHARGE_INTERVAL || self.goal.is_some() {
                continue;
            }
            stalled_for = if self.furthest == stalled_at { stalled_for + self.work } else { 0 };
            stalled_at = self.furthest;
            budget.charge(std::mem::take(&mut self.work), self.bytes() + machine.bytes())?;
            if self.frontier.len() > 1 << 31 || self.timeouts.is_full() {
                return Err(Limit::Memory);
            }
            if stalled_for > patience {
                break Progress::Stalled(self.furthest_time());
            }
        };
        budget.spend(std::mem::take(&mut self.work));
        Ok(progress)
    }

    fn furthest_time(&self) -> u32 {
        self.schedule.ops[self.schedule.levels[self.furthest as usize].op as usize].ret
    }

    fn begin(&mut self, state: State, machine: &mut dyn Machine) {
        let (must, may, spent) = (Mask::EMPTY, Mask::EMPTY, Spent::default());
        // A root has no operation to record, so it records its state for the witness.
        let (parent, fired) = (NONE, state);
        let mut root =
            Configuration { level: 0, state, must, may, spent, unseen: false, parent, fired };
        if self.enter(&mut root, 0, machine) {
            self.advance(root, machine);
        }
    }

    /// Takes in the operations called since `called`. False if no level is left.
    fn enter(&mut self, c: &mut Configuration<N>, called: u32, machine: &mut dyn Machine) -> bool {
        let Some(level) = self.schedule.levels.get(c.level as usize) else {
            self.goal = Some(*c);
            return false;
        };
        self.furthest = self.furthest.max(c.level);
        self.work += u64::from(1 + level.called - called);
        for at in called..level.called {
            let (op, slot) = (&self.schedule.ops[at as usize], self.schedule.slot(at));
            if op.is_completed() && !is_free(op, c.state, machine) {
                c.must.insert(slot);
            }
            if op.is_completed() && !op.is_observer() {
                c.may.insert(slot);
            }
        }
        true
    }

    /// Carries a configuration as far as it goes without firing, storing it where it has a choice.
    fn advance(&mut self, mut c: Configuration<N>, machine: &mut dyn Machine) {
        loop {
            let level = self.schedule.levels[c.level as usize];
            let slot = self.schedule.slot(level.op);
            if c.must.has(slot) || c.may.has(slot) {
                let Some(id) = self.frontier.admit(&c, &self.timeouts, &mut self.work) else {
                    return;
                };
                if c.must.has(slot) {
                    return;
                }
                (c.parent, c.fired) = (id, NONE);
                c.may.remove(slot);
            }
            (c.level, c.unseen) = (c.level + 1, false);
            if !self.enter(&mut c, level.called, machine) {
                return;
            }
        }
    }

    fn expand(&mut self, id: u32, stage: Stage, machine: &mut dyn Machine) {
        let from = Configuration { parent: id, ..*self.frontier.get(id) };
        self.schedule.seek(from.level);
        self.work += u64::from(8 + from.may.len());
        match (stage, self.exit(&from)) {
            (Stage::Completed, exit) => self.fire_completed(&from, exit, machine),
            (Stage::Timeouts, exit) => self.fire_timeouts(&from, exit, machine),
        }
        if stage == Stage::Completed && !self.timeouts.is_empty() {
            self.frontier.enqueue(id, Stage::Timeouts);
        }
    }

    fn fire_completed(&mut self, from: &Configuration<N>, exit: Exit, machine: &mut dyn Machine) {
        for slot in from.may.slots() {
            let at = self.schedule.holder(slot);
            let may_leave = exit == Exit::Any || exit == Exit::Only(slot);
            if let Some(state) = self.successor(from, at, may_leave, machine) {
                let mut next = Configuration { state, fired: at, ..*from };
                next.must.remove(slot);
                next.may.remove(slot);
                self.arrive(next, machine);
            }
        }
    }

    fn fire_timeouts(&mut self, from: &Configuration<N>, exit: Exit, machine: &mut dyn Machine) {
        let called = self.schedule.levels[from.level as usize].called;
        for class in self.timeouts.classes_for(from.state) {
            self.work += 1;
            if let Some(at) = self.timeouts.next(class, from.spent, called)
                && let Some(state) = self.successor(from, at, exit == Exit::Any, machine)
            {
                let spent = self.timeouts.spend(from.spent, class);
                let stored = self.frontier.len();
                self.work += u64::from(spent.total.min(64)) / 4;
                self.arrive(Configuration { state, spent, fired: at, ..*from }, machine);
                if self.frontier.len() == stored {
                    self.timeouts.discard(spent);
                }
            }
        }
    }

    /// The state after firing an operation, unless that is illegal or pointless.
    fn successor(
        &self,
        from: &Configuration<N>,
        at: u32,
        may_leave: bool,
        machine: &mut dyn Machine,
    ) -> Option<State> {
        let op = &self.schedule.ops[at as usize];
        // After a write that nobody saw, another gains nothing: fired alone, it covers the first.
        if from.unseen && op.kind == Kind::Write {
            return None;
        }
        let state = op.step(from.state, machine)?;
        // A write of the current value changes nothing either, but it covers other writes.
        let is_useful = if state == from.state { op.kind == Kind::Write } else { may_leave };
        (is_useful && !self.has_better_twin(from, at)).then_some(state)
    }

    /// **Twins.** Of operations with one effect, fire only the first to return: in any
    /// linearization the two can swap. But one that is optional by now does not stand in for one
    /// that is owed, since firing the owed one leaves less to do.
    fn has_better_twin(&self, from: &Configuration<N>, at: u32) -> bool {
        let op = &self.schedule.ops[at as usize];
        let is_owed = op.is_completed() && from.must.has(self.schedule.slot(at));
        from.may.slots().any(|slot| {
            let twin = self.schedule.op_in(slot);
            twin.effect() == op.effect()
                && (twin.ret, self.schedule.holder(slot)) < (op.ret, at)
                && (from.must.has(slot) || !is_owed)
        })
    }

    /// **Doomed.** Do not leave a value that an operation still needs, if nothing is left that
    /// could write it again: that operation could never be placed.
    fn exit(&self, from: &Configuration<N>) -> Exit {
        let Some((is_needed_later, false)) = self.schedule.outlook(from.state) else {
            return Exit::Any;
        };
        let state = Some(from.state);
        if from.may.slots().any(|slot| self.schedule.op_in(slot).makes() == state) {
            return Exit::Any;
        }
        let mut needy =
            from.must.slots().filter(|&slot| self.schedule.op_in(slot).needs() == state);
        match (is_needed_later, needy.next(), needy.next()) {
            (false, None, _) => Exit::Any,
            (false, Some(slot), None) => Exit::Only(slot),
            _ => Exit::Closed,
        }
    }

    /// Settles the debts that firing an operation has paid.
    fn arrive(&mut self, mut c: Configuration<N>, machine: &mut dyn Machine) {
        let fired = &self.schedule.ops[c.fired as usize];
        c.unseen = fired.kind == Kind::Write || (c.unseen && !fired.is_completed());
        self.work += u64::from(4 + c.must.len());
        for slot in c.must.slots() {
            let op = self.schedule.op_in(slot);
            if covers(fired, op) {
                c.must.remove(slot);
            } else if is_free(op, c.state, machine) {
                c.must.remove(slot);
                c.unseen = false;
            }
        }
        self.advance(c, machine);
    }
}

/// **Free.** An operation that is legal and changes nothing can be placed now, without a branch.
/// It is no longer owed, but may still be fired: a write of the current value may be needed later.
pub(super) fn is_free(op: &Op, state: State, machine: &mut dyn Machine) -> bool {
    op.step(state, machine) == Some(state)
}

/// **Cover.** What is legal in any state fits unseen just before a blind write. It too is no
/// longer owed, but may still be fired.
pub(super) fn covers(fired: &Op, op: &Op) -> bool {
    fired.kind == Kind::Write && matches!(op.kind, Kind::Write | Kind::Append)
}
