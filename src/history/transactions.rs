//! Transactions that are recorded under another `f` than `txn`, as in Jepsen's long-fork workload.

use super::steps::{self, StepKind};
use super::{Function, History, Operation, Payload, Values};

/// Makes every operation that has a value a transaction, if each of those values is a list of
/// steps.
pub(super) fn recognise_by_values(history: &mut History) {
    let is_in_question = |op: &Operation| op.function != Function::Txn && op.value != Payload::NULL;
    let mut in_question = history.operations.iter().filter(|op| is_in_question(op));
    if !in_question.all(|operation| has_steps(operation.value, operation.function, &history.values))
    {
        return;
    }
    for operation in history.operations.iter_mut().filter(|op| is_in_question(op)) {
        let json = history.values.payload_json(operation.value);
        if let Some(steps) = history.values.transaction(&json) {
            operation.value = steps;
            operation.function = Function::Txn;
        }
    }
}

/// A read that returns writes is the read of a register whose values merely look like steps.
pub(super) fn has_steps(value: Payload, function: Function, values: &Values) -> bool {
    let json = values.payload_json(value);
    steps::parse(&json).is_some_and(|steps| {
        let only_reads = steps.iter().all(|step| step.kind == StepKind::Read);
        !steps.is_empty() && (only_reads || !function.is_read())
    })
}
