//! Mutual exclusion. Values are unique, so two commits from one value mean that each holder read
//! before the other had written.

use std::collections::HashMap;

use super::{Error, Found, Op, ViolationKind};
use crate::checker::describe::duration;

pub(super) fn check(lock: &[Op], found: &mut Found) -> Result<(), Error> {
    let mut commits = HashMap::new();
    for &second in lock.iter().filter(|op| op.is_ok("commit")) {
        // One holder alone cannot have excluded anybody.
        found.tested |= !commits.is_empty();
        let (seen, _) = second.value::<(Option<u64>, u64)>()?;
        let Some(first) = commits.insert(seen, second) else { continue };
        let claim_of = |commit: Op| {
            *lock
                .iter()
                .rfind(|op| {
                    op.process == commit.process && op.call < commit.call && op.is_ok("claim")
                })
                .unwrap_or(&lock[0])
        };
        let (claims, seen) = (
            [first, second].map(claim_of),
            seen.map_or("an absent key".to_owned(), |seen| seen.to_string()),
        );
        let held = second.call_time.get().zip(claims[1].ret_time.get()).map(|(until, from)| {
            format!(
                " The later commit came {} after its claim.",
                duration(until.saturating_sub(from) as f64)
            )
        });
        let text = format!(
            "Two clients held the lock at once: both read {seen} under it, and both committed, {} and {}, so an update was lost.{}",
            first.place(),
            second.place(),
            held.unwrap_or_default()
        );
        found.violation(ViolationKind::DoubleAcquire, &[second, first, claims[0], claims[1]], text);
        break;
    }
    Ok(())
}
