//! The chart of a page: faults, signals, roles, terms and traffic in rows, on one time axis.

mod axis;
mod canvas;
mod lanes;
mod plots;
mod scale;
mod signals;
mod traffic;

use crate::analysis::SystemAnalysis;
use crate::history::fault::Fault;
use crate::leadership::Timeline;

pub(super) use canvas::{Chart, SERIES_COLOURS};

/// The chart of one system of a run.
pub(super) fn of_run(system: &SystemAnalysis, faults: &[Fault]) -> Chart {
    let timeline = &system.timeline;
    let mut chart = Chart::new(timeline);
    lanes::add_faults(&mut chart, timeline, faults);
    lanes::add_violations(&mut chart, &system.report.violations);
    add_leadership(&mut chart, timeline);
    if !system.deployment.is_base {
        traffic::add(&mut chart, timeline, &system.traffic);
    }
    chart
}

/// The chart of a timeline that was read from servers' logs alone.
pub(super) fn of_logs(timeline: &Timeline) -> Chart {
    let mut chart = Chart::new(timeline);
    add_leadership(&mut chart, timeline);
    chart
}

fn add_leadership(chart: &mut Chart, timeline: &Timeline) {
    lanes::add_flaps(chart, timeline);
    lanes::add_losses(chart, timeline);
    signals::add(chart, timeline);
    lanes::add_nodes(chart, timeline);
    plots::add_terms(chart, timeline);
    plots::add_tenure_lengths(chart, timeline);
}
