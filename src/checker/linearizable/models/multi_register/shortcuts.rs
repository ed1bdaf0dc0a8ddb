//! What knowing the inside of transactions saves the search.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::transactions::{Access, Transactions};
use crate::checker::linearizable::op::{DEAD, Kind, Machine, NEVER, Op, PROJECTED_INIT, State};
use crate::history::Value;

/// The machine of any model, and the transactions that its operations stand for.
pub(super) struct Informed<'a> {
    pub transactions: &'a Transactions,
    pub machine: Box<dyn Machine + 'a>,
}

/// How one value of one register is used.
#[derive(Default)]
struct Uses {
    writes: u32,
    /// The first return of a transaction that reads it.
    read: Option<u32>,
}

impl Informed<'_> {
    fn accesses(&self, op: &Op) -> &[Access] {
        &self.transactions.accesses[op.id as usize]
    }

    fn writes(&self, op: &Op) -> impl Iterator<Item = (u32, Value)> {
        let writes = self.accesses(op).iter().filter(|access| access.is_write);
        writes.map(|access| (access.register, access.value))
    }

    fn init(&self, register: u32) -> Value {
        self.transactions.registers[register as usize].1
    }

    fn uses(&self, ops: &[Op]) -> FxHashMap<(u32, Value), Uses> {
        let mut all = FxHashMap::<_, Uses>::default();
        for op in ops {
            for access in self.accesses(op) {
                let uses = all.entry((access.register, access.value)).or_default();
                match access.is_write {
                    true => uses.writes += 1,
                    false => uses.read = Some(op.ret.min(uses.read.unwrap_or(NEVER))),
                }
            }
        }
        all
    }
}

impl Machine for Informed<'_> {
    fn apply(&mut self, state: State, token: u32) -> Option<State> {
        self.machine.apply(state, token)
    }

    fn any_states(&mut self, ops: &[Op]) -> Option<Vec<State>> {
        self.machine.any_states(ops)
    }

    /// A transaction none of whose values is read may as well not have happened.
    fn drop_unobserved(&self, ops: &mut Vec<Op>) {
        let uses = self.uses(ops);
        ops.retain(|op| {
            op.is_completed() || self.writes(op).any(|write| uses[&write].read.is_some())
        });
    }

    /// Idles what [`Machine::drop_unobserved`] would drop. And the only writer of a value that was
    /// read, and is not the initial one, happened before that read returned.
    fn tighten(&self, ops: &mut [Op], from_init: bool) {
        let uses = self.uses(ops);
        for op in ops.iter_mut().filter(|op| !op.is_completed()) {
            if self.writes(op).all(|write| uses[&write].read.is_none()) {
                op.kind = Kind::Query;
            }
            let news = self.writes(op).filter(|write| from_init && self.init(write.0) != write.1);
            let sole = news.map(|write| &uses[&write]).filter(|uses| uses.writes == 1);
            op.ret = sole.filter_map(|uses| uses.read).min().unwrap_or(NEVER).max(op.call);
        }
    }

    /// Each register by itself, to which a transaction is a read, a write or a CAS.
    fn projections(&self, ops: &[Op]) -> Vec<Vec<Op>> {
        let mut views =
            IndexMap::<u32, (Vec<Op>, FxHashMap<Value, State>), FxBuildHasher>::default();
        for op in ops {
            for &Access { is_write, register, value } in self.accesses(op) {
                let (view, states) = views.entry(register).or_default();
                states.entry(self.init(register)).or_insert(PROJECTED_INIT);
                let fresh = PROJECTED_INIT + states.len() as State;
                let state = *states.entry(value).or_insert(fresh);
                match (view.last_mut().filter(|last| last.id == op.id), is_write) {
                    (None, true) => {
                        view.push(Op { kind: Kind::Write, old: DEAD, new: state, ..*op })
                    }
                    (None, false) => {
                        view.push(Op { kind: Kind::Read, old: state, new: DEAD, ..*op })
                    }
                    (Some(last), true) if last.kind == Kind::Write => last.new = state,
                    (Some(last), true) => (last.kind, last.new) = (Kind::Cas, state),
                    (Some(_), false) => {}
                }
            }
        }
        views.into_values().map(|view| view.0).collect()
    }

    fn accepts(&self, ops: &[Op], order: &[u32], init: State) -> bool {
        self.machine.accepts(ops, order, init)
    }

    fn bytes(&self) -> usize {
        self.machine.bytes()
    }
}
