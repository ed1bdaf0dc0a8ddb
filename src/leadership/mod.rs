//! Observations to tenures, losses, flaps, their diagnosis, and the stability verdict. Pure.
//!
//! [`Timeline::new`] in `assemble.rs` runs the steps in order. Each way of losing the lead that
//! can be diagnosed is a file in `patterns/`.

mod assemble;
mod chain;
mod diagnose;
mod diagnosis;
mod flap;
mod input;
mod json;
mod known_issues;
mod limits;
mod loss;
mod loss_context;
mod named_pattern;
mod note;
mod observation;
mod pattern;
mod patterns;
mod probed_tenures;
mod recovery;
mod series;
mod tenure;
#[cfg(test)]
mod tests;
mod timeline;
mod verdict;

pub(crate) use crate::ids::NodeId;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use input::{LogCoverage, RunContext, TimelineInput};
pub(crate) use known_issues::{Basis, BugStatus, KnownBug, KnownIssues, Remedy, SystemRemedy};
pub(crate) use limits::{Limits, Settings, Severity};
pub(crate) use loss::Standing;
pub(crate) use note::Note;
#[allow(unused_imports)]
pub(crate) use observation::{Detail, Evidence, Fact, Magnitude, Observation, ObservedNode, Term};
#[allow(unused_imports)]
pub(crate) use patterns::pattern_names as cause_names;
pub(crate) use recovery::Outlook;
pub(crate) use series::NonLeaderRole;
pub(crate) use tenure::Tenure;
pub(crate) use timeline::Timeline;
