//! What a run tells its user while it goes on.

use crate::bundle::Counts;
use crate::time::Nanos;

pub(crate) enum Progress {
    Phase(String),
    /// A fault or a change of leader.
    News(String),
    Counts(Counts),
    Download {
        what: String,
        done: u64,
        all: Option<u64>,
    },
}

/// Is given each piece of progress, with the time since the run began.
pub(crate) type Listener = Box<dyn Fn(Nanos, Progress) + Send + Sync>;
