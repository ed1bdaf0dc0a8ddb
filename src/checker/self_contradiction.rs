//! Operations that are wrong by themselves, whatever the order of the others.

use std::collections::HashSet;

use super::{Key, Violation, ViolationKind, describe};
use crate::history::{History, Operation, Outcome};

/// Adds a violation for each key on which a CAS was refused although it saw the value that it
/// expected, unless the key has one already. To the search, such a CAS is only a read.
pub(super) fn add_violations(history: &History, violations: &mut Vec<Violation>) {
    let contradicts_itself = |(_, operation): &(usize, &Operation)| {
        operation.outcome == Outcome::Mismatch
            && operation.value.pair().is_some_and(|(expected, _)| expected == operation.observed)
    };
    let mut seen_keys = HashSet::new();
    for (position, operation) in history.operations.iter().enumerate().filter(contradicts_itself) {
        if !seen_keys.insert(operation.key) {
            continue;
        }
        let id = history.keys[operation.key as usize];
        let key = Key(history.values.json(id.name));
        let system = history.values.name(id.system);
        if violations.iter().any(|known| known.key == key && known.system == system) {
            continue;
        }
        violations.push(Violation {
            key,
            kind: ViolationKind::FalseMismatch,
            explanation: format!(
                "A CAS (#{}) was refused, although it saw {}, the value that it expected.",
                operation.index,
                describe::value(history, operation.observed)
            ),
            operations: vec![operation.index],
            details: vec![describe::detail(history, position, false)],
            system,
        });
    }
}
