//! The chart's rows that are curves: terms, tenure lengths, throughput and latency.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

use super::{Chart, Line, MAX_LANES, Row, Tick, rounded};
use crate::analysis::Traffic;
use crate::bundle::Counts;
use crate::leadership::{NodeId, Timeline};
use crate::report::moment;
use crate::time::{MILLISECOND, Nanos, SECOND};
use crate::words::format_duration;

const COLOURS: usize = 6;
/// In a longer run a bar is several seconds.
const MOST_BARS: i64 = 1000;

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
        lengths.map(|length| Tick { at: self.y(length), label: format_duration(length) }).collect()
    }
}

impl Chart {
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

    pub(super) fn add_terms(&mut self, timeline: &Timeline) {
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
    pub(super) fn add_tenure_lengths(&mut self, timeline: &Timeline) {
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

    pub(super) fn add_traffic(&mut self, timeline: &Timeline, traffic: &Traffic) {
        self.add_row("No writes", "lane", |chart, add| {
            for gap in &traffic.write_gaps {
                let length = format_duration(gap.end - gap.start);
                add(chart.mark(
                    "unwritable",
                    gap.clone(),
                    &length,
                    format!("No write succeeded for {length} from {}", moment(timeline, gap.start)),
                ));
            }
        });
        let width = self.span.end / SECOND / MOST_BARS + 1;
        if width > 1 {
            self.left_out.insert(format!("Each bar is {width} s, with their mean rate and their worst latency; latency.csv has every second."));
        }
        let mut bars = BTreeMap::<i64, (Counts, Option<[Nanos; 3]>)>::new();
        for second in &traffic.seconds {
            let (counts, worst) = bars.entry(second.second / width * width).or_default();
            *counts = [*counts, second.counts].into_iter().sum();
            *worst = second
                .latency
                .map(|new| [0, 1, 2].map(|nth| new[nth].max(worst.map_or(0, |old| old[nth]))))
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
        let latency =
            ["median", "99th percentile", "slowest"].into_iter().enumerate().map(curve).collect();
        let rates = vec![
            Tick { at: 100.0, label: "0".to_owned() },
            Tick { at: 0.0, label: (most / width as u64).to_string() },
        ];
        self.add_plot("Operations a second", rates, throughput);
        self.add_plot("Latency", scale.ticks(), latency);
    }
}
