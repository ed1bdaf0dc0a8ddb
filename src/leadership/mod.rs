//! Observations to tenures, losses, flaps, their diagnosis, and the stability verdict. Pure.
//!
//! [`Timeline::new`] in `assemble.rs` runs the steps in order. Each way of losing the lead that
//! can be diagnosed is a file in `patterns/`, and each reason for that a file in `causes/`.

mod assemble;
mod cause;
mod causes;
mod chain;
mod circumstances;
mod cluster_setup;
mod diagnose;
mod diagnosis;
mod explanation;
mod flap;
mod input;
mod json;
mod known_issues;
mod limits;
mod loss;
mod loss_context;
#[cfg(test)]
mod made_up_logs;
mod named_pattern;
mod note;
mod observation;
mod pattern;
mod patterns;
mod probed_tenures;
mod recovery;
mod reproduction;
mod series;
mod signal;
mod signal_marks;
mod tenure;
#[cfg(test)]
mod tests;
mod timeline;
mod verdict;
mod weigh;

pub(crate) use crate::ids::NodeId;
pub(crate) use cluster_setup::ClusterSetup;
pub(crate) use diagnosis::Diagnosis;
pub(crate) use explanation::Explanation;
pub(crate) use input::{LogCoverage, RunContext, TimelineInput};
pub(crate) use known_issues::{Basis, BugStatus, KnownBug, KnownIssues, Remedy, SystemRemedy};
pub(crate) use limits::{Limits, Settings, Severity};
pub(crate) use loss::Standing;
pub(crate) use note::{Note, REPEATED_LOSSES};
pub(crate) use observation::{Detail, Evidence, Fact, Magnitude, Observation, ObservedNode, Term};
pub(crate) use recovery::Outlook;
pub(crate) use reproduction::{FaultRecipe, RemedyTest, Reproduction, Victim};
pub(crate) use series::NonLeaderRole;
pub(crate) use signal::{SignalGroup, UNLISTED_ADDRESS};
pub(crate) use tenure::Tenure;
pub(crate) use timeline::Timeline;

/// The names of the causes and the patterns, for which a system's file may give remedies.
pub(crate) fn cause_names() -> impl Iterator<Item = &'static str> {
    causes::CAUSES.iter().map(|cause| cause.name()).chain(patterns::pattern_names())
}
