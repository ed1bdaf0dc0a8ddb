//! Operations that are wrong by themselves, whatever the order of the others.

use std::collections::HashSet;

use crate::checker::describe;
use crate::checker::report::{Violation, ViolationKind};
use crate::history::{History, Operation, Outcome};

/// Whether a CAS was refused although it saw the value that it expected. The search cannot find
/// these, because it takes a refused CAS that names what it saw for a mere read of that value.
pub(super) fn contradicts_itself(operation: &Operation) -> bool {
    operation.outcome == Outcome::Mismatch
        && operation.value.pair().is_some_and(|(expected, _)| expected == operation.observed)
}

/// Adds a violation for the key of each operation at `positions`, unless the key has one already.
pub(super) fn add_violations(
    history: &History,
    positions: &[usize],
    violations: &mut Vec<Violation>,
) {
    let mut seen_keys = HashSet::new();
    for &position in positions {
        let operation = &history.operations[position];
        if !seen_keys.insert(operation.key) {
            continue;
        }
        let (key, system) = describe::key_and_system(history, operation);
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
            anomaly: None,
        });
    }
}
