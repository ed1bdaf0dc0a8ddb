//! Shortcuts for the plain events that make up large files, in JSON, EDN and Jepsen's text.
//!
//! A scanner reads integers, nulls, simple names and strings, pairs and the steps of transactions
//! straight into a record, and declines all else. The full parser of the format reads what it
//! declines, and finds every error.

pub(super) mod edn;
pub(super) mod json;
mod scanner;

pub(super) use scanner::Scratch;
