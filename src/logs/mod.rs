//! Reading servers' logs into observations, as a stream, whoever collected them and however.
//!
//! Runs and `timeline` share one [`LogReader`]. It splits a log into records (`forms`), finds the
//! server's own line in each (`record`), and matches it against the rules of the systems' files
//! (`matcher`). The lines that fit wait in a batch, which is put in order (`order`), given to the
//! servers that wrote it (`authors`, `roster`), and turned into observations (`collector`). Last,
//! clocks that are off are corrected (`skew`).

mod advice;
mod authors;
mod clock;
mod collector;
mod contents;
mod fields;
mod file_name;
mod format;
mod forms;
mod hand_over;
mod host_lines;
mod keys;
mod lines;
mod matched_line;
mod matcher;
mod misheard;
mod nameless;
mod order;
mod origin;
mod own_address;
mod peek;
mod prefix;
mod reader;
mod reading;
mod record;
mod roster;
mod rule;
mod server_log;
mod shared_table;
mod signal_filter;
mod skew;
mod sorter;
mod sources;
mod stamp;
#[cfg(test)]
mod tests;
mod unpack;

pub(crate) use clock::LogClock;
pub(crate) use contents::{LogContents, WinLine};
pub(crate) use format::LogFormat;
pub(crate) use reader::{LogOwner, LogReader};
pub(crate) use sorter::SystemEvidence;
pub(crate) use stamp::TimeDefaults;
pub(crate) use unpack::{Unpacked, Unpacker};
