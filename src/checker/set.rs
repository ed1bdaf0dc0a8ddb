//! The set check: no acknowledged element is lost, and replicas at one index of the store hold the
//! same elements. Jepsen records a set with other operations, which `jepsen_set.rs` judges.

use std::collections::{BTreeMap, BTreeSet};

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
use super::jepsen_set;
use super::options::Options;
#[cfg(feature = "controller")]
use super::report::Report;
use super::report::SetTotals;
use super::report::ViolationKind::{
    self, Diverged, DuplicateElements, FailedWriteSeen, FutureValue, LostWrite, StaleRead,
    UnwrittenValue,
};
use super::shape::HistoryShape;
use crate::history::{History, Outcome};
#[cfg(feature = "controller")]
use crate::words::{format_duration, with_commas};

/// The `mode` of a list that a node gave from its own copy.
pub(crate) const OWN_COPY: &str = "own-copy";

pub(super) struct SetCheck;

impl Check for SetCheck {
    fn name(&self) -> &'static str {
        "set"
    }

    fn kinds(&self) -> &'static [ViolationKind] {
        &[
            LostWrite,
            Diverged,
            StaleRead,
            DuplicateElements,
            UnwrittenValue,
            FailedWriteSeen,
            FutureValue,
        ]
    }

    fn recognises(&self, shape: &HistoryShape) -> bool {
        shape.has("insert") || jepsen_set::recognises(shape)
    }

    fn judge(
        &self,
        history: &History,
        options: &Options,
        budget: Budget,
    ) -> Result<Findings, Error> {
        if HistoryShape::of(history).has("add") {
            return jepsen_set::judge(history, options, budget);
        }
        let sets = recorded_op::by_key(history);
        let mut collector = Collector::new(options, budget);
        provenance::check_reads(&sets, &mut collector);
        let mut totals = SetTotals::default();
        let mut compared_nodes_by_set = Vec::new();
        for (checked, ops) in sets.iter().enumerate() {
            if collector.is_out_of_time() {
                // No node's copy of this set or the later ones is compared.
                compared_nodes_by_set.clear();
                totals.unlisted_sets += sets.len() - checked;
                break;
            }
            let set = SetHistory::new(ops)?;
            set.check_losses(&mut collector);
            set.check_members(&mut collector);
            set.check_copies(&mut collector);
            set.check_nothing_vanishes(&mut collector, &mut totals);
            set.add_to(&mut totals);
            if !set.acknowledged.is_empty() {
                compared_nodes_by_set.push(set.check_ending(&ops[0].key_name(), &mut collector));
            }
        }
        let compared_in_all = compared_nodes_by_set.into_iter().reduce(|a, b| &a & &b);
        totals.replicas_compared = compared_in_all.into_iter().flatten().collect();
        // Without any list, a count of zero losses would look like good news.
        totals.acknowledged_writes = totals.lost_writes.and(totals.acknowledged_writes);
        Ok(Findings { set_totals: Some(totals), ..collector.finish(self.name(), sets.len()) })
    }

    #[cfg(feature = "controller")]
    fn pass_claim(&self, coverage: RunCoverage) -> PassClaim {
        if coverage.every_replica_compared {
            PassClaim::Did("kept every acknowledged write on every replica")
        } else {
            PassClaim::Did("kept every acknowledged write")
        }
    }

    #[cfg(feature = "controller")]
    fn failure_phrase(&self, report: &Report) -> String {
        let totals = report.set.as_ref();
        if let Some(totals) = totals.filter(|totals| totals.lost_writes > Some(0)) {
            lost_writes_phrase(totals)
        } else if totals.is_some_and(|totals| totals.has_vanished_element) {
            "lost a write that a list had already shown".to_owned()
        } else if report.violations.iter().any(|violation| violation.kind == Diverged) {
            "has replicas that differ".to_owned()
        } else {
            let phrase = "left an acknowledged write out of a list for a time";
            provenance::failure_phrase_or(report, phrase)
        }
    }
}

