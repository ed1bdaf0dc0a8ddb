//! The chart's lanes of signals, which stand under the losses that they may explain.

use super::canvas::{Chart, Mark};
use crate::leadership::{SignalGroup, Timeline};
use crate::report::labels::format_time;

const LANES: [(SignalGroup, &str); 8] = [
    (SignalGroup::SlowSyncs, "Slow syncs"),
    (SignalGroup::LateHeartbeats, "Late heartbeats"),
    (SignalGroup::Silences, "Silences"),
    (SignalGroup::Restarts, "Restarts"),
    (SignalGroup::Load, "Slow requests"),
    (SignalGroup::Snapshots, "Snapshots"),
    (SignalGroup::Errors, "Errors"),
    (SignalGroup::Other, "Other signals"),
];

pub(super) fn add(chart: &mut Chart, timeline: &Timeline) {
    let evidence = &timeline.evidence;
    let axis = chart.axis;
    for (group, label) in LANES {
        let marks = timeline.signal_marks(group).map(|signal| {
            let times = signal.times();
            let logged = times.end;
            let title =
                format!("{} At {}.", signal.sentence(evidence), format_time(timeline, logged));
            let mark = Mark::new(axis, "signal", times, title);
            mark.with_text(evidence.name(signal.node())).logged_at(logged)
        });
        chart.add_lane(label, marks);
    }
}
