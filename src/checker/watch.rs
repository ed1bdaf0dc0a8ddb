//! The watch check: every watcher reaches the final state, and one whose store promises every
//! change is told of each once, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::budget::Budget;
use super::check::{Check, Findings};
#[cfg(feature = "controller")]
use super::check::{PassClaim, RunCoverage};
use super::common::collector::Collector;
use super::common::provenance;
use super::common::recorded_op::{self, RecordedOp};
use super::describe;
use super::error::Error;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::ViolationKind::{
    self, Diverged, EventOutOfOrder, FailedWriteSeen, FutureValue, MissedEvent, MissedFinalState,
    UnwrittenValue,
};
use super::shape::HistoryShape;
use crate::history::{History, Outcome};

pub(super) struct WatchCheck;

impl Check for WatchCheck {
    fn name(&self) -> &'static str {
        "watch"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[
            MissedFinalState,
            MissedEvent,
            EventOutOfOrder,
            Diverged,
            UnwrittenValue,
            FailedWriteSeen,
            FutureValue,
        ]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("watch")
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        let keys = recorded_op::by_key(history);
        let mut collector = Collector::new(options, budget);
        provenance::check_reads(&keys, &mut collector);
        check_watchers(&keys, &mut collector)?;
        Ok(collector.finish(self.name(), keys.len()))
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, _: RunCoverage) -> PassClaim {
        PassClaim::Did("kept its promise to every watcher")
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        provenance::failure_phrase_or(report, "broke its promise to a watcher")
    }
}

/// Each key that exists, with the store's index of its last change.
type KeyIndexes = BTreeMap<String, u64>;
/// Each write by its value, which is unique.
type WritesByValue<'a> = HashMap<u64, RecordedOp<'a>>;

/// The value of a `watch` or a `list`: a stream of changes, or the whole current state.
#[derive(Deserialize)]
struct WatchReply {
    #[serde(default)]
    changes: Vec<KeyChange>,
    state: Option<KeyIndexes>,
}

/// A write or a deletion, recorded as `[key, index, value]`.
#[derive(PartialEq, Deserialize)]
#[serde(from = "(String, u64, Option<Json>)")]
struct KeyChange {
    key: String,
    index: u64,
    /// `None` for a deletion.
    value: Option<Json>,
}

impl From<(String, u64, Option<Json>)> for KeyChange {
    fn from((key, index, value): (String, u64, Option<Json>)) -> KeyChange {
        KeyChange { key, index, value }
    }
}

impl KeyChange {
    fn describe(&self) -> String {
        let KeyChange { key, index, value } = self;
        match value {
            Some(value) => {
                format!("the write of {} to {key} at index {index}", describe::json(value))
            }
            None => format!("the deletion of {key} at index {index}"),
        }
    }
}

/// A change, and the `watch` that told a watcher of it.
#[derive(Clone, Copy)]
struct Delivery<'a> {
    op: RecordedOp<'a>,
    change: &'a KeyChange,
}

/// The state that the last two lists agree on. Their agreement shows that nothing changed between
/// them, which is when the watchers had their time to catch up.
struct FinalState<'a> {
    first_list: RecordedOp<'a>,
    last_list: RecordedOp<'a>,
    state: &'a KeyIndexes,
}

impl<'a> FinalState<'a> {
    fn of(lists: &'a [(RecordedOp<'a>, WatchReply)]) -> Option<FinalState<'a>> {
        // The workload also lists once before it writes, and that list is no part of the ending.
        let [_, .., (first_list, first), (last_list, last)] = lists else { return None };
        let state = last.state.as_ref().filter(|_| first.state == last.state)?;
        Some(FinalState { first_list: *first_list, last_list: *last_list, state })
    }
}

fn check_watchers(keys: &[Vec<RecordedOp>], collector: &mut Collector) -> Result<(), Error> {
    // Each watcher records its calls under a key of its own.
    let mut watchers = Vec::new();
    for calls in keys.iter().filter(|ops| ops[0].is("watch")) {
        watchers.push(Watcher { calls, replies: replies(calls, "watch")? });
    }
    let mut writes = WritesByValue::new();
    for &write in keys.iter().flatten().filter(|op| op.is("write")) {
        writes.insert(write.parse_value()?, write);
    }
    let deliveries = watchers.iter().flat_map(Watcher::deliveries);
    let delivered_to_anyone =
        deliveries.map(|delivery| (delivery.change.index, delivery)).collect();

    let lists = replies(keys.iter().flatten(), "list")?;
    let final_state = FinalState::of(&lists);
    if final_state.is_none() {
        collector.doubt("the final state was not read twice alike".to_owned());
    }
    for watcher in &watchers {
        if collector.is_out_of_time() {
            break;
        }
        watcher.check_order(&delivered_to_anyone, &writes, collector);
        if let Some(final_state) = &final_state
            && watcher.check_reaches(final_state, collector)
        {
            watcher.check_saw_every_write(&writes, final_state, collector);
        }
    }
    Ok(())
}

