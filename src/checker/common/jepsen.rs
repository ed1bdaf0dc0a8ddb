//! What the checks of Jepsen's set, counter and bank histories share.

use super::recorded_op::{self, RecordedOp};
use crate::checker::describe;
use crate::checker::error::Error;
use crate::history::{History, Outcome, Payload};

/// Tests record such steps beside their operations. Without a value, they change no data.
const HOUSEKEEPING: [&str; 3] = ["init", "setup", "refresh"];

/// The operations on each key, all of which are reads or have one of `functions`.
///
/// Jepsen's checkers skip every other operation. Here it is refused, since it may be what explains
/// a read: a `remove` from a set, say, would look like a lost element.
pub(in crate::checker) fn by_key<'a>(
    history: &'a History,
    model: &str,
    functions: &[&str],
) -> Result<Vec<Vec<RecordedOp<'a>>>, Error> {
    let keys = recorded_op::by_key(history);
    let is_understood = |op: &RecordedOp| {
        op.function.is_read()
            || op.outcome == Outcome::Fail
            || functions.iter().any(|f| op.is(f))
            || (op.value == Payload::NULL && HOUSEKEEPING.iter().any(|f| op.is(f)))
    };
    let foreign = keys.iter().flatten().filter(|op| !is_understood(op));
    let Some(first) = foreign.min_by_key(|op| op.position) else { return Ok(keys) };
    let message = format!(
        "the {model} model has no f {}, only read and {}; \
         remove such operations if they change nothing",
        describe::value(history, first.f.value()),
        functions[0]
    );
    Err(Error::at(first, message))
}

/// The reads that returned a value, in the order of their calls.
pub(in crate::checker) fn successful_reads<'a>(ops: &[RecordedOp<'a>]) -> Vec<RecordedOp<'a>> {
    ops.iter().copied().filter(|op| op.function.is_read() && op.outcome == Outcome::Ok).collect()
}
