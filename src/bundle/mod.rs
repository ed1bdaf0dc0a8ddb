//! A run's folder on disk: recordings written as they happen, and read back for analysis.

pub(crate) mod archive;
mod controller_event;
mod counts;
mod folder;
mod manifest;
mod names;
mod read;
mod recorder;

pub(crate) use controller_event::ControllerEvent;
pub(crate) use counts::Counts;
pub(crate) use folder::Bundle;
pub(crate) use manifest::{Binary, Deployment, FORMAT, HostFacts, Manifest, NodeFacts};
pub(crate) use names::{
    HISTORY, LOG, MANIFEST, REPORT, RESULTS, SCENARIO, SCHEDULE, SUMMARY, process_log,
};
pub(crate) use recorder::Recorder;
