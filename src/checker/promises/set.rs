//! No acknowledged element is lost, and replicas at one index of the store hold the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Found, OWN_COPY, Op, ViolationKind, check_written, describe, note_writer};

/// What the check counted, over all sets.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct SetTotals {
    pub acknowledged_writes: usize,
    /// The acknowledged inserts that the last list of their set lacks.
    pub lost_writes: usize,
    /// When the first and the last of those were acknowledged.
    pub lost_from: Option<i64>,
    pub lost_until: Option<i64>,
    /// The nodes whose own copy of every set was listed, with an index, and equalled the cluster's.
    pub replicas_compared: Vec<String>,
}

struct List<'a> {
    op: Op<'a>,
    /// Zero if the store has none.
    index: u64,
    members: BTreeSet<u64>,
    /// A member that is no whole number, and so was never inserted.
    garbage: Option<Value>,
}

/// The operations on one set.
#[derive(Default)]
struct Set<'a> {
    /// By element.
    inserts: BTreeMap<u64, Op<'a>>,
    acknowledged: Vec<(u64, Op<'a>)>,
    /// The lists by the strongest read, and those from one node's own copy.
    lists: Vec<List<'a>>,
    copies: Vec<List<'a>>,
    /// The nodes that were asked for their own copy, whether or not they gave it.
    asked: BTreeSet<String>,
}

pub(super) fn check_all(sets: &[Vec<Op>], found: &mut Found) -> Result<SetTotals, Error> {
    let mut totals = SetTotals::default();
    let mut compared: Option<BTreeSet<String>> = None;
    for operations in sets {
        let set = Set::new(operations)?;
        set.check_losses(found);
        set.check_members(found);
        set.check_copies(found);
        set.count(&mut totals);
        if let Some(nodes) = set.check_ending(&operations[0].key_name(), found) {
            compared = Some(compared.map_or_else(|| nodes.clone(), |so_far| &so_far & &nodes));
        }
    }
    totals.replicas_compared = compared.into_iter().flatten().collect();
    Ok(totals)
}

impl<'a> List<'a> {
    fn new(op: Op<'a>) -> Result<List<'a>, Error> {
        #[derive(Deserialize)]
        struct Recorded {
            #[serde(default)]
            index: u64,
            members: Vec<Value>,
        }
        let Recorded { index, members } = op.value()?;
        let garbage = members.iter().find(|member| !member.is_u64()).cloned();
        Ok(List { op, index, members: members.iter().filter_map(Value::as_u64).collect(), garbage })
    }
}

impl<'a> Set<'a> {
    fn new(operations: &[Op<'a>]) -> Result<Set<'a>, Error> {
        let mut set = Set::default();
        for &op in operations {
            if op.is("insert") {
                let element = op.value()?;
                note_writer(set.inserts.entry(element).or_insert(op), op);
                set.acknowledged.extend(op.is_ok("insert").then_some((element, op)));
            } else if op.history.values.name(op.mode).as_deref() == Some(OWN_COPY) {
                set.asked.insert(op.node_name());
                set.copies.extend(op.is_ok("list").then(|| List::new(op)).transpose()?);
            } else if op.is_ok("list") {
                set.lists.push(List::new(op)?);
            }
        }
        Ok(set)
    }

    /// The inserts that were acknowledged before `list` began, and that it lacks.
    fn missing_from(&self, list: &List) -> impl Iterator<Item = &(u64, Op<'a>)> {
        self.acknowledged.iter().filter(|(element, insert)| {
            insert.precedes(&list.op) && !list.members.contains(element)
        })
    }

    fn check_losses(&self, found: &mut Found) {
        for list in self.lists.iter().rev() {
            let mut missing = self.missing_from(list);
            let Some(&(element, insert)) = missing.next() else { continue };
            let more = Some(missing.count()).filter(|&more| more > 0);
            let text = format!(
                "The insert of {element} was acknowledged {}, but a later list {} lacks it{}.",
                insert.place(),
                list.op.place(),
                more.map(|more| format!(" and {more} more")).unwrap_or_default()
            );
            return found.violation(ViolationKind::LostWrite, &[list.op, insert], text);
        }
    }

    fn count(&self, totals: &mut SetTotals) {
        totals.acknowledged_writes += self.acknowledged.len();
        for (_, insert) in self.lists.last().into_iter().flat_map(|last| self.missing_from(last)) {
            totals.lost_writes += 1;
            let acknowledged = insert.ret_time.get();
            totals.lost_from = totals.lost_from.into_iter().chain(acknowledged).min();
            totals.lost_until = totals.lost_until.max(acknowledged);
        }
    }

    /// Every member was inserted.
    fn check_members(&self, found: &mut Found) {
        for list in self.lists.iter().chain(&self.copies) {
            let holds = |member: String| format!("A list {} holds {member}", list.op.place());
            if let Some(garbage) = &list.garbage {
                check_written(list.op, None, || holds(describe::json(garbage)), found);
            }
            for member in &list.members {
                check_written(
                    list.op,
                    self.inserts.get(member),
                    || holds(member.to_string()),
                    found,
                );
            }
        }
    }

    /// Nothing is deleted, so of two lists the one at the later index holds all that the other does.
    fn check_copies(&self, found: &mut Found) {
        let has_index = |list: &&List| list.index > 0;
        for list in self.lists.iter().filter(has_index) {
            for copy in self.copies.iter().filter(has_index) {
                let lacking = list.members.difference(&copy.members).next();
                let extra = copy.members.difference(&list.members).next();
                let (element, copy_verb, list_verb) = match (lacking, extra) {
                    (Some(element), _) if copy.index >= list.index => (element, "lacks", "holds"),
                    (_, Some(element)) if copy.index <= list.index => (element, "holds", "lacks"),
                    _ => continue,
                };
                let text = format!(
                    "The replica {} {copy_verb} {element} at index {}, although the cluster's list {} {list_verb} it at index {}.",
                    copy.op.place(),
                    copy.index,
                    list.op.place(),
                    list.index
                );
                return found.violation(ViolationKind::Diverged, &[copy.op, list.op], text);
            }
        }
    }

    /// Doubts a set or a replica that was not seen whole at the end. Returns the nodes whose
    /// copies were compared, unless the set was empty.
    fn check_ending(&self, name: &str, found: &mut Found) -> Option<BTreeSet<String>> {
        let is_final =
            |list: &&List| self.acknowledged.iter().all(|(_, insert)| insert.precedes(&list.op));
        let final_lists: Vec<&List> = self.lists.iter().filter(is_final).collect();
        if self.acknowledged.is_empty() {
            return None;
        }
        if final_lists.is_empty() {
            found.doubts.push(format!("the set {name} was not listed after its last insert"));
            return Some(BTreeSet::new());
        }
        found.tested = true;
        let is_whole = |copy: &&List| final_lists.iter().any(|list| list.members == copy.members);
        let whole_copies: Vec<&List> = self.copies.iter().filter(is_whole).collect();
        for node in &self.asked {
            if whole_copies.iter().all(|copy| copy.op.node_name() != *node) {
                let doubt =
                    format!("the replica on {node} was never seen to hold all of the set {name}");
                found.doubts.push(doubt);
            }
        }
        // A client that gives no index may well have ignored `own`, too.
        Some(
            whole_copies
                .iter()
                .filter(|copy| copy.index > 0)
                .map(|copy| copy.op.node_name())
                .collect(),
        )
    }
}
