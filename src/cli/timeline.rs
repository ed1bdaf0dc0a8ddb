//! `keelhaul timeline`

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::log_files::LogFiles;
use super::overwrite::{self, OutputFlags};
use super::{Exit, Failure, output, reproduce};
use crate::campaign::reproduce::LoggedCluster;
use crate::leadership::{Settings, Timeline, TimelineInput};
use crate::logs::{LogFormat, SystemEvidence, TimeDefaults};
use crate::report;
use crate::scenario::load_system;
use crate::systems::{Config, System, built_in};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Servers' logs: files, exports, archives, folders, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Whose logs they are: a built-in system, or a system's file [default: any built-in system]
    #[arg(long = "system", value_name = "NAME|FILE")]
    systems: Vec<String>,
    /// Print the timeline as JSON
    #[arg(long)]
    json: bool,
    /// Write a row for each tenure
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a page with the timeline and the diagnosis
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a scenario that recreates the first cause, and print how to test each remedy on it
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// The zone of times that name none, such as Europe/Berlin or -04:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// The servers' election timeout. Losses further apart make a flap when it is longer
    /// [default: the system's own]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    election_timeout: Option<Duration>,
    /// Refuse a compressed file or an archive that unpacks to more than this
    #[arg(long, value_name = "SIZE", default_value = "2GB")]
    unpack_limit: ByteSize,
}

fn zone(text: &str) -> Result<TimeZone, &'static str> {
    jiff::fmt::temporal::DateTimeParser::new()
        .parse_time_zone(text)
        .map_err(|_| "give a name such as Europe/Berlin, or an offset such as -04:00")
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let outputs = OutputFlags {
        html: args.html.as_deref(),
        csv: args.csv.as_deref(),
        scenario: args.scenario.as_deref(),
    };
    overwrite::check_flags(outputs, &args.logs)?;
    let systems = systems(&args.systems).map_err(Failure::input)?;
    let formats: Vec<&LogFormat> = systems.iter().map(|system| &system.spec().logs).collect();
    let zone = args.timezone.clone().unwrap_or(TimeZone::UTC);
    let defaults = TimeDefaults { zone, now: Timestamp::now() };
    let mut files = LogFiles::new(&formats, defaults, args.unpack_limit);
    let mut exit = Exit::Pass;
    for input in &args.logs {
        if let Err(error) = files.read_input(input) {
            output::notice(format_args!("error: {error:#}"));
            files.doubt(&format!("{error:#}"));
            exit = Exit::BadInput;
        }
    }
    if files.reader.assumed_zone && args.timezone.is_none() {
        files.warn(
            "Some times name no zone, and were read as UTC. If that is wrong, give --timezone",
        );
    }
    let LogFiles { mut reader, notes, .. } = files;
    let Some(first) = reader.first_time() else {
        if exit != Exit::BadInput {
            output::notice("error: no line is a server's own. Give the servers' logs as well");
        }
        return Ok(Exit::BadInput);
    };
    let origin = Timestamp::from_nanosecond(first.into())?;
    let timeline = |found: SystemEvidence| {
        let system = systems[found.format];
        let own_timeout = system.election_timeout(&Config::new());
        let mut timeline = Timeline::new(TimelineInput {
            system: system.spec().name.to_owned(),
            origin,
            evidence: found.evidence,
            limits: Settings::default().limits(args.election_timeout.unwrap_or(own_timeout)),
            known_issues: found.known_issues,
            run: None,
        });
        notes.iter().cloned().chain(found.notes).for_each(|note| timeline.add_note(note));
        timeline
    };
    let mut timelines: Vec<Timeline> = reader.finish(first).into_iter().map(timeline).collect();
    timelines.sort_by(|a, b| {
        Exit::from(b.verdict).cmp(&a.verdict.into()).then_with(|| a.system.cmp(&b.system))
    });

    if args.json {
        let warnings = notes.iter().filter(|_| exit != Exit::BadInput);
        warnings.for_each(|note| output::notice(format_args!("warning: {note}")));
        print_json(&timelines)?;
    } else {
        output::result(
            timelines.iter().map(report::text::timeline).collect::<Vec<_>>().join("\n\n"),
        );
    }
    if let Some(file) = &args.csv {
        report::csv::leaders(file, timelines.iter()).map_err(Failure::input)?;
    }
    if let Some(file) = &args.html {
        let page = report::html::timelines(&timelines)?;
        std::fs::write(file, page)
            .with_context(|| format!("cannot write {}", file.display()))
            .map_err(Failure::input)?;
    }
    if let Some(file) = &args.scenario {
        let clusters = logged_clusters(&timelines, &systems, &args);
        let outcome = reproduce::write_scenario(file, &clusters).map_err(Failure::input)?;
        if args.json {
            output::notice(outcome);
        } else {
            output::result(format_args!("\n{outcome}"));
        }
    }
    Ok(timelines.iter().map(|timeline| Exit::from(timeline.verdict)).fold(exit, Exit::max))
}

/// Each timeline with its system.
fn logged_clusters<'a>(
    timelines: &'a [Timeline],
    systems: &[&'static System],
    args: &Args,
) -> Vec<LoggedCluster<'a>> {
    let cluster = |timeline: &'a Timeline| {
        let index = systems.iter().position(|system| system.spec().name == timeline.system)?;
        let argument = args.systems.get(index).map(PathBuf::from);
        let file = argument.filter(|file| file.is_file());
        Some(LoggedCluster {
            timeline,
            system: systems[index],
            system_file: file.and_then(|file| std::path::absolute(file).ok()),
            was_given_election_timeout: args.election_timeout.is_some(),
        })
    };
    timelines.iter().filter_map(cluster).collect()
}

/// The systems that `--system` names, or else every built-in one whose elections can be read.
fn systems(names: &[String]) -> Result<Vec<&'static System>> {
    let knows_wins = |system: &&System| system.spec().logs.knows_wins();
    if names.is_empty() {
        return Ok(built_in::all().iter().copied().filter(knows_wins).collect());
    }
    let load = |name: &String| {
        let system = load_system(name)?;
        ensure!(
            knows_wins(&system),
            "{} has no rule that finds an election in a log. Give it `log_rules`, or a [[log]] \
             that means \"won\"",
            system.label()
        );
        Ok(system)
    };
    names.iter().map(load).collect()
}

/// The worst system's timeline and, if there are several, all of them by name.
fn print_json(timelines: &[Timeline]) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        worst: Option<&'a Timeline>,
        #[serde(skip_serializing_if = "Option::is_none")]
        systems: Option<std::collections::BTreeMap<&'a str, &'a Timeline>>,
    }
    let systems = (timelines.len() > 1)
        .then(|| timelines.iter().map(|timeline| (timeline.system.as_str(), timeline)).collect());
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = serde_json::to_writer(&mut out, &Document { worst: timelines.first(), systems })
        .map_err(std::io::Error::from);
    match written.and_then(|()| writeln!(out)).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}
