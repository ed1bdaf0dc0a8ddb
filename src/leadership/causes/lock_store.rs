//! The store that holds the leader's lock failed it.

use crate::leadership::cause::{Cause, Extent, Support, Suspicion};
use crate::leadership::circumstances::Circumstances;
use crate::leadership::known_issues::Remedy;
use crate::leadership::reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
use crate::leadership::signal::{DEMOTED_BY_STORE, STORE_ERROR};
use crate::time::{Nanos, SECOND};

/// A leader may learn why it lost its lock only when it next asks for it.
const AFTERMATH: Nanos = 15 * SECOND;

pub(super) struct LockStore;

impl Cause for LockStore {
    fn name(&self) -> &'static str {
        "lock-store"
    }

    fn examine(&self, loss: &Circumstances) -> Option<Suspicion> {
        let since = *loss.lead_up().start();
        let step_down = since..=loss.noticed() + SECOND;
        if let Some(demotion) = loss.signal_by(loss.leader, DEMOTED_BY_STORE, step_down) {
            return Some(Suspicion::new(Support::Stated, loss.leader, vec![loss.quote(demotion)]));
        }
        // Servers that hold elections of their own need no lock, whatever they use a store for.
        if loss.loss.trigger.is_some() || loss.loss.tenure.term.is_some() {
            return None;
        }
        let until = loss.step_down?.time;
        let before = loss.signal_by(loss.leader, STORE_ERROR, since..=until);
        let after = || loss.signal_by(loss.leader, STORE_ERROR, until..=until + AFTERMATH);
        let error = before.or_else(after)?;
        Some(Suspicion::new(Support::Specific, loss.leader, vec![loss.quote(error)]))
    }

    fn clause(&self, extent: &Extent) -> String {
        format!("the store that holds the leader's lock failed {}", extent.nodes)
    }

    fn how_to_confirm(&self) -> &'static str {
        "run `keelhaul timeline` on the logs of the store"
    }

    fn remedies(&self, _: &Extent) -> Vec<Remedy> {
        let text = "Run `keelhaul timeline` on the logs of the store's own servers, to see why \
             it lost its leader at those times. If it did not, check the path from these servers \
             to the store.";
        vec![Remedy::inferred(text).tested_by(RemedyTest::NoFault)]
    }

    fn reproduction(&self) -> Reproduction {
        // A leader keeps its lock through a short outage of the store.
        Reproduction::ByFault(FaultRecipe {
            fault: "kill",
            size_key: "duration",
            least_timeouts: 3,
            victim: Victim::TheBaseSystem,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::leadership::made_up_logs::MadeUpLogs;
    use crate::leadership::observation::Fact;

    #[test]
    fn an_error_of_the_store_before_the_step_down_names_it() {
        let after = |kind| {
            let logs = MadeUpLogs::like_consul().signal(8000, 'a', kind);
            logs.line(9000, 'a', Fact::Followed).causes()
        };
        assert_eq!(after(STORE_ERROR), ["lock-store likely at a"]);
        assert_eq!(after(DEMOTED_BY_STORE), ["lock-store shown at a"]);
    }

    #[test]
    fn servers_that_hold_their_own_elections_have_no_lock_to_lose() {
        let logs = MadeUpLogs::like_consul().signal(8000, 'a', STORE_ERROR);
        assert_eq!(logs.deposed_by_c(9000).causes(), [""; 0]);
    }
}
