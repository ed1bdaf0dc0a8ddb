//! The templates of a system's file: their variables and filters, rendering, and finding mistakes.

mod compiled;
mod error_lines;
mod filters;
mod listing;
mod variables;

pub(super) use compiled::Templates;
pub(super) use variables::{Destination, Variables, describe_node, node_variables};
