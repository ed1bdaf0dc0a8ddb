//! From a bundle's recordings, through every check, to one verdict. `run` and `report` both come
//! this way. Nothing here has an effect beyond reading the bundle.

mod availability;
pub(crate) mod behaviours;
mod check_report;
mod checks;
pub(crate) mod difference;
mod finding;
mod leaders;
mod majority;
pub(crate) mod near_miss;
pub(crate) mod nights;
mod recorded_run;
mod recovery;
mod repeated_line;
mod requests;
mod run;
pub(crate) mod runs;
mod server_logs;
mod service;
mod summary;
mod system;
mod traffic;

pub(crate) use check_report::CheckReport;
pub(crate) use checks::leadership_summary;
pub(crate) use finding::{Finding, Outcome, RUN, STABILITY, UNMET_CHECK};
pub(crate) use recovery::RecoveryTime;
pub(crate) use run::{Analysis, analyse, timelines};
pub(crate) use server_logs::clocks;
pub(crate) use summary::Figures;
pub(crate) use system::{SystemAnalysis, moment_of};
pub(crate) use traffic::Traffic;
