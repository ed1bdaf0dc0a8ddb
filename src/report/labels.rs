//! The short labels that several reports give to times and to kinds of things.

use crate::leadership::Timeline;
use crate::time::{Nanos, seconds};
use crate::words::format_duration;

/// A time in a run as the seconds since its start, and a time in a log as the time of day.
pub(super) fn format_time(timeline: &Timeline, time: Nanos) -> String {
    if is_of_run(timeline) {
        format!("{:.3} s", seconds(time))
    } else {
        timeline.moment(time).strftime("%Y-%m-%d %H:%M:%S%.3fZ").to_string()
    }
}

/// Whether a timeline comes from a run, and not from servers' logs alone.
pub(super) fn is_of_run(timeline: &Timeline) -> bool {
    timeline.outlook.is_some()
}

/// How long a cluster took to recover from a fault.
pub(super) fn format_recovery(took: Nanos) -> String {
    if took == 0 { "at once".to_owned() } else { format_duration(took) }
}

/// What an enum's variant is called in JSON. It is empty for None.
pub(crate) fn serialized_name(variant: impl serde::Serialize) -> String {
    let json = serde_json::to_value(variant).unwrap_or_default();
    json.as_str().unwrap_or_default().to_owned()
}
