//! Faults, roles, terms and traffic laid out on one time axis. Positions are percentages.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

use serde::Serialize;

use super::{moment, word};
use crate::analysis::Traffic;
use crate::bundle::Counts;
use crate::history::event::{MILLISECOND, Nanos, SECOND, counted, spoken};
use crate::history::fault::Fault;
use crate::leadership::{NodeId, Standing, Tenure, Timeline};

/// Marks of one kind that begin in one column of so many are drawn once.
const COLUMNS: f64 = 1200.0;
const MAX_LANES: usize = 24;
const COLOURS: usize = 6;

#[derive(Serialize)]
pub(super) struct Chart {
    ticks: Vec<Tick>,
    /// Behind every row: when a fault was in force.
    shades: Vec<Mark>,
    rows: Vec<Row>,
    /// The kinds of mark that the legend must explain.
    kinds: HashSet<String>,
    thinned: bool,
    #[serde(skip)]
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

#[derive(Serialize)]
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
    (value * 1000.0).round() / 1000.0
}

/// A scale of powers of ten that holds some lengths of time.
struct LogScale(Range<i32>);

impl LogScale {
    fn over(lengths: impl Iterator<Item = Nanos> + Clone) -> LogScale {
        let power = |length: Option<Nanos>| {
            (length.unwrap_or(MILLISECOND).max(MILLISECOND / 10) as f64).log10()
        };
        LogScale(
            power(lengths.clone().min()).floor() as i32..power(lengths.max()).floor() as i32 + 1,
        )
    }

    fn y(&self, length: Nanos) -> f64 {
        let share =
            ((length.max(1) as f64).log10() - f64::from(self.0.start)) / self.0.len() as f64;
        rounded(100.0 - 100.0 * share.clamp(0.0, 1.0))
    }

    fn ticks(&self) -> Vec<Tick> {
        let lengths = (self.0.start..=self.0.end)
            .step_by(self.0.len().div_ceil(3))
            .map(|power| 10_i64.saturating_pow(power as u32));
        lengths.map(|length| Tick { at: self.y(length), label: spoken(length) }).collect()
    }
}