/// `lost 1,698 of 3,094 acknowledged writes, made from 12.3 s to 25.1 s into the run`
#[cfg(feature = "controller")]
fn lost_writes_phrase(totals: &SetTotals) -> String {
    let from = totals.lost_from.map(format_duration);
    let until = totals.lost_until.map(format_duration);
    let when = match (from, until) {
        (Some(from), Some(until)) if from != until => {
            format!(", made from {from} to {until} into the run")
        }
        (Some(from), _) => format!(", made {from} into the run"),
        (None, _) => String::new(),
    };
    let at_least = if totals.unlisted_sets > 0 { "at least " } else { "" };
    let lost = with_commas(totals.lost_writes.unwrap_or(0));
    let acknowledged = with_commas(totals.acknowledged_writes.unwrap_or(0));
    format!("lost {at_least}{lost} of {acknowledged} acknowledged writes{when}")
}

/// The result of a `list` operation.
struct Listing<'a> {
    op: RecordedOp<'a>,
    /// The store's index at which the set was listed, or zero if the store has none.
    index: u64,
    members: BTreeSet<u64>,
    /// A member that is no whole number, and so was never inserted.
    garbage: Option<Json>,
}

impl<'a> Listing<'a> {
    fn new(op: RecordedOp<'a>) -> Result<Listing<'a>, Error> {
        #[derive(Deserialize)]
        struct Recorded {
            #[serde(default)]
            index: u64,
            members: Vec<Json>,
        }
        let recorded: Recorded = op.parse_value()?;
        Ok(Listing {
            op,
            index: recorded.index,
            members: recorded.members.iter().filter_map(Json::as_u64).collect(),
            garbage: recorded.members.iter().find(|member| !member.is_u64()).cloned(),
        })
    }

    fn has_index(&self) -> bool {
        self.index > 0
    }
}

/// The operations on one set.
#[derive(Default)]
struct SetHistory<'a> {
    /// The insert of each element, whatever became of it.
    inserts: BTreeMap<u64, RecordedOp<'a>>,
    /// The acknowledged inserts with their elements, in the order of their calls.
    acknowledged: Vec<(u64, RecordedOp<'a>)>,
    /// The cluster's lists, made by the store's strongest kind of read.
    lists: Vec<Listing<'a>>,
    /// The lists that a node gave from its own copy.
    copies: Vec<Listing<'a>>,
    /// The nodes that were asked for their own copy, whether or not they gave it.
    asked_nodes: BTreeSet<String>,
}

impl<'a> SetHistory<'a> {
    fn new(ops: &[RecordedOp<'a>]) -> Result<SetHistory<'a>, Error> {
        let mut set = SetHistory::default();
        for &op in ops {
            if op.is("insert") {
                let element = op.parse_value()?;
                provenance::keep_likeliest_writer(set.inserts.entry(element).or_insert(op), op);
                if op.outcome == Outcome::Ok {
                    set.acknowledged.push((element, op));
                }
            } else if op.has_mode(OWN_COPY) {
                set.asked_nodes.insert(op.node_name());
                if op.is_ok("list") {
                    set.copies.push(Listing::new(op)?);
                }
            } else if op.is_ok("list") {
                set.lists.push(Listing::new(op)?);
            }
        }
        Ok(set)
    }

    /// The inserts that were acknowledged before `list` began, and whose elements it lacks.
    fn missing_from(&self, list: &Listing) -> impl Iterator<Item = &(u64, RecordedOp<'a>)> {
        self.acknowledged.iter().filter(|(element, insert)| {
            insert.precedes(&list.op) && !list.members.contains(element)
        })
    }

    /// Reports the last list that lacks an acknowledged element.
    fn check_losses(&self, collector: &mut Collector) {
        for list in self.lists.iter().rev() {
            let mut missing = self.missing_from(list);
            let Some(&(element, insert)) = missing.next() else { continue };
            let and_more = match missing.count() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            let text = format!(
                "The insert of {element} was acknowledged {}, but a later list {} lacks \
                 it{and_more}.",
                insert.place(),
                list.op.place(),
            );
            return collector.violation(LostWrite, &[list.op, insert], text);
        }
    }

    /// An insert that timed out need not land. But once a list has shown its element, it has
    /// landed, and every later list must hold the element too.
    fn check_nothing_vanishes(&self, collector: &mut Collector, totals: &mut SetTotals) {
        let timed_out = self.inserts.iter().filter(|(_, insert)| insert.outcome == Outcome::Info);
        for (element, &insert) in timed_out {
            let showing = self.lists.iter().filter(|list| list.members.contains(element));
            let Some(first) = showing.min_by_key(|list| list.op.ret) else { continue };
            let lacks_it_later =
                |list: &&Listing| first.op.precedes(&list.op) && !list.members.contains(element);
            let Some(later) = self.lists.iter().rfind(lacks_it_later) else { continue };
            totals.has_vanished_element = true;
            let text = format!(
                "The insert of {element} timed out {}, but a list {} showed it. A later list {} \
                 lacks it.",
                insert.place(),
                first.op.place(),
                later.op.place(),
            );
            return collector.violation(LostWrite, &[later.op, first.op, insert], text);
        }
    }

    /// The lists that began after the last acknowledgement, and so must hold every such element.
    fn final_lists(&self) -> Vec<&Listing<'a>> {
        let last_acknowledgement = self.acknowledged.iter().map(|(_, insert)| insert.ret).max();
        self.lists.iter().filter(|list| Some(list.op.call) > last_acknowledgement).collect()
    }

    /// A write counts as lost if any node's last final list lacks it: the clients of that node
    /// will not find it. Without a final list, the last of the earlier ones gives a lower bound.
    fn add_to(&self, totals: &mut SetTotals) {
        *totals.acknowledged_writes.get_or_insert(0) += self.acknowledged.len();
        let mut lists: Vec<&Listing> =
            last_of_each_node(self.final_lists()).into_values().collect();
        if lists.is_empty() {
            totals.unlisted_sets += usize::from(!self.acknowledged.is_empty());
            lists.extend(self.lists.last());
        }
        if lists.is_empty() {
            return;
        }
        let missing = lists.into_iter().flat_map(|list| self.missing_from(list));
        let lost: BTreeMap<usize, RecordedOp> =
            missing.map(|&(_, insert)| (insert.position, insert)).collect();
        *totals.lost_writes.get_or_insert(0) += lost.len();
        for time in lost.values().filter_map(|insert| insert.ret_time.get()) {
            totals.lost_from = Some(totals.lost_from.map_or(time, |from| from.min(time)));
            totals.lost_until = totals.lost_until.max(Some(time));
        }
    }

    /// Checks that every member of every list was inserted.
    fn check_members(&self, collector: &mut Collector) {
        for list in self.lists.iter().chain(&self.copies) {
            let holds = |member: String| format!("A list {} holds {member}", list.op.place());
            if let Some(garbage) = &list.garbage {
                let observation = || holds(describe::json(garbage));
                provenance::check_written(list.op, None, observation, collector);
            }
            for member in &list.members {
                let insert = self.inserts.get(member);
                provenance::check_written(list.op, insert, || holds(member.to_string()), collector);
            }
        }
    }

    /// Compares each node's copy with the cluster's lists. Nothing is ever deleted, so of two
    /// lists the one at the later index must hold all that the other does.
    fn check_copies(&self, collector: &mut Collector) {
        for list in self.lists.iter().filter(|list| list.has_index()) {
            for copy in self.copies.iter().filter(|copy| copy.has_index()) {
                let lacking = list.members.difference(&copy.members).next();
                let extra = copy.members.difference(&list.members).next();
                let mut report = |element: &u64, copy_verb: &str, list_verb: &str| {
                    let text = format!(
                        "The replica {} {copy_verb} {element} at index {}, although the cluster's \
                         list {} {list_verb} it at index {}.",
                        copy.op.place(),
                        copy.index,
                        list.op.place(),
                        list.index
                    );
                    collector.violation(Diverged, &[copy.op, list.op], text);
                };
                if let Some(element) = lacking.filter(|_| copy.index >= list.index) {
                    return report(element, "lacks", "holds");
                }
                if let Some(element) = extra.filter(|_| copy.index <= list.index) {
                    return report(element, "holds", "lacks");
                }
            }
        }
    }

    /// Raises a doubt if the set, or a node's copy of it, was not seen whole at the end.
    /// Returns the nodes whose copies were compared with the cluster's.
    fn check_ending(&self, name: &str, collector: &mut Collector) -> BTreeSet<String> {
        let final_lists = self.final_lists();
        if final_lists.is_empty() {
            collector.doubt(format!("the set {name} was not listed after its last insert"));
            return BTreeSet::new();
        }
        collector.mark_exercised();
        let mut whole_copies = last_of_each_node(&self.copies);
        whole_copies.retain(|_, copy| {
            final_lists.iter().any(|list| list.members == copy.members) && self.has_caught_up(copy)
        });
        for node in self.asked_nodes.iter().filter(|node| !whole_copies.contains_key(*node)) {
            collector.doubt(format!(
                "the replica on {node} was not seen to hold all of the set {name} at the end"
            ));
        }
        // A client that gives no index may also have ignored the request for the node's own copy,
        // and so its list does not count as a comparison.
        whole_copies.retain(|_, copy| copy.has_index());
        whole_copies.into_keys().collect()
    }

    /// Whether `copy` holds all that the cluster's latest list before it did.
    fn has_caught_up(&self, copy: &Listing) -> bool {
        let latest = self.lists.iter().rfind(|list| list.op.precedes(&copy.op));
        latest.is_none_or(|list| list.members.is_subset(&copy.members))
    }
}

/// The last of `listings` that each node gave, by the node's name.
fn last_of_each_node<'l, 'a>(
    listings: impl IntoIterator<Item = &'l Listing<'a>>,
) -> BTreeMap<String, &'l Listing<'a>> {
    let mut last = BTreeMap::new();
    for listing in listings {
        last.insert(listing.op.node_name(), listing);
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checker::common::testing::{Judgement, findings, judge};
    use crate::checker::report::Verdict;

    /// The insert of 1 is acknowledged, that of 2 times out and that of 3 fails. Then the cluster
    /// lists `members` at index 9, and one node lists its `copy` at `copy_index`.
    fn ending(members: &str, copy_index: u64, copy: &str) -> Judgement {
        let list = format!(r#"1 a list s ok {{"index":9,"members":{members}}}"#);
        let copy = format!(r#"2 a list s ok {{"index":{copy_index},"members":{copy}}} own-copy"#);
        let lines =
            ["0 a insert s ok 1", "0 a insert s info 2", "0 a insert s fail 3", &list, &copy];
        judge(&SetCheck, &lines)
    }

    #[test]
    fn only_acknowledged_inserts_must_be_listed() {
        assert_eq!(ending("[1]", 9, "[1]"), Ok(Verdict::Pass));
        assert_eq!(ending("[1,2]", 9, "[1,2]"), Ok(Verdict::Pass));
        assert_eq!(ending("[2]", 9, "[2]"), Err(LostWrite));
    }

    #[test]
    fn every_member_was_inserted() {
        assert_eq!(ending("[1,3]", 9, "[1,3]"), Err(FailedWriteSeen));
        assert_eq!(ending("[1,4]", 9, "[1,4]"), Err(UnwrittenValue));
        assert_eq!(ending(r#"[1,"x"]"#, 9, "[1]"), Err(UnwrittenValue));
        assert_eq!(ending("[1]", 9, "[1,-2.5]"), Err(UnwrittenValue));

        let list = r#"1 a list s ok {"members":[1]}"#;
        let inserted_twice = ["0 a insert s ok 1", "0 a insert s fail 1", list];
        assert_eq!(judge(&SetCheck, &inserted_twice), Ok(Verdict::Pass));
        assert_eq!(judge(&SetCheck, &[list, "2 a insert s ok 1", list]), Err(FutureValue));
    }

    #[test]
    fn replicas_at_one_index_agree() {
        assert_eq!(ending("[1,2]", 9, "[1]"), Err(Diverged));
        assert_eq!(ending("[1]", 9, "[1,2]"), Err(Diverged));
    }

    #[test]
    fn a_replica_at_another_index_or_a_set_that_was_never_listed_proves_nothing() {
        assert_eq!(ending("[1,2]", 8, "[1]"), Ok(Verdict::Unknown));
        assert_eq!(ending("[1]", 10, "[1,2]"), Ok(Verdict::Unknown));
        assert_eq!(judge(&SetCheck, &["0 a insert s ok 1"]), Ok(Verdict::Unknown));
    }

    /// A list of the set `s` through `node`.
    fn list(node: &str, index: u64, members: &str) -> String {
        format!(r#"1 {node} list s ok {{"index":{index},"members":{members}}}"#)
    }

    fn copy(node: &str, index: u64, members: &str) -> String {
        list(node, index, members) + " own-copy"
    }

    fn totals(lines: &[&str]) -> SetTotals {
        findings(&SetCheck, lines, &Options::default()).set_totals.unwrap()
    }

    const TWO_INSERTS: [&str; 2] = ["0 a insert s ok 1", "0 a insert s ok 2"];

    #[test]
    fn a_write_is_lost_if_the_last_list_of_any_node_lacks_it() {
        let lost = |lists: &[&str]| totals(&[&TWO_INSERTS, lists].concat()).lost_writes;
        let whole = list("c", 9, "[1,2]");
        assert_eq!(lost(&[&list("a", 9, "[1]"), &whole]), Some(1));
        assert_eq!(lost(&[&list("a", 9, "[1]"), &list("b", 9, "[2]"), &whole]), Some(2));
        assert_eq!(lost(&[&list("a", 9, "[1]"), &list("b", 9, "[1]")]), Some(1));
        assert_eq!(lost(&[&list("c", 9, "[1]"), &whole]), Some(0));
    }

    #[test]
    fn the_count_of_losses_says_what_was_never_listed() {
        let unlisted = totals(&TWO_INSERTS);
        assert_eq!([unlisted.acknowledged_writes, unlisted.lost_writes], [None, None]);

        let partly = totals(&["0 a insert s ok 1", "0 a insert t ok 2", &list("a", 9, "[]")]);
        assert_eq!([partly.acknowledged_writes, partly.lost_writes], [Some(2), Some(1)]);
        assert_eq!(partly.unlisted_sets, 1);
        #[cfg(feature = "controller")]
        assert!(lost_writes_phrase(&partly).starts_with("lost at least 1 of 2 acknowledged"));
    }

    #[test]
    fn a_replica_is_compared_by_its_last_copy() {
        let compared = |ending: &[&str]| {
            let start = ["0 a insert s ok 1", "0 a insert s info 2", &list("a", 8, "[1]")];
            totals(&[&start, ending].concat()).replicas_compared
        };
        let early_copy = copy("b", 8, "[1]");
        let later_list = list("a", 9, "[1,2]");
        assert_eq!(compared(&[&early_copy, &later_list, &copy("b", 9, "[1,2]")]), ["b"]);
        assert_eq!(compared(&[&early_copy, &copy("b", 7, "[]")]), [""; 0]);
        assert_eq!(compared(&[&later_list, &early_copy]), [""; 0]);
    }

    #[test]
    fn an_element_that_a_list_has_shown_stays_even_if_its_insert_timed_out() {
        let listed = |first, second| {
            let start = ["0 a insert s ok 1", "0 a insert s info 2"];
            judge(&SetCheck, &[start, [&list("a", 0, first), &list("b", 0, second)]].concat())
        };
        assert_eq!(listed("[1]", "[1,2]"), Ok(Verdict::Pass));
        assert_eq!(listed("[1,2]", "[1]"), Err(LostWrite));
    }
}
