//! The built-in models of linearizability, and how a history is split into parts for them.

mod appends;
mod input;
mod multi_register;
mod object_model;
mod partition;
mod register;

pub(super) use input::Input;
pub(in crate::checker) use object_model::ObjectModel;
pub(super) use partition::Partition;
