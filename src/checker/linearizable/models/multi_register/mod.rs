//! Registers that are read and written together, in transactions.

mod machine;
mod model;
mod transactions;

pub(super) use machine::problem;
pub(super) use transactions::Transactions;
