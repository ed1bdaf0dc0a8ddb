//! Examining the hosts, which changes nothing. `doctor` prints what is found, and a run goes on
//! only if every host passes.

mod check;
mod examine;
mod iproute;
mod layout;
mod machine;
mod neighbours;
mod reach;
mod survey;
mod timers;
mod users;

pub(crate) use check::Status;
pub(crate) use examine::{Examination, examine};
pub(super) use layout::Layout;
