//! Keys that are appended to.
//!
//! Only the prefixes of what was read can matter, so those are the states, and every other string
//! is the one dead state. The appends are the edges of a graph between those states.

mod graph;
mod machine;
mod problem;

pub(super) use problem::{any, problem, supplies, validate};