impl Chart {
    pub fn new(timeline: &Timeline, faults: &[Fault], traffic: Option<&Traffic>) -> Chart {
        // Room at both ends of a log, whose first and last lines are often losses.
        let (end, from_logs) = (timeline.span.end.max(SECOND), timeline.outlook.is_none());
        let span = if from_logs { -end / 40..end + end / 40 } else { 0..end };
        let mut chart = Chart {
            ticks: Vec::new(),
            shades: Vec::new(),
            rows: Vec::new(),
            kinds: HashSet::new(),
            thinned: false,
            span,
        };
        chart.add_ticks(timeline);
        chart.add_faults(timeline, faults);
        chart.add_leadership(timeline);
        for node in timeline.evidence.ids().take(MAX_LANES) {
            chart.add_node(timeline, node);
        }
        chart.thinned |= timeline.evidence.nodes.len() > MAX_LANES;
        chart.add_terms(timeline);
        chart.add_tenure_lengths(timeline);
        if let Some(traffic) = traffic {
            chart.add_traffic(timeline, traffic);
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

    /// Adds a row, keeping the widest of the marks of one kind that begin in one column.
    fn add_row(
        &mut self,
        label: &str,
        shape: &'static str,
        marks: impl FnOnce(&Chart, &mut dyn FnMut(Mark)),
    ) {
        let (mut kept, mut places, mut thinned) = (Vec::<Mark>::new(), BTreeMap::new(), false);
        marks(self, &mut |mark| match *places
            .entry((mark.kind.clone(), (mark.x / 100.0 * COLUMNS) as u32))
            .or_insert(kept.len())
        {
            new if new == kept.len() => kept.push(mark),
            old => {
                thinned = true;
                if mark.width > kept[old].width {
                    kept[old] = mark;
                }
            }
        });
        self.thinned |= thinned && shape == "lane" && kept.len() > 200;
        self.kinds.extend(kept.iter().map(|mark| mark.kind.clone()));
        if !kept.is_empty() {
            self.rows.push(Row { label: label.to_owned(), shape, marks: kept, ..Row::default() });
        }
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
        for fault in faults {
            self.shades.push(self.mark("fault", fault.start..fault.until(), "", String::new()));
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
                    add(chart.mark(
                        "fault",
                        fault.start..fault.until(),
                        &text,
                        format!("{text}, from {}", moment(timeline, fault.start)),
                    ));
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
                    spoken(flap.end - flap.start)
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
                    format!("No leader for {}", spoken(gap.end - gap.start)),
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
                    format!("{name}: {role} from {}", moment(timeline, start)),
                ));
            }
            for tenure in timeline.tenures.iter().filter(|tenure| tenure.node == node) {
                let text =
                    tenure.term.map_or("leader".to_owned(), |term| format!("leader, term {term}"));
                let length = tenure
                    .length()
                    .map(|length| format!(", for {}", spoken(length)))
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

    fn add_plot(&mut self, label: &str, scale: Vec<Tick>, lines: Vec<Line>) {
        let lines: Vec<Line> = lines.into_iter().filter(|line| !line.path.is_empty()).collect();
        if !lines.is_empty() {
            self.rows.push(Row {
                label: label.to_owned(),
                shape: "plot",
                scale,
                lines,
                ..Row::default()
            });
        }
    }

    fn add_terms(&mut self, timeline: &Timeline) {
        let nodes = || timeline.evidence.ids().take(MAX_LANES);
        let terms = || nodes().flat_map(|node| timeline.terms(node)).map(|(_, term)| term);
        let Some((low, high)) = terms().min().zip(terms().max()) else { return };
        let y = |term: u32| {
            rounded(100.0 - 100.0 * f64::from(term - low) / f64::from((high - low).max(1)))
        };
        let line = |node: NodeId| {
            let last_in_column: BTreeMap<u32, (Nanos, u32)> =
                timeline.terms(node).fold(BTreeMap::new(), |mut all, point| {
                    all.insert(self.column(point.0), point);
                    all
                });
            let mut path = String::new();
            for (time, term) in last_in_column.into_values() {
                let (x, y) = (self.x(time), y(term));
                let _ = if path.is_empty() {
                    write!(path, "M{x} {y}")
                } else {
                    write!(path, "H{x}V{y}")
                };
            }
            let tail = if path.is_empty() {
                String::new()
            } else {
                format!("H{}", self.x(timeline.span.end))
            };
            Line {
                kind: format!("series s{}", node.index() % COLOURS),
                name: timeline.evidence.name(node).to_owned(),
                path: path + &tail,
            }
        };
        let scale = [low, high].map(|term| Tick { at: y(term), label: term.to_string() });
        self.add_plot("Term", scale.into(), nodes().map(line).collect());
    }

    /// Only worth a row when there are several.
    fn add_tenure_lengths(&mut self, timeline: &Timeline) {
        let points =
            || timeline.tenures.iter().filter_map(|tenure| tenure.end.zip(tenure.length()));
        if points().count() < 3 {
            return;
        }
        let (scale, mut drawn) =
            (LogScale::over(points().map(|(_, length)| length)), HashSet::new());
        let dots = points()
            .filter(|&(end, length)| drawn.insert((self.column(end), scale.y(length) as u32 / 4)));
        let path =
            dots.map(|(end, length)| format!("M{} {}h0", self.x(end), scale.y(length))).collect();
        self.add_plot(
            "Tenure length",
            scale.ticks(),
            vec![Line { kind: "dots".to_owned(), name: String::new(), path }],
        );
    }

    fn add_traffic(&mut self, timeline: &Timeline, traffic: &Traffic) {
        self.add_row("No writes", "lane", |chart, add| {
            for gap in &traffic.write_gaps {
                let length = spoken(gap.end - gap.start);
                add(chart.mark(
                    "unwritable",
                    gap.clone(),
                    &length,
                    format!("No write succeeded for {length} from {}", moment(timeline, gap.start)),
                ));
            }
        });
        // In a long run a bar is several seconds, and shows their mean rate and worst latency.
        let width = self.span.end / SECOND / 400 + 1;
        let mut bars = BTreeMap::<i64, (Counts, Option<[Nanos; 2]>)>::new();
        for second in &traffic.seconds {
            let (counts, worst) = bars.entry(second.second / width * width).or_default();
            *counts = [*counts, second.counts].into_iter().sum();
            *worst = second
                .latency
                .map(|new| [0, 1].map(|nth| new[nth].max(worst.map_or(0, |old| old[nth]))))
                .or(*worst);
        }
        let edges = |start: i64| (self.x(start * SECOND), self.x((start + width) * SECOND));

        let levels = |counts: &Counts| {
            [0, counts.ok, counts.ok + counts.fail, counts.ok + counts.fail + counts.info]
        };
        let most = bars.values().map(|(counts, _)| levels(counts)[3]).max().unwrap_or(0).max(1);
        let layer = |(nth, (kind, name)): (usize, (&str, &str))| {
            let bar = |(&start, (counts, _)): (&i64, &(Counts, _))| {
                let ((left, right), [bottom, top]) = (
                    edges(start),
                    [nth, nth + 1].map(|level| {
                        rounded(100.0 - 100.0 * levels(counts)[level] as f64 / most as f64)
                    }),
                );
                (top < bottom).then(|| format!("M{left} {bottom}V{top}H{right}V{bottom}Z"))
            };
            Line {
                kind: format!("area {kind}"),
                name: name.to_owned(),
                path: bars.iter().filter_map(bar).collect(),
            }
        };
        let throughput = [("ok", "ok"), ("failed", "failed"), ("doubtful", "unknown")]
            .into_iter()
            .enumerate()
            .map(layer)
            .collect();

        let scale = LogScale::over(bars.values().filter_map(|(_, latency)| *latency).flatten());
        let curve = |(nth, name): (usize, &str)| {
            let (mut path, mut next) = (String::new(), None);
            for (&start, latency) in
                bars.iter().filter_map(|(start, (_, latency))| Some((start, (*latency)?[nth])))
            {
                let ((left, right), y) = (edges(start), scale.y(latency));
                let _ = write!(
                    path,
                    "{}{left} {y}H{right}",
                    if next == Some(start) { 'L' } else { 'M' }
                );
                next = Some(start + width);
            }
            Line { kind: format!("series s{nth}"), name: name.to_owned(), path }
        };
        let latency = ["median", "99th percentile"].into_iter().enumerate().map(curve).collect();
        let rates = vec![
            Tick { at: 100.0, label: "0".to_owned() },
            Tick { at: 0.0, label: (most / width as u64).to_string() },
        ];
        self.add_plot("Operations a second", rates, throughput);
        self.add_plot("Latency", scale.ticks(), latency);
    }
}

/// A tenure whose start is unknown is drawn from the loss before it.
fn start_floor(timeline: &Timeline, tenure: &Tenure) -> Nanos {
    let place = timeline.tenures.partition_point(|other| other.opened_by < tenure.opened_by);
    let before = place.checked_sub(1).and_then(|place| timeline.tenures[place].end);
    before.filter(|_| tenure.start.is_none()).unwrap_or(Nanos::MIN)
}
