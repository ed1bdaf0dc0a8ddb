//! The machine of transactions: that of any model, with the shortcuts that come from knowing which
//! registers each transaction reads and writes.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::transactions::{Access, Transactions};
use crate::checker::linearizable::machine::{Machine, PROJECTED_INIT, Problem};
use crate::checker::linearizable::model::{self, TimedOp};
use crate::checker::linearizable::op::{DEAD, NEVER, Op, OpKind, StateId};
use crate::history::{History, Outcome, Value};

pub(in crate::checker::linearizable) fn problem<'a>(
    transactions: &'a Transactions,
    history: &History,
    part: &[u32],
) -> Problem<'a> {
    let timed = part.iter().filter_map(|&id| {
        let operation = &history.operations[id as usize];
        let ret = match operation.outcome {
            Outcome::Ok => operation.ret,
            Outcome::Info => NEVER,
            Outcome::Fail | Outcome::Mismatch => return None,
        };
        Some(TimedOp { id, call: operation.call, ret, op: transactions.accesses(id) })
    });
    let Problem { ops, init, machine: general } = model::problem(transactions, timed);
    Problem { ops, init, machine: Box::new(TransactionMachine { transactions, general }) }
}

struct TransactionMachine<'a> {
    transactions: &'a Transactions,
    /// The machine that any model gets, which takes the steps.
    general: Box<dyn Machine + 'a>,
}

/// A register and one of its values.
type RegisterValue = (u32, Value);

/// How one value of one register is used.
#[derive(Default)]
struct ValueUses {
    writes: u32,
    /// The earliest return of a transaction that reads the value.
    first_read: Option<u32>,
}

impl TransactionMachine<'_> {
    fn writes(&self, op: &Op) -> impl Iterator<Item = RegisterValue> {
        let writes = self.transactions.accesses(op.id).iter().filter(|access| access.is_write);
        writes.map(|access| (access.register, access.value))
    }

    fn uses(&self, ops: &[Op]) -> FxHashMap<RegisterValue, ValueUses> {
        let mut all_uses = FxHashMap::<_, ValueUses>::default();
        for op in ops {
            for access in self.transactions.accesses(op.id) {
                let uses = all_uses.entry((access.register, access.value)).or_default();
                if access.is_write {
                    uses.writes += 1;
                } else {
                    uses.first_read = Some(op.ret.min(uses.first_read.unwrap_or(NEVER)));
                }
            }
        }
        all_uses
    }

    fn is_observed(&self, op: &Op, uses: &FxHashMap<RegisterValue, ValueUses>) -> bool {
        self.writes(op).any(|write| uses[&write].first_read.is_some())
    }
}

impl Machine for TransactionMachine<'_> {
    fn apply(&mut self, state: StateId, token: u32) -> Option<StateId> {
        self.general.apply(state, token)
    }

    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<StateId>> {
        self.general.any_states(ops)
    }

    /// A timed-out transaction none of whose values is read may as well not have happened.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        let uses = self.uses(ops);
        ops.retain(|op| op.is_completed() || self.is_observed(op, &uses));
    }

    /// A timeout that nobody observed becomes a query, which the search never fires. A timeout
    /// that is the only writer of a value that was read is made to return by that read's return,
    /// because it must have happened by then, unless the value may have been there from the start.
    fn tighten(&self, ops: &mut [Op], from_init: bool) {
        let uses = self.uses(ops);
        let needs_a_writer = |&(register, value): &RegisterValue| {
            from_init && self.transactions.initial_value(register) != value
        };
        for op in ops.iter_mut().filter(|op| !op.is_completed()) {
            if !self.is_observed(op, &uses) {
                op.kind = OpKind::Query;
            }
            let written = self.writes(op).filter(needs_a_writer).map(|write| &uses[&write]);
            let written_by_it_alone = written.filter(|uses| uses.writes == 1);
            let first_read = written_by_it_alone.filter_map(|uses| uses.first_read).min();
            op.ret = first_read.unwrap_or(NEVER).max(op.call);
        }
    }

    /// Each register by itself, to which a transaction is a read, a write or a CAS.
    fn projections(&self, ops: &[Op]) -> Vec<Vec<Op>> {
        let mut projections = IndexMap::<u32, Projection, FxBuildHasher>::default();
        for op in ops {
            for access in self.transactions.accesses(op.id) {
                let new = || Projection::new(self.transactions.initial_value(access.register));
                projections.entry(access.register).or_insert_with(new).add(op, access);
            }
        }
        projections.into_values().map(|projection| projection.ops).collect()
    }

    fn accepts(&self, ops: &[Op], order: &[u32], init: StateId) -> bool {
        self.general.accepts(ops, order, init)
    }

    fn bytes(&self) -> usize {
        self.general.bytes()
    }
}

/// The history of one register, with one plain operation for each transaction that touches it.
struct Projection {
    ops: Vec<Op>,
    states: FxHashMap<Value, StateId>,
}

impl Projection {
    fn new(initial_value: Value) -> Projection {
        Projection {
            ops: Vec::new(),
            states: [(initial_value, PROJECTED_INIT)].into_iter().collect(),
        }
    }

    fn add(&mut self, transaction: &Op, access: &Access) {
        let next_state = PROJECTED_INIT + self.states.len() as StateId;
        let state = *self.states.entry(access.value).or_insert(next_state);
        match self.ops.last_mut().filter(|last| last.id == transaction.id) {
            None if access.is_write => {
                self.ops.push(Op { kind: OpKind::Write, old: DEAD, new: state, ..*transaction });
            }
            None => self.ops.push(Op { kind: OpKind::Read, old: state, new: DEAD, ..*transaction }),
            Some(op) if access.is_write => {
                if op.kind == OpKind::Read {
                    op.kind = OpKind::Cas;
                }
                op.new = state;
            }
            // A later read within the transaction says nothing about the other transactions.
            Some(_) => {}
        }
    }
}
