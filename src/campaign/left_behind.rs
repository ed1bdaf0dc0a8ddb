//! What a run could not remove from its hosts.

use std::fmt;

use crate::bundle::{Bundle, ControllerEvent};

#[derive(Clone, Debug)]
pub(crate) struct LeftBehind {
    pub things: Vec<String>,
    /// The command that removes them.
    pub cleanup: String,
}

impl LeftBehind {
    /// Reads the run's recordings and not its summary, since the run may have left no summary.
    pub(super) fn recorded_in(bundle: &Bundle) -> Option<LeftBehind> {
        let mut things = Vec::new();
        let mut last_cleanup = None;
        for (_, event) in bundle.controller_events().ok()?.entries {
            if let ControllerEvent::LeftBehind { what, cleanup } = event {
                things.push(what);
                last_cleanup = Some(cleanup);
            }
        }
        Some(LeftBehind { things, cleanup: last_cleanup? })
    }
}

impl fmt::Display for LeftBehind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "left behind: {}. Run: {}", self.things.join("; "), self.cleanup)
    }
}
