//! Orders events by their times, or warns if the order of the file contradicts those.

use super::operation::Time;
use super::{NEVER, Operation, ReadError};

/// Ranks the events by time. `renumber` also makes the ranks the operations' indexes.
pub(super) fn by_time(operations: &mut [Operation], renumber: bool) -> Result<(), ReadError> {
    let mut events = Vec::with_capacity(operations.len() * 2);
    for (at, operation) in operations.iter().enumerate() {
        events.push((operation.call_time, false, at as u32));
        if operation.ret == NEVER {
            continue;
        }
        if operation.ret_time < operation.call_time {
            return Err(ReadError::at(
                operation.line,
                "this call's completion has an earlier time; record times from a monotonic clock",
            ));
        }
        events.push((operation.ret_time, true, at as u32));
    }
    // Calls sort before returns: a clock cannot tell the order of a tie, so it is concurrent.
    events.sort_unstable();
    for (rank, (_, is_return, at)) in events.into_iter().enumerate() {
        let operation = &mut operations[at as usize];
        if is_return {
            operation.ret = rank as u32;
        } else {
            operation.call = rank as u32;
        }
        if renumber {
            operation.index = operation.call.into();
        }
    }
    operations.sort_unstable_by_key(|operation| operation.call);
    Ok(())
}

/// Ranks every call before every completion, and returns the warning that says so.
pub(super) fn overlap_all(operations: &mut [Operation]) -> String {
    let count = operations.len() as u32;
    for (rank, operation) in (0..).zip(operations) {
        operation.call = rank;
        operation.ret = count + rank;
    }
    "the history has completions and no calls, so real time could not be checked".to_owned()
}

/// A warning if the file and the times disagree on whether one operation preceded another.
///
/// Two calls or two completions that swapped places change nothing, and are common.
pub(super) fn contradiction(operations: &[Operation], events: u32) -> Option<String> {
    // The time of each completion, by its rank.
    let mut returns = vec![Time::NONE; events as usize];
    let mut latest_call = Time::NONE;
    let mut latest_return = Time::NONE;
    let mut rank = 0;
    let warning = |line| {
        format!(
            "near line {line} the order of the file contradicts the `time` fields; \
             the file's order was used, and --order time uses theirs"
        )
    };
    for (operation, next) in operations.iter().zip(1..) {
        if operation.call_time != Time::NONE && operation.call_time < latest_return {
            return Some(warning(operation.line));
        }
        latest_call = latest_call.max(operation.call_time);
        if operation.ret != NEVER {
            returns[operation.ret as usize] = operation.ret_time;
        }
        // The completions up to the next call come after every call so far.
        let until = operations.get(next).map_or(events, |next: &Operation| next.call) as usize;
        for &time in returns[rank..until].iter().filter(|&&time| time != Time::NONE) {
            if time < latest_call {
                return Some(warning(operation.line));
            }
            latest_return = latest_return.max(time);
        }
        rank = until;
    }
    None
}
