//! Isolation levels of transactions, after Adya's definitions and the method of Elle (Kingsbury and
//! Alvaro, VLDB 2021).
//!
//! Every value is written to a key once, so a read tells which transaction it depends on. From each
//! key's reads and writes, `list_append` or `rw_register` infers edges that say "this transaction
//! must come before that one", and notes the **flaws** that need no second key to be seen. A
//! **cycle** of edges fits no order, and the kinds of its edges say which levels it rules out.
//! Flaws and cycles are the two forms of **anomaly**.
//!
//! A transaction that timed out stays in the graph. If none of its writes was seen, no edge leaves
//! it, so it lies on no cycle, just as if it had aborted.

mod accesses;
mod anomaly;
mod check;
mod components;
mod cycles;
mod explain;
mod graph;
mod inference;
mod list_append;
mod meaning;
mod rule;
mod rw_register;
mod shortest;
mod summary;
#[cfg(test)]
mod tests;
mod unordered_appends;

pub(super) use accesses::Datatype;
pub(super) use check::Isolation;
