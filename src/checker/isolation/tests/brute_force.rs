//! Decides a level by trying every execution. It knows nothing of graphs or cycles.

use super::support::{End, Step, Transaction};
use crate::checker::{IsolationLevel, ModelKind};

pub const KEYS: usize = 3;

/// The list of each key.
pub type State = [Vec<u32>; KEYS];

pub fn allows(transactions: &[Transaction], model: ModelKind, level: IsolationLevel) -> bool {
    let may_commit = transactions.iter().filter(|transaction| transaction.end != End::Fail);
    let execution = Execution { model, level };
    execution.can_finish(&mut vec![State::default()], &may_commit.collect::<Vec<_>>())
}

struct Execution {
    model: ModelKind,
    level: IsolationLevel,
}

impl Execution {
    /// `states` has the state after each commit so far. Transactions that timed out may be left
    /// out.
    fn can_finish(&self, states: &mut Vec<State>, waiting: &[&Transaction]) -> bool {
        if waiting.iter().all(|transaction| transaction.end == End::Info) {
            return true;
        }
        (0..waiting.len()).any(|at| {
            let mut others = waiting.to_vec();
            let next = others.remove(at);
            if others.iter().any(|other| self.must_precede(other, next))
                || !self.can_commit(next, states)
            {
                return false;
            }
            states.push(apply(next, &states[states.len() - 1]));
            let can_finish = self.can_finish(states, &others);
            states.pop();
            can_finish
        })
    }

    fn must_precede(&self, first: &Transaction, second: &Transaction) -> bool {
        let ended_first = first.end == End::Ok && first.ret < second.call;
        match self.level {
            IsolationLevel::StrictSerializable => ended_first,
            IsolationLevel::StrongSessionSerializable => {
                ended_first && first.process == second.process
            }
            _ => false,
        }
    }

    fn can_commit(&self, transaction: &Transaction, states: &[State]) -> bool {
        let latest = &states[states.len() - 1];
        match self.level {
            IsolationLevel::ReadCommitted => self.reads_fit(transaction, states, latest),
            IsolationLevel::SnapshotIsolation => states.iter().any(|snapshot| {
                let is_unchanged = |step: &Step| match *step {
                    Step::Write(key, _) => snapshot[key] == latest[key],
                    Step::Read(..) => true,
                };
                transaction.steps.iter().all(is_unchanged)
                    && self.reads_fit(transaction, std::slice::from_ref(snapshot), latest)
            }),
            _ => self.reads_fit(transaction, std::slice::from_ref(latest), latest),
        }
    }

    /// A read sees one of the `visible` states. After a write of its own to the key, it sees what
    /// the transaction is about to commit on top of `latest`.
    fn reads_fit(&self, transaction: &Transaction, visible: &[State], latest: &State) -> bool {
        let shows = |list: &Vec<u32>, seen: &Vec<u32>| match self.model {
            ModelKind::ListAppend => list == seen,
            _ => list.last() == seen.last(),
        };
        let mut own = latest.clone();
        transaction.steps.iter().all(|step| match step {
            Step::Write(key, value) => {
                own[*key].push(*value);
                true
            }
            Step::Read(..) if transaction.end != End::Ok => true,
            Step::Read(key, seen) if own[*key] != latest[*key] => shows(&own[*key], seen),
            Step::Read(key, seen) => visible.iter().any(|state| shows(&state[*key], seen)),
        })
    }
}

pub fn apply(transaction: &Transaction, state: &State) -> State {
    let mut state = state.clone();
    for step in &transaction.steps {
        if let Step::Write(key, value) = *step {
            state[key].push(value);
        }
    }
    state
}
