//! How many operations had each outcome.

use serde::{Deserialize, Serialize};

use crate::history::event::EventKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub ok: u64,
    pub fail: u64,
    pub info: u64,
}

impl Counts {
    pub fn add(&mut self, outcome: EventKind) {
        match outcome {
            EventKind::Invoke => {}
            EventKind::Ok => self.ok += 1,
            EventKind::Fail => self.fail += 1,
            EventKind::Info => self.info += 1,
        }
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |sum, next| Counts {
            ok: sum.ok + next.ok,
            fail: sum.fail + next.fail,
            info: sum.info + next.info,
        })
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ok, {} failed, {} unknown", self.ok, self.fail, self.info)
    }
}