/// The acknowledged operations named `f`, each with its value.
fn replies<'a>(
    ops: impl IntoIterator<Item = &'a RecordedOp<'a>>,
    f: &str,
) -> Result<Vec<(RecordedOp<'a>, WatchReply)>, Error> {
    ops.into_iter().filter(|op| op.is_ok(f)).map(|&op| Ok((op, op.parse_value()?))).collect()
}

struct Watcher<'a> {
    /// Every `watch` that the watcher called, acknowledged or not.
    calls: &'a [RecordedOp<'a>],
    replies: Vec<(RecordedOp<'a>, WatchReply)>,
}

impl Watcher<'_> {
    fn deliveries(&self) -> impl Iterator<Item = Delivery<'_>> {
        self.replies
            .iter()
            .flat_map(|(op, reply)| reply.changes.iter().map(|change| Delivery { op: *op, change }))
    }

    /// Checks that the changes came in the order of their indexes, with none left out or altered
    /// that another watcher got. `delivered_to_anyone` has all watchers' changes, by index.
    fn check_order(
        &self,
        delivered_to_anyone: &BTreeMap<u64, Delivery>,
        writes: &WritesByValue,
        collector: &mut Collector,
    ) {
        let mut previous: Option<Delivery> = None;
        for Delivery { op, change } in self.deliveries() {
            let observation =
                || format!("The watcher {} was told of {}", op.place(), change.describe());
            let previous_index = previous.map_or(0, |previous| previous.change.index);
            if let Some(previous) = previous
                && change.index <= previous_index
            {
                let text = if previous.change == change {
                    format!("{} twice.", observation())
                } else {
                    format!("{} after {}.", observation(), previous.change.describe())
                };
                return collector.violation(EventOutOfOrder, &[op, previous.op], text);
            }
            let mut since_previous = delivered_to_anyone.range(previous_index..change.index);
            if let Some((_, skipped)) = since_previous.find(|(index, _)| **index > previous_index) {
                let text = format!(
                    "{}, but never of {}, which the watcher {} saw.",
                    observation(),
                    skipped.change.describe(),
                    skipped.op.place()
                );
                return collector.violation(MissedEvent, &[op, skipped.op], text);
            }
            if let Some(other) = delivered_to_anyone.get(&change.index)
                && other.change != change
            {
                let text = format!(
                    "{}, and the watcher {} of {}.",
                    observation(),
                    other.op.place(),
                    other.change.describe()
                );
                return collector.violation(Diverged, &[op, other.op], text);
            }
            if let Some(value) = &change.value {
                let write = value.as_u64().and_then(|value| writes.get(&value));
                provenance::check_written(op, write, observation, collector);
            }
            previous = Some(Delivery { op, change });
        }
    }

    /// The state that follows from the replies which the watcher had before `list` began.
    fn believed_state_before(&self, list: RecordedOp) -> KeyIndexes {
        let mut believed = KeyIndexes::new();
        for (_, reply) in self.replies.iter().filter(|(op, _)| op.precedes(&list)) {
            if let Some(state) = &reply.state {
                believed.clone_from(state);
            }
            for change in &reply.changes {
                match change.value {
                    Some(_) => believed.insert(change.key.clone(), change.index),
                    None => believed.remove(&change.key),
                };
            }
        }
        believed
    }

    /// Returns whether the watcher reached the final state. If it did not, that is a violation
    /// when it stayed connected between the last two lists, and otherwise a doubt.
    fn check_reaches(&self, final_state: &FinalState, collector: &mut Collector) -> bool {
        let FinalState { first_list, last_list, state } = *final_state;
        let believed = self.believed_state_before(last_list);
        let keys: BTreeSet<&String> = believed.keys().chain(state.keys()).collect();
        let Some(key) = keys.into_iter().find(|&key| believed.get(key) != state.get(key)) else {
            collector.mark_exercised();
            return true;
        };
        let is_between_lists =
            |op: &&RecordedOp| first_list.precedes(op) && op.ret < last_list.call;
        let mut late_calls = self.calls.iter().filter(is_between_lists);
        let stayed_connected = late_calls.clone().all(|op| op.outcome == Outcome::Ok);
        if stayed_connected && let Some(&last_call) = late_calls.next_back() {
            let describe_key = |state: &KeyIndexes| match state.get(key) {
                Some(index) => format!("as written at index {index}"),
                None => "absent".to_owned(),
            };
            let text = format!(
                "The watcher {} stayed connected and never reached the final state: it has the \
                 key {key} {}, and the store (#{}) has it {}.",
                last_call.place(),
                describe_key(&believed),
                last_list.index,
                describe_key(state)
            );
            collector.violation(MissedFinalState, &[last_call, last_list], text);
        } else {
            let name = self.calls[0].key_name();
            collector.doubt(format!(
                "the {name} was not connected long enough to reach the final state"
            ));
        }
        false
    }

    /// Finds a write that all watchers missed, which comparing them with each other cannot show.
    fn check_saw_every_write(
        &self,
        writes: &WritesByValue,
        final_state: &FinalState,
        collector: &mut Collector,
    ) {
        // A watcher that got no change at all has a store that promises only the current state.
        let Some(last_delivery) = self.deliveries().last() else { return };
        let values = self.deliveries().filter_map(|delivery| delivery.change.value.as_ref());
        let seen: HashSet<u64> = values.filter_map(Json::as_u64).collect();
        let first_missed = writes
            .iter()
            .filter(|(value, write)| {
                write.precedes(&final_state.first_list) && !seen.contains(value)
            })
            .min_by_key(|(value, _)| **value);
        if let Some((value, &write)) = first_missed {
            let text = format!(
                "The write of {value} to {} was acknowledged {}, but the watcher {} was never \
                 told of it.",
                write.key_name(),
                write.place(),
                last_delivery.op.place()
            );
            collector.violation(MissedEvent, &[last_delivery.op, write], text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checker::common::testing::{Judgement, judge};
    use crate::checker::report::Verdict;

    const ALL: &str = r#"{"changes":[["k",2,1],["k",3,2],["k",4,null]]}"#;

    /// A key is written twice and deleted, and two watchers get the given replies. Between the
    /// last two lists, the second watcher calls once more, with the outcome `last_call`.
    fn watched(first_reply: &str, second_reply: &str, last_call: &str) -> Judgement {
        let list = r#"0 a list w- ok {"state":{}}"#;
        let lines = [
            list,
            "0 a write w-k ok 1",
            "0 a write w-k info 2",
            "0 a delete w-k ok null",
            &format!("0 a watch a ok {first_reply}"),
            &format!("0 b watch b ok {second_reply}"),
            list,
            &format!("0 b watch b {last_call} {{}}"),
            list,
        ];
        judge(&WatchCheck, &lines)
    }

    #[test]
    fn no_watcher_misses_a_change_that_is_known_to_have_happened() {
        let without_timeout = r#"{"changes":[["k",2,1],["k",4,null]]}"#;
        let without_first = r#"{"changes":[["k",3,2],["k",4,null]]}"#;
        assert_eq!(watched(ALL, ALL, "ok"), Ok(Verdict::Pass));
        assert_eq!(watched(without_timeout, without_timeout, "ok"), Ok(Verdict::Pass));
        assert_eq!(watched(ALL, without_timeout, "ok"), Err(MissedEvent));
        assert_eq!(watched(without_first, without_first, "ok"), Err(MissedEvent));
    }

    #[test]
    fn a_watcher_that_stays_connected_reaches_the_final_state() {
        let unfinished = r#"{"changes":[["k",2,1],["k",3,2]]}"#;
        assert_eq!(watched(ALL, unfinished, "ok"), Err(MissedFinalState));
        assert_eq!(watched(ALL, unfinished, "fail"), Ok(Verdict::Unknown));
    }

    #[test]
    fn watchers_get_the_same_changes_once_each() {
        let repeated = r#"{"changes":[["k",2,1],["k",2,1]]}"#;
        assert_eq!(watched(ALL, repeated, "ok"), Err(EventOutOfOrder));
        assert_eq!(watched(ALL, &ALL.replace("3,2", "3,null"), "ok"), Err(Diverged));
    }

    #[test]
    fn a_store_that_promises_only_the_current_state_may_skip_any_change_but_the_last() {
        let empty = r#"{"state":{}}"#;
        assert_eq!(watched(empty, empty, "ok"), Ok(Verdict::Pass));
        assert_eq!(watched(empty, r#"{"state":{"k":3}}"#, "ok"), Err(MissedFinalState));
    }
}
