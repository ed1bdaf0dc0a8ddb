//! Reading servers' logs into observations, as a stream, whoever collected them and however.
//!
//! Runs and `timeline` share one [`LogReader`]. It splits a log into records (`lines`), takes each
//! out of its wrappings (`record`), matches it against the rules of the systems' files (`matcher`),
//! reads its time (`stamp`), and works out whose observation it is (`collector`, `roster`).

mod advice;
mod clock;
mod collector;
mod format;
mod keys;
mod lines;
mod matcher;
mod own_address;
mod reader;
mod reading;
mod record;
mod roster;
mod rule;
mod server_log;
mod shared_table;
mod signal_filter;
mod stamp;
#[cfg(test)]
mod tests;

pub(crate) use clock::LogClock;
pub(crate) use format::LogFormat;
pub(crate) use reader::{LogContents, LogOwner, LogReader, SystemEvidence, WinLine};
pub(crate) use stamp::TimeDefaults;
