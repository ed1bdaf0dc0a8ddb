//! The linearizability check: its models, its fast paths, its search and its counterexamples.
//!
//! A history takes this way through the files:
//!
//! 1. `models` splits it into independent parts, and turns each into the numbers of `op`.
//! 2. `rounds` shares the budget among the parts.
//! 3. `decide` tries `chains`, `mismatches` and `refute`, which need no search, and then `search`.
//! 4. `shrink` makes a violation small by the steps of `relax`, and `explain` puts it into words.

mod chains;
mod check;
mod custom;
mod decide;
mod explain;
mod machine;
mod mismatches;
mod model;
mod models;
mod op;
mod parallel;
mod refute;
mod relax;
mod rounds;
mod search;
mod self_contradiction;
mod shrink;
#[cfg(test)]
mod tests;

pub(super) use check::Linearizability;
pub use custom::{ModelReport, Operation, check_model};
pub use model::Model;
pub(super) use models::ObjectModel;
