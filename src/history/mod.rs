//! Histories: events read from a file and paired into operations.
//!
//! [`History::read`] tells the format from the content. `docs/checker.md` describes each format.

#[cfg(feature = "controller")]
pub(crate) mod client_errors;
mod edn;
mod error;
#[cfg(feature = "controller")]
pub(crate) mod event;
mod export;
#[cfg(feature = "controller")]
pub(crate) mod fault;
mod format;
mod json;
mod log;
mod operation;
mod order;
mod pairing;
mod record;
mod scan;
mod source;
mod steps;
mod stream;
mod transactions;
mod tuples;
mod value;
mod values;

use std::io::Read;
use std::time::{Duration, Instant};

pub use error::ReadError;
pub(crate) use operation::{Function, NEVER, Operation, Outcome};
pub(crate) use record::word;
pub(crate) use steps::Action;
pub(crate) use value::{Payload, Symbol, Value};
pub(crate) use values::Values;

use pairing::Pairing;
use source::Source;

/// The most bytes that one line or event may take.
const RECORD_BYTES_MAX: usize = 16 << 20;

/// How to read a history.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Keep only the events whose `system` field equals this. Without a filter, equal keys of
    /// different systems are different keys.
    pub system: Option<String>,
    /// Order events by their `time` field instead of their place in the file.
    pub order_by_time: bool,
    /// Whether values are Jepsen's `[key value]` tuples. `None` tells from the content.
    pub independent: Option<bool>,
}

/// Operations, each a call paired with its completion, in the order of their calls.
#[derive(Clone, Debug)]
pub struct History {
    pub(crate) operations: Vec<Operation>,
    pub(crate) keys: Vec<KeyId>,
    pub(crate) values: Values,
    pub(crate) read_time: Duration,
    /// Whether only completions were recorded. Each process's operations are then in order, but
    /// nothing says which operations of different processes overlapped, so all of them do.
    pub(crate) lacks_calls: bool,
    warnings: Vec<String>,
}

/// What tells one key from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KeyId {
    pub system: Symbol,
    /// Null in a history without keys.
    pub name: Value,
}

impl History {
    /// Reads a history in any supported format, gzipped or not. `input` needs no buffering.
    pub fn read(mut input: impl Read, options: &ReadOptions) -> Result<History, ReadError> {
        let started = Instant::now();
        let mut pairing = Pairing::new(options);
        read_into(&mut input, &mut pairing)?;
        pairing.finish(options, started)
    }

    /// Joins files that each hold some of the clients, in the order of their events' times.
    ///
    /// Each input comes with a name for messages. The times must all come from one clock.
    pub fn merge<R: Read>(
        inputs: impl IntoIterator<Item = (String, R)>,
        options: &ReadOptions,
    ) -> Result<History, ReadError> {
        let started = Instant::now();
        let options = ReadOptions { order_by_time: true, ..options.clone() };
        let mut pairing = Pairing::new(&options);
        for (name, mut input) in inputs {
            pairing.begin_file(&name);
            read_into(&mut input, &mut pairing).map_err(|error| error.in_file(name))?;
        }
        pairing.finish(&options, started)
    }

    /// What was odd about the input without making it unreadable, such as a cut-off last line.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

fn read_into(input: &mut dyn Read, pairing: &mut Pairing) -> Result<(), ReadError> {
    let mut source = Source::open(input)?;
    format::read(&mut source, pairing)
}

/// The start of `text`, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
