//! The chart's rows of bars and symbols: faults, violations, flaps, losses, and each node's role.

use std::ops::Range;

use super::axis::TimeAxis;
use super::canvas::{Chart, MAX_NODES, Mark};
use crate::analysis::moment_of;
use crate::checker::Violation;
use crate::history::fault::Fault;
use crate::ids::NodeId;
use crate::leadership::{NonLeaderRole, Standing, Tenure, Timeline};
use crate::report::labels::{format_time, serialized_name};
use crate::time::Nanos;
use crate::words::{counted, format_duration};

/// About how wide a character on a mark is, as a percentage of the axis.
const CHARACTER_WIDTH: f64 = 0.7;

/// Faults that overlap get a lane each.
pub(super) fn add_faults(chart: &mut Chart, timeline: &Timeline, faults: &[Fault]) {
    let axis = chart.axis;
    chart.add_shades(faults.iter().map(|fault| fault.start..fault.until()));
    let mut lanes: Vec<Vec<&Fault>> = Vec::new();
    for fault in faults {
        let has_ended = |earlier: &&Fault| earlier.until() <= fault.start;
        match lanes.iter_mut().find(|lane| lane.iter().all(has_ended)) {
            Some(free_lane) => free_lane.push(fault),
            None => lanes.push(vec![fault]),
        }
    }
    for (index, lane) in lanes.iter().enumerate() {
        let label = if index == 0 { "Faults" } else { "" };
        chart.add_lane(label, lane.iter().map(|fault| fault_mark(axis, timeline, fault)));
    }
}

fn fault_mark(axis: TimeAxis, timeline: &Timeline, fault: &Fault) -> Mark {
    let mut text = fault.description.clone();
    if !fault.confirmed {
        text += " (not confirmed)";
    }
    let title = format!("{text}, from {}", format_time(timeline, fault.start));
    let mark = Mark::new(axis, "fault", fault.start..fault.until(), title);
    // A narrow mark would cut "etcd on n1 killed" before its verb, so it says "kill n1" instead.
    if fault.confirmed && mark.width < text.len() as f64 * CHARACTER_WIDTH {
        text = format!("{} {}", fault.kind, fault.nodes.join(" "));
    }
    mark.with_text(text)
}

pub(super) fn add_violations(chart: &mut Chart, violations: &[Violation]) {
    let axis = chart.axis;
    let marks = violations.iter().filter_map(|violation| {
        let time = moment_of(violation)?;
        Some(Mark::new(axis, "violation", time..time, violation.title()))
    });
    chart.add_lane("Violations", marks);
}

pub(super) fn add_flaps(chart: &mut Chart, timeline: &Timeline) {
    let axis = chart.axis;
    let marks = timeline.flaps.iter().map(|flap| {
        let losses = counted(flap.losses, "loss", "losses");
        let text = format!("{losses} in {}", format_duration(flap.end - flap.start));
        Mark::new(axis, "flap", flap.start..flap.end, text.clone()).with_text(text)
    });
    chart.add_lane("Flaps", marks);
}

/// A symbol for each loss of the lead, and a bar for each time without a leader.
pub(super) fn add_losses(chart: &mut Chart, timeline: &Timeline) {
    let axis = chart.axis;
    let gaps = timeline.leaderless().map(|gap| {
        let title = format!("No leader for {}", format_duration(gap.end - gap.start));
        Mark::new(axis, "leaderless", gap, title)
    });
    let losses = timeline.tenures.iter().filter_map(|tenure| {
        let end = tenure.end?;
        let kind = if tenure.is_needless() { "needless" } else { "forced" };
        let title = format!(
            "{} lost the lead at {} ({})",
            timeline.evidence.name(tenure.node),
            format_time(timeline, end),
            tenure.loss.map_or("", |loss| loss.in_words())
        );
        Some(Mark::new(axis, kind, end..end, title))
    });
    chart.add_lane("Losses", gaps.chain(losses));
}

/// For each node, a lane of its roles, with a strip under it for the times when it has no vote.
pub(super) fn add_nodes(chart: &mut Chart, timeline: &Timeline) {
    let axis = chart.axis;
    for node in timeline.evidence.ids().take(MAX_NODES) {
        let own_tenures = timeline.tenures.iter().filter(|tenure| tenure.node == node);
        let tenures = own_tenures.map(|tenure| tenure_mark(axis, timeline, tenure));
        let roles = role_marks(axis, timeline, node);
        chart.add_lane(timeline.evidence.name(node), roles.chain(tenures));
        chart.add_strip(standing_marks(axis, timeline, node));
    }
    if timeline.evidence.nodes.len() > MAX_NODES {
        chart.note_left_out(format!("Only {MAX_NODES} nodes are drawn."));
    }
}

fn role_marks(axis: TimeAxis, timeline: &Timeline, node: NodeId) -> impl Iterator<Item = Mark> {
    let name = timeline.evidence.name(node);
    let end = timeline.span.end;
    let never_observed = timeline.roles(node).next().is_none().then(|| {
        let title = format!("Nothing from {name} itself");
        Mark::new(axis, "unobserved", 0..end, title).with_text("no log")
    });
    let roles = stretches(timeline.roles(node), end).map(move |(times, role)| {
        let kind = serialized_name(role);
        let follows_nobody = role == NonLeaderRole::Follower && !timeline.has_leader;
        let label = if follows_nobody { "ready" } else { &kind };
        let title = format!("{name}: {label} from {}", format_time(timeline, times.start));
        Mark::new(axis, &kind, times, title)
    });
    never_observed.into_iter().chain(roles)
}

fn tenure_mark(axis: TimeAxis, timeline: &Timeline, tenure: &Tenure) -> Mark {
    let mut text = "leader".to_owned();
    if let Some(term) = tenure.term {
        text += &format!(", term {term}");
    }
    let mut title = format!("{}: {text}", timeline.evidence.name(tenure.node));
    if let Some(length) = tenure.length() {
        title += &format!(", for {}", format_duration(length));
    }
    // A tenure whose start is unknown is drawn from the loss before it.
    let start = tenure.start.or_else(|| previous_loss(timeline, tenure)).unwrap_or(axis.start);
    let end = tenure.end.unwrap_or(axis.end);
    Mark::new(axis, "leader", start..end, title).with_text(text)
}

/// When the tenure before this one ended.
fn previous_loss(timeline: &Timeline, tenure: &Tenure) -> Option<Nanos> {
    let index = timeline.tenures.partition_point(|other| other.opened_by < tenure.opened_by);
    timeline.tenures[index.checked_sub(1)?].end
}

fn standing_marks(axis: TimeAxis, timeline: &Timeline, node: NodeId) -> impl Iterator<Item = Mark> {
    let name = timeline.evidence.name(node);
    let standings = stretches(timeline.standings(node), timeline.span.end);
    standings.filter(|(_, standing)| *standing != Standing::Voter).map(move |(times, standing)| {
        let kind = serialized_name(standing);
        let title = format!("{name}: {kind} from {}", format_time(timeline, times.start));
        Mark::new(axis, &kind, times, title).with_text(format!("{name} {kind}"))
    })
}

/// Turns the moments at which a value changes into the stretches for which each value holds.
fn stretches<T>(
    changes: impl Iterator<Item = (Nanos, T)>,
    end: Nanos,
) -> impl Iterator<Item = (Range<Nanos>, T)> {
    let mut changes = changes.peekable();
    std::iter::from_fn(move || {
        let (start, value) = changes.next()?;
        let until = changes.peek().map_or(end, |(next_change, _)| *next_change);
        Some((start..until, value))
    })
}
