//! The log lines and operations that a page carries, to show around a moment that its reader picks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::analysis::{self, Analysis, SystemAnalysis, moment_of};
use crate::bundle::Bundle;
use crate::checker;
use crate::history::Outcome;
use crate::time::Nanos;

/// For all systems of a run together. With the chart they keep a page under 5 MB.
const LOG_BYTES: usize = 1_300_000;
const OPERATION_BYTES: usize = 1_700_000;
const USUAL_ROW_BYTES: usize = 60;
const LINE_CHARS: usize = 320;
/// The slowest operation of each of so many stretches of the run is kept.
const STRETCHES: Nanos = 1000;

/// A log line's time, its node's place, and its number.
type Line = (Nanos, usize, u32);

/// Places in `times`, which are in order, by falling worth: `first`, those nearest to each of
/// `moments`, and then ever finer steps through the rest.
fn choose(
    times: &[Nanos],
    first: impl Iterator<Item = usize>,
    moments: &[Nanos],
    most: usize,
) -> Vec<usize> {
    let centres: Vec<usize> =
        moments.iter().map(|moment| times.partition_point(|time| time < moment)).collect();
    let reach = (most / 4 / centres.len().max(1)).clamp(1, 300);
    let near = (0..reach).flat_map(|step| {
        centres.iter().flat_map(move |centre| [centre + step, centre.wrapping_sub(step + 1)])
    });
    let spread = (0..=times.len().max(1).ilog2())
        .rev()
        .flat_map(|power| (0..times.len()).step_by(1 << power));
    let mut seen = BTreeSet::new();
    first
        .chain(near)
        .chain(spread)
        .filter(|&place| place < times.len() && seen.insert(place))
        .take(most)
        .collect()
}

/// As many rows as fit, in the order of their places.
fn fit(rows: impl Iterator<Item = (usize, Value)>, mut room: usize) -> Vec<Value> {
    let fits = |(_, row): &(usize, Value)| {
        room.checked_sub(embedded(row).len() + 1).map(|left| room = left).is_some()
    };
    rows.take_while(fits).collect::<BTreeMap<_, _>>().into_values().collect()
}

