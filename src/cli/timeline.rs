//! `keelhaul timeline`

use std::fs::File;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Exit, Failure, output};
use crate::leadership::{Case, Settings, Timeline};
use crate::report;
use crate::systems::logs::{self, Assume, Log, Reader, Writer};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Logs of Consul, Nomad, Vault or etcd: files, folders, gzip, or - for standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print the timeline as JSON
    #[arg(long)]
    json: bool,
    /// Write a row for each tenure
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a page with the timeline and the diagnosis
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The zone of times that name none, such as Europe/Berlin or -04:00 [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// The servers' election timeout. Losses further apart make a flap when it is longer
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = humantime::parse_duration)]
    election_timeout: Duration,
}

fn zone(text: &str) -> Result<TimeZone, &'static str> {
    jiff::fmt::temporal::DateTimeParser::new()
        .parse_time_zone(text)
        .map_err(|_| "give a name such as Europe/Berlin, or an offset such as -04:00")
}

pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    super::overwrite::check_flags(args.html.as_deref(), args.csv.as_deref(), &args.logs)?;
    let mut reader = Reader::new(Assume {
        zone: args.timezone.clone().unwrap_or(TimeZone::UTC),
        now: Timestamp::now(),
    });
    let mut exit = Exit::Pass;
    for input in &args.logs {
        if let Err(error) = read_input(&mut reader, input) {
            output::notice(format_args!("error: {error:#}"));
            exit = Exit::BadInput;
        }
    }
    let Some(first) = reader.first_time() else { return Ok(Exit::BadInput) };
    if reader.assumed_zone && args.timezone.is_none() {
        output::notice(
            "warning: some times name no zone, and were read as UTC. If that is wrong, give --timezone",
        );
    }
    let (origin, limits) = (
        Timestamp::from_nanosecond(first.into())?,
        Settings::default().limits(args.election_timeout),
    );
    let case = |found: crate::systems::logs::Findings| Case {
        system: found.system.to_owned(),
        origin,
        evidence: found.evidence,
        limits,
        lore: found.lore,
        run: None,
    };
    let mut timelines: Vec<Timeline> =
        reader.finish(first).into_iter().map(case).map(Timeline::new).collect();
    timelines.sort_by(|a, b| {
        Exit::from(b.verdict).cmp(&a.verdict.into()).then_with(|| a.system.cmp(&b.system))
    });

    if args.json {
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
    Ok(timelines.iter().map(|timeline| Exit::from(timeline.verdict)).fold(exit, Exit::max))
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

fn read_input(reader: &mut Reader, input: &Path) -> Result<()> {
    let name = if input == "-" { "standard input".to_owned() } else { input.display().to_string() };
    let known = if input == "-" {
        let (known, outcome) = reader.read(
            &Log { file: "stdin", writer: Writer::Unknown { family: "-", label: "stdin" } },
            std::io::stdin().lock(),
        );
        outcome.with_context(|| format!("cannot read all of {name}"))?;
        known
    } else {
        // A folder may hold other things beside logs, as long as it holds some.
        let files = files_under(input)?;
        let counts =
            files.iter().map(|file| read_file(reader, file)).collect::<Result<Vec<usize>>>()?;
        let skipped: Vec<String> = files
            .iter()
            .zip(&counts)
            .filter(|(_, known)| **known == 0)
            .map(|(file, _)| file.display().to_string())
            .collect();
        if !skipped.is_empty() && skipped.len() < files.len() {
            let more = if skipped.len() > 5 {
                format!(" and {} more", skipped.len() - 5)
            } else {
                String::new()
            };
            output::notice(format_args!(
                "warning: no known line in {}{more}",
                skipped[..skipped.len().min(5)].join(", ")
            ));
        }
        counts.iter().sum()
    };
    if known == 0 {
        bail!(
            "{name} has no line about Raft that keelhaul knows. Give the log of a Consul, Nomad, Vault or etcd server, with its timestamps, at level INFO"
        );
    }
    Ok(())
}

fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in std::fs::read_dir(path)
        .with_context(|| format!("cannot read the folder {}", path.display()))?
    {
        let entry = entry?;
        // Links to folders could loop, and a pipe or socket could block.
        if entry.file_type()?.is_dir() || entry.path().is_file() {
            files.extend(files_under(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

fn read_file(reader: &mut Reader, path: &Path) -> Result<usize> {
    let (file, stem) = (
        path.display().to_string(),
        unrotated(&path.file_name().unwrap_or_default().to_string_lossy()),
    );
    let folder = path.parent().unwrap_or(Path::new(""));
    // `n1/server.log` is better called n1.
    let generic = ["server", "agent", "syslog", "messages", "journal"].contains(&stem.as_str())
        || logs::is_system(&stem);
    let label = folder
        .file_name()
        .filter(|_| generic)
        .map_or(stem.clone(), |name| name.to_string_lossy().into_owned());
    let input = File::open(path).map_err(|error| anyhow!("cannot read {file}: {error}"))?;
    let family = folder.join(&stem).display().to_string();
    let writer = Writer::Unknown { family: &family, label: &label };
    match reader.read(&Log { file: &file, writer }, input) {
        (known, Ok(())) => Ok(known),
        (known, Err(error)) if error.kind() == ErrorKind::UnexpectedEof && known > 0 => {
            output::notice(format_args!(
                "warning: {file} is cut off; the lines before the cut were read"
            ));
            Ok(known)
        }
        (_, Err(error)) => bail!("cannot read {file}: {error}"),
    }
}

/// `consul` from `consul.log.2.gz` or `consul-1665619437.log`.
fn unrotated(name: &str) -> String {
    let name = name.split_once(".log").map_or(name, |(stem, _)| stem).trim_end_matches(".gz");
    let dated = name
        .rsplit_once('-')
        .filter(|(_, date)| date.len() >= 8 && date.bytes().all(|byte| byte.is_ascii_digit()));
    dated.map_or(name, |(stem, _)| stem).to_owned()
}
