//! Reading a bundle's recordings, which a crash may have cut off anywhere.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::controller_event::ControllerEvent;
use super::folder::Bundle;
use super::manifest::{FORMAT, Manifest};
use super::names::{FAULTS, HISTORY, MANIFEST, OBSERVATIONS};
use crate::history::fault::FaultEvent;
use crate::time::Nanos;

pub(crate) struct Recording<T> {
    pub entries: Vec<(Nanos, T)>,
    /// The recording has its end marker.
    pub complete: bool,
}

#[derive(Deserialize)]
struct Timed<T> {
    time: Nanos,
    #[serde(flatten)]
    what: T,
}

fn is_end_marker(line: &[u8]) -> bool {
    serde_json::from_slice::<serde_json::Value>(line)
        .is_ok_and(|line| line["event"] == "end" || line["f"] == "end")
}

impl Bundle {
    pub fn manifest(&self) -> Result<Manifest> {
        let path = self.path(MANIFEST);
        let damaged = || format!("{} is damaged; restore it from a copy", path.display());
        let text =
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let value: serde_json::Value = serde_json::from_slice(&text).with_context(damaged)?;
        if let Some(format) = value["format"].as_u64().filter(|&format| format > u64::from(FORMAT))
        {
            bail!(
                "{} has format {format}, and this keelhaul reads up to {FORMAT}. Upgrade keelhaul",
                path.display()
            );
        }
        serde_json::from_value(value).with_context(damaged)
    }

    pub fn controller_events(&self) -> Result<Recording<ControllerEvent>> {
        self.recording(OBSERVATIONS)
    }

    pub fn fault_events(&self) -> Result<Recording<FaultEvent>> {
        self.recording(FAULTS)
    }

    fn recording<T: DeserializeOwned>(&self, file: &str) -> Result<Recording<T>> {
        let mut entries = Vec::new();
        let complete = self.each_line(file, |line: Timed<T>| {
            entries.push((line.time, line.what));
            Ok(())
        })?;
        Ok(Recording { entries, complete })
    }

    /// Whether the history has its end marker.
    pub fn has_whole_history(&self) -> Result<bool> {
        let path = self.path(HISTORY);
        let mut tail = Vec::new();
        let mut read = || {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(1024)))?;
            file.read_to_end(&mut tail)
        };
        read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(tail.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().is_some_and(is_end_marker))
    }

    /// Returns whether the file ends with its end marker. A last line that was cut off is ignored.
    fn each_line<T: DeserializeOwned>(
        &self,
        file: &str,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<bool> {
        let path = self.path(file);
        let unreadable = || format!("cannot read {}", path.display());
        let mut input = BufReader::new(File::open(&path).with_context(unreadable)?);
        let mut line = Vec::new();
        let mut ended = false;
        for number in 1.. {
            line.clear();
            if input.read_until(b'\n', &mut line).with_context(unreadable)? == 0 {
                break;
            }
            match serde_json::from_slice(&line) {
                Ok(entry) => {
                    take(entry)?;
                    ended = false;
                }
                Err(_) if is_end_marker(&line) => ended = true,
                Err(_) if line.trim_ascii().is_empty() || !line.ends_with(b"\n") => {}
                Err(error) => {
                    let why = error.to_string();
                    let why = why.split(" at line ").next().unwrap_or_default();
                    return Err(anyhow!(
                        "{}, line {number}: {why}. Mend the line, or cut the file off before it",
                        path.display()
                    ));
                }
            }
        }
        Ok(ended)
    }
}
