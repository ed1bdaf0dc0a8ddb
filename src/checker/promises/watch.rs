//! Every watcher reaches the final state. One that is promised every change gets each once, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::{Error, Found, Op, Outcome, ViolationKind, check_written, describe};

/// Each key with the index of its last change.
type State = BTreeMap<String, u64>;
/// A key, the index of its change, and its value unless it was deleted.
type Change = (String, u64, Option<Value>);

#[derive(Deserialize)]
struct News {
    #[serde(default)]
    changes: Vec<Change>,
    state: Option<State>,
}

struct Watcher<'a> {
    calls: &'a [Op<'a>],
    news: Vec<(Op<'a>, News)>,
}

fn with_values<'a>(
    ops: impl Iterator<Item = &'a Op<'a>>,
    f: &str,
) -> Result<Vec<(Op<'a>, News)>, Error> {
    ops.filter(|op| op.is_ok(f)).map(|&op| Ok((op, op.value()?))).collect()
}

pub(super) fn check(keys: &[Vec<Op>], found: &mut Found) -> Result<(), Error> {
    let (mut watchers, mut writes) = (Vec::new(), HashMap::new());
    for calls in keys.iter().filter(|ops| ops[0].is("watch")) {
        watchers.push(Watcher { calls, news: with_values(calls.iter(), "watch")? });
    }
    for &write in keys.iter().flatten().filter(|op| op.is("write")) {
        writes.insert(write.value::<u64>()?, write);
    }
    let told: BTreeMap<u64, (Op, &Change)> = watchers
        .iter()
        .flat_map(Watcher::changes)
        .map(|(op, change)| (change.1, (op, change)))
        .collect();
    // Two equal lists show that nothing changed while the watchers had their time to catch up.
    let lists = with_values(keys.iter().flatten(), "list")?;
    let ending = match &lists[..] {
        [_, .., (first, before), (last, after)] if before.state == after.state => {
            after.state.as_ref().map(|state| (*first, *last, state))
        }
        _ => None,
    };
    if ending.is_none() {
        found.doubts.push("the final state was not read twice alike".to_owned());
    }
    for watcher in &watchers {
        watcher.check_order(&told, &writes, found);
        if let Some((first, last, state)) = ending
            && watcher.check_end(first, last, state, found)
        {
            watcher.check_writes(&writes, first, found);
        }
    }
    Ok(())
}

fn spoken((key, index, value): &Change) -> String {
    match value {
        Some(value) => format!("the write of {} to {key} at index {index}", describe::json(value)),
        None => format!("the deletion of {key} at index {index}"),
    }
}

impl<'a> Watcher<'a> {
    fn changes(&self) -> impl Iterator<Item = (Op<'a>, &Change)> {
        self.news.iter().flat_map(|(op, news)| news.changes.iter().map(|change| (*op, change)))
    }

    /// `told` has what any watcher was told.
    fn check_order(
        &self,
        told: &BTreeMap<u64, (Op, &Change)>,
        writes: &HashMap<u64, Op>,
        found: &mut Found,
    ) {
        let mut previous: Option<(Op, &Change)> = None;
        for (op, change) in self.changes() {
            let (said, since) = (
                || format!("The watcher {} was told of {}", op.place(), spoken(change)),
                previous.map_or(0, |(_, before)| before.1),
            );
            if let Some((earlier, before)) = previous.filter(|_| change.1 <= since) {
                let when = if before == change {
                    "twice".to_owned()
                } else {
                    format!("after {}", spoken(before))
                };
                return found.violation(
                    ViolationKind::EventOutOfOrder,
                    &[op, earlier],
                    format!("{} {when}.", said()),
                );
            }
            if let Some((_, &(other, missed))) =
                told.range(since..change.1).find(|(index, _)| **index > since)
            {
                let text = format!(
                    "{}, but never of {}, which the watcher {} saw.",
                    said(),
                    spoken(missed),
                    other.place()
                );
                return found.violation(ViolationKind::MissedEvent, &[op, other], text);
            }
            if let Some(&(other, rival)) = told.get(&change.1).filter(|(_, rival)| *rival != change)
            {
                let text =
                    format!("{}, and the watcher {} of {}.", said(), other.place(), spoken(rival));
                return found.violation(ViolationKind::Diverged, &[op, other], text);
            }
            if let Some(value) = &change.2 {
                let write = value.as_u64().and_then(|value| writes.get(&value));
                check_written(op, write, said, found);
            }
            previous = Some((op, change));
        }
    }

    /// Says whether it reached `state`, which the lists `first` and `last` both gave.
    fn check_end(&self, first: Op, last: Op, state: &State, found: &mut Found) -> bool {
        let mut believed = State::new();
        for (_, news) in self.news.iter().filter(|(op, _)| op.precedes(&last)) {
            if let Some(state) = &news.state {
                believed.clone_from(state);
            }
            for (key, index, value) in &news.changes {
                believed.remove(key);
                believed.extend(value.as_ref().map(|_| (key.clone(), *index)));
            }
        }
        let keys: BTreeSet<&String> = believed.keys().chain(state.keys()).collect();
        let Some(key) = keys.into_iter().find(|&key| believed.get(key) != state.get(key)) else {
            found.tested = true;
            return true;
        };
        let waiting: Vec<&Op> =
            self.calls.iter().filter(|op| first.precedes(op) && op.ret < last.call).collect();
        match waiting.last().filter(|_| waiting.iter().all(|op| op.outcome == Outcome::Ok)) {
            Some(&&idle) => {
                let shown = |state: &State| {
                    state
                        .get(key)
                        .map_or("absent".to_owned(), |index| format!("as written at index {index}"))
                };
                let text = format!(
                    "The watcher {} stayed connected and never reached the final state: it has the key {key} {}, and the store (#{}) has it {}.",
                    idle.place(),
                    shown(&believed),
                    last.index,
                    shown(state)
                );
                found.violation(ViolationKind::MissedFinalState, &[idle, last], text);
            }
            None => found.doubts.push(format!(
                "the {} was not connected long enough to reach the final state",
                self.calls[0].key_name()
            )),
        }
        false
    }

    /// Finds a write that every watcher missed.
    fn check_writes(&self, writes: &HashMap<u64, Op>, end: Op, found: &mut Found) {
        let seen: HashSet<u64> =
            self.changes().filter_map(|(_, change)| change.2.as_ref()?.as_u64()).collect();
        let missed = writes
            .iter()
            .filter(|(value, write)| write.precedes(&end) && !seen.contains(value))
            .min_by_key(|(value, _)| **value);
        if let Some(((value, &write), (last, _))) = missed.zip(self.changes().last()) {
            let text = format!(
                "The write of {value} to {} was acknowledged {}, but the watcher {} was never told of it.",
                write.key_name(),
                write.place(),
                last.place()
            );
            found.violation(ViolationKind::MissedEvent, &[last, write], text);
        }
    }
}
