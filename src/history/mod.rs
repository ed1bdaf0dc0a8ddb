//! Histories: events read from a file and paired into operations.
//!
//! [`History::read`] tells the format from the content. `docs/checker.md` describes each format.
//!
//! Bytes take this way through the files: `source` unzips them, `format` chooses among the parsers
//! `json`, `edn` and `log`, and `record` finds each event's fields. `pairing` then joins calls to
//! completions, `tuples` takes Jepsen's keys out of the values, and `order` sorts by time if asked.
//! `scan` reads plain events without the parsers, and `steps` keeps what transactions did.

#[cfg(feature = "controller")]
pub(crate) mod client_errors;
mod edn;
mod error;
#[cfg(feature = "controller")]
pub(crate) mod event;
mod excerpt;
mod export;
#[cfg(feature = "controller")]
pub(crate) mod fault;
mod format;
mod json;
mod log;
mod operation;
mod options;
mod order;
mod paired;
mod pairing;
mod read;
mod record;
mod scan;
mod source;
mod steps;
mod stream;
mod transactions;
mod tuples;
mod value;
mod values;

pub use error::ReadError;
pub(crate) use excerpt::excerpt;
pub(crate) use operation::{Function, NEVER, Operation, Outcome};
pub use options::ReadOptions;
pub use paired::History;
use paired::KeyId;
pub(crate) use record::{FINAL_MODE, word};
pub(crate) use steps::Action;
pub(crate) use value::{Payload, Symbol, Value};
pub(crate) use values::{ValueKind, Values};
