//! The keys and scripts that several faults share.

pub(crate) mod data_disk;
pub(crate) mod links;
pub(crate) mod packet_filter;
pub(crate) mod processes;
pub(crate) mod user_command;
