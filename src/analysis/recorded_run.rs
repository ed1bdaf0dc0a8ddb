//! What a bundle records of a run as a whole, read once for all checks.

use anyhow::Result;

use super::leaders;
use crate::bundle::{Bundle, ControllerEvent, Manifest};
use crate::history::fault::{Fault, FaultEvent};
use crate::spans::Spans;
use crate::time::Nanos;

pub(super) struct RecordedRun {
    pub manifest: Manifest,
    pub controller_events: Vec<(Nanos, ControllerEvent)>,
    pub fault_events: Vec<(Nanos, FaultEvent)>,
    pub faults: Vec<Fault>,
    /// Whether every recording has its end marker.
    pub complete: bool,
    /// When a host or the controller did not run.
    pub stalls: Spans,
    /// When the controller did not run.
    pub controller_stalls: Spans,
}

/// Something that may remain on a host.
pub(super) struct Leftover<'a> {
    pub what: &'a str,
    /// The command that removes it.
    pub cleanup: &'a str,
}

impl RecordedRun {
    pub fn read(bundle: &Bundle) -> Result<RecordedRun> {
        let manifest = bundle.manifest()?;
        let controller = bundle.controller_events()?;
        let nemesis = bundle.fault_events()?;
        Ok(RecordedRun {
            manifest,
            complete: bundle.has_whole_history()? && controller.complete && nemesis.complete,
            faults: Fault::collect(nemesis.entries.iter().map(|(time, event)| (*time, event))),
            stalls: leaders::stalls(&controller.entries),
            controller_stalls: leaders::controller_stalls(&controller.entries),
            controller_events: controller.entries,
            fault_events: nemesis.entries,
        })
    }

    fn events(&self) -> impl Iterator<Item = &ControllerEvent> {
        self.controller_events.iter().map(|(_, event)| event)
    }

    pub fn workload_started(&self) -> bool {
        self.events().any(|event| *event == ControllerEvent::WorkloadStart)
    }

    pub fn was_interrupted(&self) -> bool {
        self.events().any(|event| *event == ControllerEvent::Interrupted)
    }

    /// Whether the run was stopped before its final reads. Each cause has a finding of its own.
    pub fn ended_early(&self) -> bool {
        let stops_the_run = |event: &ControllerEvent| {
            matches!(
                event,
                ControllerEvent::Interrupted
                    | ControllerEvent::Error { .. }
                    | ControllerEvent::Exit { .. }
            )
        };
        !self.complete || self.events().any(stops_the_run)
    }

    pub fn leftovers(&self) -> impl Iterator<Item = Leftover<'_>> {
        self.events().filter_map(|event| {
            let ControllerEvent::LeftBehind { what, cleanup } = event else { return None };
            Some(Leftover { what, cleanup })
        })
    }
}
