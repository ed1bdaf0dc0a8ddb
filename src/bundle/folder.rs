//! Making a bundle's folder, writing whole files to it, and pruning it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::names::{MANIFEST, SUMMARY};

#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub folder: PathBuf,
}

impl Bundle {
    /// Makes `RESULTS/SCENARIO/TIME`, and points `latest` beside it there.
    pub fn create_dated(results: &Path, scenario: &str) -> Result<Bundle> {
        let folder = dated_folder(&results.join(scenario))?;
        let latest = folder.with_file_name("latest");
        let new_link = folder.with_extension("link");
        if latest.symlink_metadata().is_ok_and(|existing| !existing.is_symlink()) {
            tracing::warn!("{} is not a link, and is left alone", latest.display());
            return Ok(Bundle { folder });
        }
        let linked = std::os::unix::fs::symlink(folder.file_name().unwrap_or_default(), &new_link)
            .and_then(|()| fs::rename(&new_link, &latest));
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

    /// Removes all of the bundle but its summary, which the charts of many runs need.
    pub fn prune(&self) -> Result<()> {
        let prune = || {
            // Without its manifest the folder is no longer taken for a whole bundle.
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
        let path = self.path(file);
        let partial = self.path(&format!("{file}.partial"));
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
        // The name has no colons, since the artifact stores of CI systems refuse those.
        let folder = parent.join(time.strftime("%Y%m%dT%H%M%SZ").to_string());
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                time += jiff::SignedDuration::from_secs(1)
            }
            made => return made.map(|()| folder).with_context(unwritable),
        }
    }
}
