//! No acknowledged element is lost, and replicas at one index of the store hold the same.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Error, Found, OWN_COPY, Op, ViolationKind, was_written};

#[derive(Deserialize)]
struct Listing {
    /// Zero if the store has none.
    #[serde(default)]
    index: u64,
    members: BTreeSet<u64>,
}

pub(super) fn check(set: &[Op], found: &mut Found) -> Result<(), Error> {
    let (mut inserts, mut agreed, mut copies) = (BTreeMap::new(), Vec::new(), Vec::new());
    for &op in set {
        if op.is("insert") {
            inserts.insert(op.value::<u64>()?, op);
        } else if op.is_ok("list") {
            let is_copy = op.history.values.name(op.mode).as_deref() == Some(OWN_COPY);
            if is_copy { &mut copies } else { &mut agreed }.push((op, op.value::<Listing>()?));
        }
    }
    for (list, listing) in &agreed {
        let mut lost = inserts.iter().filter(|(element, insert)| {
            insert.precedes(list) && !listing.members.contains(element)
        });
        if let Some((element, &insert)) = lost.next() {
            let more = Some(lost.count()).filter(|&more| more > 0);
            let text = format!(
                "The insert of {element} was acknowledged {}, but a later list {} lacks it{}.",
                insert.place(),
                list.place(),
                more.map(|more| format!(" and {more} more")).unwrap_or_default()
            );
            found.violation(ViolationKind::LostWrite, &[*list, insert], text);
        }
    }
    for (list, listing) in agreed.iter().chain(&copies) {
        if let Some(element) = listing.members.iter().find(|element| {
            inserts.get(element).is_none_or(|insert| insert.outcome == super::Outcome::Fail)
        }) {
            was_written(
                *list,
                inserts.get(element),
                &format!("A list {} holds {element}", list.place()),
                found,
            );
        }
    }
    for ((list, whole), (copy, own)) in
        agreed.iter().flat_map(|whole| copies.iter().map(move |own| (whole, own)))
    {
        // Nothing is deleted, so a replica that is further on has all that the other had.
        let lacking =
            whole.members.difference(&own.members).next().filter(|_| own.index >= whole.index);
        let extra =
            own.members.difference(&whole.members).next().filter(|_| own.index <= whole.index);
        if let Some(element) = lacking.or(extra).filter(|_| whole.index > 0 && own.index > 0) {
            let (own_verb, verb) =
                if lacking.is_some() { ("lacks", "holds") } else { ("holds", "lacks") };
            let text = format!(
                "The replica {} {own_verb} {element} at index {}, although the cluster's list {} {verb} it at index {}.",
                copy.place(),
                own.index,
                list.place(),
                whole.index
            );
            found.violation(ViolationKind::Diverged, &[*copy, *list], text);
        }
    }

    let name = set[0].key_name();
    if inserts.values().any(|insert| {
        insert.is_ok("insert") && !agreed.iter().any(|(list, _)| insert.precedes(list))
    }) {
        found.doubts.push(format!("the set {name} was not listed after its last insert"));
        return Ok(());
    }
    found.tested |= inserts.values().any(|insert| insert.is_ok("insert"));
    let nodes: BTreeSet<String> =
        set.iter().filter(|op| op.is("list")).map(Op::node_name).collect();
    for node in nodes {
        let mut own = copies.iter().filter(|(copy, _)| copy.node_name() == node);
        if !own.any(|(_, own)| agreed.iter().any(|(_, whole)| whole.members == own.members)) {
            found.doubts.push(format!(
                "the replica on {node} was never seen to hold all of the set {name}"
            ));
        }
    }
    Ok(())
}
