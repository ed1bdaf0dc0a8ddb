//! What is different about a cluster that was running before the run, and will be after it.

mod flap_guard;
mod log;
mod purge;
mod voters;

pub(super) use flap_guard::halt_on_flap;
pub(super) use log::follow_log;
pub(super) use purge::purge;
pub(crate) use purge::purge_all;
pub(super) use voters::check_voters;
