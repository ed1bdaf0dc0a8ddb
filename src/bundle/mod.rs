//! A run's folder on disk: recordings written as they happen, and read back for analysis.

pub(crate) mod archive;
mod controller_event;
mod manifest;
mod read;
mod recorder;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

pub(crate) use controller_event::ControllerEvent;
pub(crate) use manifest::{Binary, Deployment, HostFacts, Manifest, NodeFacts};
pub(crate) use recorder::{Counts, Recorder};

/// Raised only with a migration from every earlier format.
pub(crate) const FORMAT: u32 = 1;

pub(crate) const RESULTS: &str = "results";
pub(crate) const MANIFEST: &str = "run.json";
pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const SCENARIO: &str = "scenario.toml";
pub(crate) const SCHEDULE: &str = "schedule.toml";
pub(crate) const HISTORY: &str = "history.jsonl";
pub(crate) const REPORT: &str = "report.html";
pub(crate) const LOG: &str = "keelhaul.log";
const OBSERVATIONS: &str = "observations.jsonl";
const FAULTS: &str = "faults.jsonl";

/// The path of the server's log within a node's folder or, given its name, of another process's.
pub(crate) fn process_log(process: Option<&str>) -> String {
    process.map_or("server.log".to_owned(), |process| format!("processes/{process}.log"))
}

#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub folder: PathBuf,
}

impl Bundle {
    /// Makes `RESULTS/SCENARIO/TIME`, and points `latest` beside it there.
    pub fn create_dated(results: &Path, scenario: &str) -> Result<Bundle> {
        let folder = dated_folder(&results.join(scenario))?;
        let (latest, fresh) = (folder.with_file_name("latest"), folder.with_extension("link"));
        if latest.symlink_metadata().is_ok_and(|existing| !existing.is_symlink()) {
            tracing::warn!("{} is not a link, and is left alone", latest.display());
            return Ok(Bundle { folder });
        }
        let linked = std::os::unix::fs::symlink(folder.file_name().unwrap_or_default(), &fresh)
            .and_then(|()| fs::rename(&fresh, &latest));
        if let Err(error) = linked {
            tracing::warn!(%error, "cannot link {}", latest.display());
        }
        Ok(Bundle { folder })
    }

    /// Takes exactly `folder`, which must not hold anything.
    pub fn create(folder: &Path) -> Result<Bundle> {
        fs::create_dir_all(folder).with_context(|| {
            format!("cannot make {}; choose another with --out", folder.display())
        })?;
        if fs::read_dir(folder)?.next().is_some() {
            bail!(
                "{} is not empty, and a run overwrites nothing. Choose another --out",
                folder.display()
            );
        }
        Ok(Bundle { folder: folder.to_owned() })
    }

    /// Removes all but its summary, which the trends need.
    pub fn prune(&self) -> Result<()> {
        let prune = || {
            // Without its manifest it is no longer taken for a whole bundle.
            fs::remove_file(self.path(MANIFEST))?;
            for entry in
                fs::read_dir(&self.folder)?.flatten().filter(|entry| entry.file_name() != SUMMARY)
            {
                if entry.file_type()?.is_dir() {
                    fs::remove_dir_all(entry.path())?
                } else {
                    fs::remove_file(entry.path())?
                }
            }
            std::io::Result::Ok(())
        };
        prune().with_context(|| format!("cannot prune {}", self.folder.display()))
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.join(file)
    }

    /// Replaces a file in one step, so that a crash never leaves half of it.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let (path, partial) = (self.path(file), self.path(&format!("{file}.partial")));
        // If a link has this name, writing through it would change some other file.
        let _ = fs::remove_file(&partial);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&partial, content))
            .and_then(|()| fs::rename(&partial, &path));
        written
            .inspect_err(|_| drop(fs::remove_file(&partial)))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write_json(&self, file: &str, value: &impl serde::Serialize) -> Result<()> {
        self.write(file, serde_json::to_string_pretty(value)? + "\n")
    }
}

/// Makes a folder named for this second or, if another run has that, for the next free one.
fn dated_folder(parent: &Path) -> Result<PathBuf> {
    let unwritable =
        || format!("cannot make a folder in {}; choose another place with --out", parent.display());
    fs::create_dir_all(parent).with_context(unwritable)?;
    let mut time = Timestamp::now();
    loop {
        // No colons: artifact stores refuse them.
        let folder = parent.join(time.strftime("%Y%m%dT%H%M%SZ").to_string());
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                time += jiff::SignedDuration::from_secs(1)
            }
            made => return made.map(|()| folder).with_context(unwritable),
        }
    }
}
