//! The lines of `observations.jsonl`: what the controller saw for itself. What servers logged is
//! read from their logs at each analysis.

use serde::{Deserialize, Serialize};

use crate::leadership::Term;
use crate::systems::ProbedRole;
use crate::time::Nanos;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum ControllerEvent {
    /// A node's own view, recorded when it changes.
    Probe {
        system: String,
        node: String,
        role: ProbedRole,
        leader: Option<String>,
        term: Option<Term>,
    },
    /// A process ended by itself.
    Exit {
        system: String,
        node: String,
        /// None for the server, and otherwise the name of the node's other process.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        process: Option<String>,
        status: i32,
        /// The end of the process's log.
        #[serde(default)]
        log: String,
    },
    /// A process logged a panic, with no fault to blame.
    Panic {
        system: String,
        node: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        process: Option<String>,
        line: String,
    },
    /// A fault ended a server.
    Stopped {
        system: String,
        node: String,
    },
    /// A host, or with none named the controller, was held up for this long until now.
    Stall {
        host: Option<String>,
        length: Nanos,
    },
    WorkloadStart,
    TearDown,
    Interrupted,
    /// keelhaul or a host failed, as opposed to the system under test.
    Error {
        message: String,
    },
    /// Something may remain on a host. `cleanup` is the command that removes it.
    LeftBehind {
        what: String,
        cleanup: String,
    },
}