/// JSON that cannot end the element that holds it.
pub(super) fn embedded(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn micros(time: Nanos) -> i64 {
    time / 1000
}

fn moments(analysis: &Analysis, system: &SystemAnalysis) -> Vec<Nanos> {
    let findings = analysis.findings.iter().filter_map(|finding| finding.time);
    let faults = analysis.faults.iter().flat_map(|fault| [Some(fault.start), fault.end]).flatten();
    let losses = system.timeline.tenures.iter().filter_map(|tenure| tenure.end);
    findings
        .chain(system.report.violations.iter().filter_map(moment_of))
        .chain(faults)
        .chain(losses)
        .collect()
}

fn operations(system: &SystemAnalysis, moments: &[Nanos], room: usize) -> Vec<Value> {
    let (history, mut slowest) = (&system.history, BTreeMap::new());
    let times: Vec<Nanos> =
        history.operations.iter().map(|operation| operation.call_time.0).collect();
    let stretch = system.traffic.end / STRETCHES + 1;
    for (place, operation) in history
        .operations
        .iter()
        .enumerate()
        .filter(|(_, operation)| operation.outcome == Outcome::Ok)
    {
        let worst = slowest.entry(operation.ret_time.0 / stretch).or_default();
        *worst = (operation.ret_time.0.saturating_sub(operation.call_time.0), place).max(*worst);
    }
    let conflicts = system
        .report
        .violations
        .iter()
        .flat_map(|violation| &violation.details)
        .map(|detail| detail.position);
    let conflicting: BTreeSet<usize> = conflicts.clone().collect();
    let row = |place: usize| {
        let (detail, key) = (
            checker::detail(history, place, false),
            history.keys[history.operations[place].key as usize].name,
        );
        let outcome = detail
            .error
            .map_or(detail.outcome.to_owned(), |error| format!("{}: {error}", detail.outcome));
        let (call, key) =
            (micros(times[place]), crate::history::excerpt(&history.values.label(key)));
        let took = detail.ret.map(|ret| micros(ret) - call);
        (
            place,
            json!([
                call,
                took,
                detail.process,
                detail.node,
                key,
                detail.action,
                outcome,
                u8::from(conflicting.contains(&place))
            ]),
        )
    };
    let first = conflicts.chain(slowest.into_values().map(|(_, place)| place));
    fit(choose(&times, first, moments, room / USUAL_ROW_BYTES * 2).into_iter().map(row), room)
}

/// The rows, and how many lines there are. Logs can be long, so they are read twice instead of held.
fn logs(
    bundle: &Bundle,
    analysis: &Analysis,
    system: &SystemAnalysis,
    moments: &[Nanos],
    room: usize,
) -> Result<(Vec<Value>, usize)> {
    let (nodes, clocks) =
        (&system.deployment.nodes, analysis::clocks(&analysis.manifest, &system.deployment));
    let each_line = |take: &mut dyn FnMut(Line, &str)| {
        nodes.iter().zip(&clocks).enumerate().try_for_each(|(node, (facts, clock))| {
            // A line with no time goes with the one before.
            let (path, mut latest) = (bundle.path(&facts.log), 0);
            let read = File::open(&path).and_then(|file| {
                clock.each_line(file, |number, _, time, message| {
                    latest = time.unwrap_or(latest);
                    if !message.is_empty() {
                        take((latest, node, number), message);
                    }
                })
            });
            read.with_context(|| format!("cannot read {}", path.display()))
        })
    };
    let mut lines = Vec::new();
    each_line(&mut |line, _| lines.push(line))?;
    lines.sort_unstable();
    let times: Vec<Nanos> = lines.iter().map(|line| line.0).collect();
    let cited = system.timeline.evidence.observations.iter().filter_map(|seen| {
        lines.binary_search(&(seen.time, seen.node.index(), seen.line?.get())).ok()
    });
    let chosen =
        choose(&times, cited.take(room / USUAL_ROW_BYTES / 10), moments, room / USUAL_ROW_BYTES);
    let mut texts: BTreeMap<_, String> =
        chosen.iter().map(|&place| (lines[place], String::new())).collect();
    each_line(&mut |line, message| {
        texts.entry(line).and_modify(|text| *text = message.chars().take(LINE_CHARS).collect());
    })?;
    let row = |place: usize| {
        (
            place,
            json!([
                micros(times[place]),
                nodes[lines[place].1].name,
                lines[place].2,
                texts[&lines[place]]
            ]),
        )
    };
    Ok((fit(chosen.into_iter().map(row), room), lines.len()))
}

/// The data for the page's script, and a sentence on what was left out of it.
pub(super) fn of(
    bundle: &Bundle,
    analysis: &Analysis,
    system: &SystemAnalysis,
) -> Result<(String, Option<String>)> {
    let (moments, share) = (moments(analysis, system), analysis.systems.len());
    let operations = operations(system, &moments, OPERATION_BYTES / share);
    let (logs, lines) = logs(bundle, analysis, system, &moments, LOG_BYTES / share)?;
    let parts = [
        (operations.len(), system.history.operations.len(), "operations"),
        (logs.len(), lines, "log lines"),
    ];
    let cut: Vec<String> = parts
        .iter()
        .filter(|(kept, all, _)| kept < all)
        .map(|(kept, all, what)| format!("{kept} of {all} {what}"))
        .collect();
    let said = (!cut.is_empty()).then(|| {
        format!("This page carries {}: those of violations, the slowest, those near findings, faults and losses, and a sample of the rest. The bundle has all.", cut.join(" and "))
    });
    Ok((embedded(&json!({"operations": operations, "logs": logs})), said))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_matters_is_chosen_first_and_everything_if_there_is_room() {
        let times: Vec<Nanos> = (0..10_000).collect();
        let chosen = choose(&times, [7777].into_iter(), &[5001], 100);
        assert_eq!((chosen.len(), &chosen[..3]), (100, &[7777, 5001, 5000][..]));
        assert!(chosen.iter().any(|&place| place > 9000));
        assert_eq!(choose(&times, std::iter::empty(), &[0, 20_000], 50_000).len(), 10_000);
    }
}
