//! Registers that are read and written together, in transactions.

mod shortcuts;
mod transactions;

pub(super) use transactions::Transactions;
