//! A program for the hosts, and obtaining its build for a host's architecture.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};

use crate::host::{Architecture, Release, quote};
use crate::ids::SystemId;
use crate::overlay::nebula;
use crate::scenario::program_search::cache;
use crate::systems::System;

pub(super) const MIRROR_VARIABLE: &str = "KEELHAUL_MIRROR";

/// A file for the hosts, whose architectures are not known yet.
pub(crate) struct Wanted {
    pub name: &'static str,
    pub purpose: Purpose,
    pub(super) kind: UploadKind,
    /// The copy that was found on the controller.
    pub(super) local: Option<PathBuf>,
    /// The version to download if there is no local copy, or if that does not fit a host.
    pub(super) version: Option<String>,
    pub(super) mirror: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Overlay,
    /// One of a system's uploads. The server's program comes first among them.
    System(SystemId),
    /// The program that the fault `upgrade` changes a system's servers to.
    Upgrade(SystemId),
}

/// What a file for the hosts is, which decides how its version is found and where it is published.
#[derive(Clone, Copy)]
pub(super) enum UploadKind {
    Nebula,
    /// The first upload of a system's file.
    Server(&'static System),
    /// Any later upload.
    Other,
}

pub(crate) enum ProgramLocation {
    Local(PathBuf),
    ToDownload { version: String, cached: PathBuf },
}

impl UploadKind {
    pub fn version_script(self, path: &str) -> Result<Option<String>> {
        match self {
            UploadKind::Nebula => Ok(Some(format!("{} --version", quote(path)))),
            UploadKind::Server(system) => system.version_script(path),
            UploadKind::Other => Ok(None),
        }
    }

    fn release(self, version: &str, architecture: Architecture) -> Result<Option<Release>> {
        match self {
            UploadKind::Nebula => Ok(Some(nebula::release(version, architecture.go))),
            UploadKind::Server(system) => system.release(version, architecture.go),
            UploadKind::Other => Ok(None),
        }
    }

    /// Whether the file may be something other than a program, such as an archive.
    fn may_be_data(self) -> bool {
        match self {
            UploadKind::Nebula => false,
            UploadKind::Server(system) => {
                !system.has_releases() && !system.program_reports_version()
            }
            UploadKind::Other => true,
        }
    }
}

impl Wanted {
    /// The script that makes the copy at `path` print its version, if there is a way.
    pub fn version_script(&self, path: &str) -> Result<Option<String>> {
        self.kind.version_script(path)
    }

    /// Where the build for an architecture is. Fails if the only copy is for another one.
    pub fn location(&self, architecture: Architecture) -> Result<ProgramLocation> {
        let require_fit = |file: &PathBuf| {
            architecture.check(file, self.kind.may_be_data())?;
            Ok(ProgramLocation::Local(file.clone()))
        };
        let local = match &self.local {
            Some(file) => require_fit(file),
            None => Err(anyhow!("{} was not found", self.name)),
        };
        let Some(version) = self.version.as_ref().filter(|_| local.is_err()) else { return local };
        let cached = cache().join(format!("{}-{version}-linux-{}", self.name, architecture.go));
        if cached.is_file() {
            return require_fit(&cached);
        }
        Ok(ProgramLocation::ToDownload { version: version.clone(), cached })
    }

    /// Returns the path of the build for an architecture, and downloads it if need be. `progress`
    /// gets the download's name, the bytes so far, and the bytes in all.
    pub async fn obtain(
        &self,
        architecture: Architecture,
        progress: &(dyn Fn(&str, u64, Option<u64>) + Sync),
    ) -> Result<PathBuf> {
        let (version, cached) = match self.location(architecture)? {
            ProgramLocation::Local(file) => return Ok(file),
            ProgramLocation::ToDownload { version, cached } => (version, cached),
        };
        let build = format!("{} {version}", self.name);
        let place = cached.display();
        let release = self.kind.release(&version, architecture)?.with_context(|| {
            format!("{build} was not found. Put it at {place}, or name it with `binary`")
        })?;
        let report = |done, all| progress(&build, done, all);
        let mirror = self.mirror.as_deref();
        if let Err(error) = release.download(self.name, mirror, &cached, &report).await {
            bail!(
                "cannot download {build}: {error:#}. Set `mirror` or {MIRROR_VARIABLE}, put the \
                 program at {place}, or name it with `binary`"
            );
        }
        if let Err(error) = architecture.check(&cached, false) {
            let _ = std::fs::remove_file(&cached);
            return Err(error);
        }
        Ok(cached)
    }

    /// Where the file will come from, for `--dry-run`.
    pub fn describe(&self) -> String {
        match (&self.local, &self.version) {
            (Some(file), _) => file.display().to_string(),
            (None, Some(version)) => {
                format!("release {version} for each host's architecture, downloaded unless cached")
            }
            (None, None) => String::new(),
        }
    }
}
