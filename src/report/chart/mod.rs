//! Faults, roles, terms and traffic laid out on one time axis. Positions are percentages.

mod plots;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use serde::Serialize;

use super::{moment, word};
use crate::analysis::{SystemAnalysis, moment_of};
use crate::checker::Violation;
use crate::history::fault::Fault;
use crate::leadership::{NodeId, Standing, Tenure, Timeline};
use crate::time::{Nanos, SECOND};
use crate::words::{counted, format_duration};

/// A curve has a point in each of so many columns at most.
const COLUMNS: f64 = 2400.0;
/// A row with more marks than this is thinned, column by column.
const CROWD: usize = 800;
const CROWDED_COLUMNS: f64 = 200.0;
const MAX_LANES: usize = 24;

#[derive(Serialize)]
pub(super) struct Chart {
    ticks: Vec<Tick>,
    /// Behind every row: when a fault was in force.
    shades: Vec<Mark>,
    rows: Vec<Row>,
    /// The kinds of mark that the legend must explain.
    kinds: HashSet<String>,
    left_out: BTreeSet<String>,
    has_leader: bool,
    /// For the axis of logs: the time of day at 0, in milliseconds since 1970.
    clock: Option<i64>,
    span: Range<Nanos>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Default, Serialize)]
struct Row {
    label: String,
    /// `lane`, `strip` or `plot`.
    shape: &'static str,
    marks: Vec<Mark>,
    /// For plots: the scale, and paths in a box of 100 by 100.
    scale: Vec<Tick>,
    lines: Vec<Line>,
}

#[derive(Clone, Serialize)]
struct Mark {
    kind: String,
    x: f64,
    width: f64,
    text: String,
    title: String,
}

