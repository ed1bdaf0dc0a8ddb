//! The chart's rows for the clients: times without writes, throughput and latency.

use std::collections::BTreeMap;

use super::canvas::{Chart, Curve, Mark};
use super::scale::{LogScale, Tick, linear_y};
use crate::analysis::Traffic;
use crate::bundle::Counts;
use crate::leadership::Timeline;
use crate::report::labels::format_time;
use crate::time::{Nanos, SECOND};
use crate::words::format_duration;

/// In a run of more seconds than this, each bar covers several.
const MAX_BARS: i64 = 1000;
/// The layers of a bar from the bottom up, each with its class in style.css and its name.
const LAYERS: [(&str, &str); 3] = [("ok", "ok"), ("failed", "failed"), ("doubtful", "unknown")];
const LATENCY_NAMES: [&str; 3] = ["median", "99th percentile", "slowest"];

/// The operations that completed in the seconds that one bar covers.
#[derive(Default)]
struct TrafficBar {
    left: f64,
    right: f64,
    counts: Counts,
    /// For each of [`LATENCY_NAMES`], the worst among those seconds.
    latency: Option<[Nanos; 3]>,
}

/// Bars by their number from the start of the run. A bar with no operations is absent.
type Bars = BTreeMap<i64, TrafficBar>;

pub(super) fn add(chart: &mut Chart, timeline: &Timeline, traffic: &Traffic) {
    add_write_gaps(chart, timeline, traffic);
    let bar_seconds = chart.axis.end / SECOND / MAX_BARS + 1;
    if bar_seconds > 1 {
        chart.note_left_out(format!(
            "Each bar is {bar_seconds} s, with their mean rate and their worst latency; \
             latency.csv has every second."
        ));
    }
    let bars = bars(chart, traffic, bar_seconds);
    add_throughput(chart, &bars, bar_seconds);
    add_latency(chart, &bars);
}

fn add_write_gaps(chart: &mut Chart, timeline: &Timeline, traffic: &Traffic) {
    let axis = chart.axis;
    let marks = traffic.write_gaps.iter().map(|gap| {
        let length = format_duration(gap.end - gap.start);
        let start = format_time(timeline, gap.start);
        let title = format!("No write succeeded for {length} from {start}");
        Mark::new(axis, "unwritable", gap.clone(), title).with_text(length)
    });
    chart.add_lane("No writes", marks);
}

fn bars(chart: &Chart, traffic: &Traffic, bar_seconds: i64) -> Bars {
    let edge = |number: i64| chart.axis.x(number * bar_seconds * SECOND);
    let mut bars = Bars::new();
    for second in &traffic.seconds {
        let number = second.second / bar_seconds;
        let bar = bars.entry(number).or_insert_with(|| TrafficBar {
            left: edge(number),
            right: edge(number + 1),
            ..TrafficBar::default()
        });
        bar.counts = [bar.counts, second.counts].into_iter().sum();
        if let Some(latencies) = second.latency {
            for (worst, latency) in bar.latency.get_or_insert_default().iter_mut().zip(latencies) {
                *worst = latency.max(*worst);
            }
        }
    }
    bars
}

impl TrafficBar {
    /// How many operations are in the lowest `layers` of the bar.
    fn height(&self, layers: usize) -> u64 {
        [self.counts.ok, self.counts.fail, self.counts.info][..layers].iter().sum()
    }
}

fn add_throughput(chart: &mut Chart, bars: &Bars, bar_seconds: i64) {
    let tallest = bars.values().map(|bar| bar.height(LAYERS.len())).max().unwrap_or(0).max(1);
    let y = |operations: u64| linear_y(operations as f64, tallest as f64);
    let mut curves = Vec::new();
    for (layer, (class, name)) in LAYERS.into_iter().enumerate() {
        let mut path = String::new();
        for bar in bars.values() {
            let bottom = y(bar.height(layer));
            let top = y(bar.height(layer + 1));
            if top < bottom {
                path += &format!("M{} {bottom}V{top}H{}V{bottom}Z", bar.left, bar.right);
            }
        }
        curves.push(Curve { kind: format!("area {class}"), name: name.to_owned(), path });
    }
    let highest_rate = tallest / bar_seconds as u64;
    let scale = vec![
        Tick { at: 100.0, label: "0".to_owned() },
        Tick { at: 0.0, label: highest_rate.to_string() },
    ];
    chart.add_plot("Operations a second", scale, curves);
}

fn add_latency(chart: &mut Chart, bars: &Bars) {
    let scale = LogScale::over(bars.values().filter_map(|bar| bar.latency).flatten());
    let mut curves = Vec::new();
    for (index, name) in LATENCY_NAMES.into_iter().enumerate() {
        let mut path = String::new();
        let mut previous = None;
        for (&number, bar) in bars {
            let Some(latencies) = bar.latency else { continue };
            // The curve is broken where no operation succeeded.
            let command = if previous == Some(number - 1) { 'L' } else { 'M' };
            path += &format!("{command}{} {}H{}", bar.left, scale.y(latencies[index]), bar.right);
            previous = Some(number);
        }
        curves.push(Curve { kind: format!("series s{index}"), name: name.to_owned(), path });
    }
    chart.add_plot("Latency", scale.ticks(), curves);
}