#[derive(Serialize)]
struct Line {
    kind: String,
    name: String,
    path: String,
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl Chart {
    pub fn new(timeline: &Timeline, faults: &[Fault], system: Option<&SystemAnalysis>) -> Chart {
        // Room at both ends of a log, whose first and last lines are often losses.
        let (end, from_logs) = (timeline.span.end.max(SECOND), timeline.outlook.is_none());
        let span = if from_logs { -end / 40..end + end / 40 } else { 0..end };
        let mut chart = Chart {
            ticks: Vec::new(),
            shades: Vec::new(),
            rows: Vec::new(),
            kinds: HashSet::new(),
            left_out: BTreeSet::new(),
            has_leader: timeline.has_leader,
            clock: from_logs.then(|| timeline.origin.as_millisecond()),
            span,
        };
        chart.add_ticks(timeline);
        chart.add_faults(timeline, faults);
        chart.add_violations(system.map_or(&[], |system| &system.report.violations));
        chart.add_leadership(timeline);
        for node in timeline.evidence.ids().take(MAX_LANES) {
            chart.add_node(timeline, node);
        }
        chart.left_out.extend(
            (timeline.evidence.nodes.len() > MAX_LANES)
                .then(|| format!("Only {MAX_LANES} nodes are drawn.")),
        );
        chart.add_terms(timeline);
        chart.add_tenure_lengths(timeline);
        if let Some(system) = system.filter(|system| !system.deployment.is_base) {
            chart.add_traffic(timeline, &system.traffic);
        }
        chart
    }

    fn x(&self, time: Nanos) -> f64 {
        rounded(
            100.0 * (time.clamp(self.span.start, self.span.end) - self.span.start) as f64
                / (self.span.end - self.span.start) as f64,
        )
    }

    fn column(&self, time: Nanos) -> u32 {
        (self.x(time) / 100.0 * COLUMNS) as u32
    }

    fn mark(&self, kind: &str, times: Range<Nanos>, text: &str, title: String) -> Mark {
        let x = self.x(times.start);
        Mark {
            kind: kind.to_owned(),
            x,
            width: rounded(self.x(times.end) - x),
            text: text.to_owned(),
            title,
        }
    }

    /// In a crowded row, of the marks of one kind that begin in one column, the widest and the
    /// narrowest are kept. So a short tenure always shows.
    fn add_row(
        &mut self,
        label: &str,
        shape: &'static str,
        marks: impl FnOnce(&Chart, &mut dyn FnMut(Mark)),
    ) {
        let (mut kept, mut extremes, mut count) =
            (Vec::new(), BTreeMap::<_, [(usize, Mark); 2]>::new(), 0);
        marks(self, &mut |mark| {
            count += 1;
            kept.extend((count <= CROWD).then(|| mark.clone()));
            let place = (mark.kind.clone(), (mark.x / 100.0 * CROWDED_COLUMNS) as u32);
            let [widest, narrowest] =
                extremes.entry(place).or_insert_with(|| [(); 2].map(|()| (count, mark.clone())));
            match mark.width {
                width if width > widest.1.width => *widest = (count, mark),
                width if width < narrowest.1.width => *narrowest = (count, mark),
                _ => {}
            }
        });
        if count > CROWD {
            kept = extremes
                .into_values()
                .flatten()
                .collect::<BTreeMap<_, _>>()
                .into_values()
                .collect();
            let said = "Where marks of one kind crowd, only the longest and the shortest are drawn; the CSV files have all.";
            self.left_out.insert(said.to_owned());
        }
        self.kinds.extend(kept.iter().map(|mark| mark.kind.clone()));
        if !kept.is_empty() {
            self.rows.push(Row { label: label.to_owned(), shape, marks: kept, ..Row::default() });
        }
    }

    fn add_violations(&mut self, violations: &[Violation]) {
        self.add_row("Violations", "lane", |chart, add| {
            for (violation, time) in
                violations.iter().filter_map(|violation| Some((violation, moment_of(violation)?)))
            {
                add(chart.mark("violation", time..time, "", violation.title()));
            }
        });
    }

    fn add_ticks(&mut self, timeline: &Timeline) {
        const STEPS: [Nanos; 17] = [
            1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 604_800,
            2_592_000,
        ];
        let least = (self.span.end - self.span.start) / 9;
        let step = STEPS
            .iter()
            .map(|seconds| seconds * SECOND)
            .find(|&step| step >= least)
            .unwrap_or(least);
        // A log's ticks fall on round times of day.
        let phase = if timeline.outlook.is_some() {
            0
        } else {
            (timeline.origin.as_nanosecond() as Nanos).rem_euclid(step)
        };
        for time in (0..)
            .map(|nth| nth * step - phase)
            .skip_while(|&time| time < self.span.start)
            .take_while(|&time| time <= self.span.end)
            .collect::<Vec<_>>()
        {
            let label = match timeline.outlook {
                Some(_) => format!("{} s", time / SECOND),
                None => timeline
                    .moment(time)
                    .strftime(if step >= 10_800 * SECOND { "%m-%d %H:%M" } else { "%H:%M:%S" })
                    .to_string(),
            };
            self.ticks.push(Tick { at: self.x(time), label });
        }
    }

    fn add_faults(&mut self, timeline: &Timeline, faults: &[Fault]) {
        let mut rows: Vec<Vec<&Fault>> = Vec::new();
        self.shades = faults
            .iter()
            .take(CROWD)
            .map(|fault| self.mark("fault", fault.start..fault.until(), "", String::new()))
            .collect();
        for fault in faults {
            match rows.iter_mut().find(|row| row.iter().all(|other| other.until() <= fault.start)) {
                Some(row) => row.push(fault),
                None => rows.push(vec![fault]),
            }
        }
        for (nth, row) in rows.into_iter().enumerate() {
            self.add_row(if nth == 0 { "Faults" } else { "" }, "lane", |chart, add| {
                for fault in row {
                    let text = format!(
                        "{}{}",
                        fault.description,
                        if fault.confirmed { "" } else { " (not confirmed)" }
                    );
                    let mut mark = chart.mark(
                        "fault",
                        fault.start..fault.until(),
                        &text,
                        format!("{text}, from {}", moment(timeline, fault.start)),
                    );
                    // Of "etcd on n1 killed", a narrow mark would show the part that says the least.
                    if mark.width < text.len() as f64 * 0.7 && fault.confirmed {
                        mark.text = format!("{} {}", fault.kind, fault.nodes.join(" "));
                    }
                    add(mark);
                }
            });
        }
    }

    fn add_leadership(&mut self, timeline: &Timeline) {
        self.add_row("Flaps", "lane", |chart, add| {
            for flap in &timeline.flaps {
                let text = format!(
                    "{} in {}",
                    counted(flap.losses, "loss", "losses"),
                    format_duration(flap.end - flap.start)
                );
                add(chart.mark("flap", flap.start..flap.end, &text, text.clone()));
            }
        });
        self.add_row("Losses", "lane", |chart, add| {
            for gap in timeline.leaderless() {
                add(chart.mark(
                    "leaderless",
                    gap.clone(),
                    "",
                    format!("No leader for {}", format_duration(gap.end - gap.start)),
                ));
            }
            for (tenure, end) in
                timeline.tenures.iter().filter_map(|tenure| Some((tenure, tenure.end?)))
            {
                let title = format!(
                    "{} lost the lead at {} ({})",
                    timeline.evidence.name(tenure.node),
                    moment(timeline, end),
                    word(tenure.loss)
                );
                add(chart.mark(
                    if tenure.is_needless() { "needless" } else { "forced" },
                    end..end,
                    "",
                    title,
                ));
            }
        });
    }

    fn add_node(&mut self, timeline: &Timeline, node: NodeId) {
        let (name, end) = (timeline.evidence.name(node), timeline.span.end);
        self.add_row(name, "lane", |chart, add| {
            let mut roles = timeline.roles(node).peekable();
            if roles.peek().is_none() {
                add(chart.mark(
                    "unobserved",
                    0..end,
                    "no log",
                    format!("Nothing from {name} itself"),
                ));
            }
            while let Some((start, role)) = roles.next() {
                let (until, role) = (roles.peek().map_or(end, |&(next, _)| next), word(role));
                add(chart.mark(
                    &role,
                    start..until,
                    "",
                    format!(
                        "{name}: {} from {}",
                        if role == "follower" && !timeline.has_leader { "ready" } else { &role },
                        moment(timeline, start)
                    ),
                ));
            }
            for tenure in timeline.tenures.iter().filter(|tenure| tenure.node == node) {
                let text =
                    tenure.term.map_or("leader".to_owned(), |term| format!("leader, term {term}"));
                let length = tenure
                    .length()
                    .map(|length| format!(", for {}", format_duration(length)))
                    .unwrap_or_default();
                let times =
                    tenure.start.unwrap_or(chart.span.start).max(start_floor(timeline, tenure))
                        ..tenure.end.unwrap_or(chart.span.end);
                add(chart.mark("leader", times, &text, format!("{name}: {text}{length}")));
            }
        });
        self.add_row("", "strip", |chart, add| {
            let mut standings = timeline.standings(node).peekable();
            while let Some((start, standing)) = standings.next() {
                let (until, kind) =
                    (standings.peek().map_or(end, |&(next, _)| next), word(standing));
                if standing != Standing::Voter {
                    add(chart.mark(
                        &kind,
                        start..until,
                        &format!("{name} {kind}"),
                        format!("{name}: {kind} from {}", moment(timeline, start)),
                    ));
                }
            }
        });
    }
}

/// A tenure whose start is unknown is drawn from the loss before it.
fn start_floor(timeline: &Timeline, tenure: &Tenure) -> Nanos {
    let place = timeline.tenures.partition_point(|other| other.opened_by < tenure.opened_by);
    let before = place.checked_sub(1).and_then(|place| timeline.tenures[place].end);
    before.filter(|_| tenure.start.is_none()).unwrap_or(Nanos::MIN)
}
