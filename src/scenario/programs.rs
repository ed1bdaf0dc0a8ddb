//! Finding programs: at the scenario's path, then in the cache, then on PATH, and for a named
//! version, at its makers.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};

use super::Scenario;
use super::sources::{KeyPath, path};
use crate::overlay::{Kind, nebula};
use crate::remote::{Architecture, Release, expand_home};
use crate::systems::Version;

const MIRROR_VARIABLE: &str = "KEELHAUL_MIRROR";

/// Everything that a scenario runs.
#[derive(Default)]
pub(crate) struct Programs {
    /// What goes to the hosts: the deployed systems' servers, and the overlay's daemon if it has one.
    pub wanted: Vec<Wanted>,
    pub cert_tool: Option<PathBuf>,
}

/// A program for the hosts, whose architecture is not yet known.
pub(crate) struct Wanted {
    pub name: &'static str,
    local: Option<PathBuf>,
    /// The version to download if `local` will not do.
    version: Option<Version>,
    release: fn(&str, &str) -> Release,
    mirror: Option<String>,
}

pub(crate) enum Availability {
    At(PathBuf),
    /// To be downloaded, to this place.
    Wanted(Version, PathBuf),
}

impl Wanted {
    pub fn availability(&self, architecture: Architecture) -> Result<Availability> {
        let fit = self.local.as_ref().map(|file| architecture.check(file).map(|()| file.clone()));
        let Some(version) = self.version.filter(|_| !matches!(fit, Some(Ok(_)))) else {
            return fit
                .with_context(|| format!("{} was not found", self.name))?
                .map(Availability::At);
        };
        let cached = cache().join(format!("{}-{version}-linux-{}", self.name, architecture.go));
        if cached.is_file() {
            architecture.check(&cached).map(|()| Availability::At(cached))
        } else {
            Ok(Availability::Wanted(version, cached))
        }
    }

    /// `progress` gets a name, and the bytes so far and in all.
    pub async fn obtain(
        &self,
        architecture: Architecture,
        progress: &(dyn Fn(&str, u64, Option<u64>) + Sync),
    ) -> Result<PathBuf> {
        let (version, cached) = match self.availability(architecture)? {
            Availability::At(file) => return Ok(file),
            Availability::Wanted(version, cached) => (version, cached),
        };
        let (release, what) = (
            (self.release)(&version.to_string(), architecture.go),
            format!("{} {version}", self.name),
        );
        let downloaded = release
            .download(self.name, self.mirror.as_deref(), &cached, &|done, all| {
                progress(&what, done, all)
            })
            .await;
        downloaded.map_err(|error| {
            let place = cached.display();
            anyhow!("cannot download {what}: {error:#}. Set `mirror` or {MIRROR_VARIABLE}, put the program at {place}, or name it with `binary`")
        })?;
        architecture.check(&cached).inspect_err(|_| drop(std::fs::remove_file(&cached)))?;
        Ok(cached)
    }

    pub fn describe(&self) -> String {
        let download = self.version.map(|version| {
            format!("release {version} for each host's architecture, downloaded unless cached")
        });
        self.local.as_ref().map(|file| file.display().to_string()).or(download).unwrap_or_default()
    }
}

/// Where scripts/setup and downloads put programs.
fn cache() -> PathBuf {
    let set =
        |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        set("XDG_CACHE_HOME").unwrap_or_else(|| expand_home(Path::new("~/.cache"))).join("keelhaul")
    };
    set("KEELHAUL_CACHE").unwrap_or_else(usual).join("bin")
}

fn is_bare(file: &Path) -> bool {
    !file.to_string_lossy().contains('/')
}

/// The same program, named so that it is found from any folder.
pub(super) fn anchored(file: &Path) -> PathBuf {
    if is_bare(file) {
        file.to_owned()
    } else {
        std::path::absolute(expand_home(file)).unwrap_or_else(|_| file.to_owned())
    }
}

/// Every copy of a program, best first. A user's PATH often lacks sbin.
fn copies(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let on_path: Vec<PathBuf> = which::which_all(name).into_iter().flatten().collect();
    let in_sbin = ["/usr/sbin", "/sbin"].map(|folder| Path::new(folder).join(name));
    [cache().join(name)].into_iter().chain(on_path).chain(in_sbin).filter(|file| file.is_file())
}

/// `remedy` says how to get it.
pub(crate) fn find(name: &str, remedy: &str) -> Result<PathBuf> {
    let found = copies(name).next().ok_or_else(|| {
        anyhow!("{name} is neither in {} nor on PATH. {remedy}", cache().display())
    })?;
    Ok(std::path::absolute(found)?)
}

fn find_version(name: &str, version: Version) -> Option<PathBuf> {
    let reports = |file: &PathBuf| {
        let output = Command::new(file).arg("--version").env("CHECKPOINT_DISABLE", "1").output();
        output.is_ok_and(|output| {
            Version::find(&String::from_utf8_lossy(&output.stdout)) == Some(version)
        })
    };
    copies(&format!("{name}-{version}")).next().or_else(|| copies(name).find(reports))
}

impl Scenario {
    /// Fails with a list of all that are missing.
    pub fn programs(&self) -> Result<Programs> {
        let (mut programs, mut missing) = (Programs::default(), Vec::new());
        let mut locate = |name: &str,
                          binary: Option<&Path>,
                          version: Option<Version>,
                          at: KeyPath,
                          remedy: &str| {
            let found = match (binary.map(anchored), version) {
                (None, Some(version)) => return find_version(name, version),
                (None, None) => find(name, remedy),
                (Some(file), _) if is_bare(&file) => find(&file.to_string_lossy(), "Give its path")
                    .map_err(|error| self.sources.error(&at, &error.to_string())),
                (Some(file), _) if file.is_file() => Ok(file),
                (Some(file), _) => Err(self.sources.error(
                    &at,
                    &format!(
                        "the binary {} does not exist. Correct the path, or leave `binary` out",
                        file.display()
                    ),
                )),
            };
            found.map_err(|error| missing.push(error.to_string())).ok()
        };
        let mirror = |named: &Option<String>| {
            named
                .clone()
                .or_else(|| std::env::var(MIRROR_VARIABLE).ok().filter(|url| !url.is_empty()))
        };
        for (at, (section, system)) in self
            .file
            .system
            .iter()
            .zip(&self.systems)
            .enumerate()
            .filter(|(_, (section, _))| section.attach.is_none())
        {
            let (about, binary) = (system.about(), section.binary.as_deref());
            let remedy = "Run `scripts/setup --servers`, or give system.version to download it, or system.binary";
            let local = locate(
                about.name,
                binary,
                section.version(),
                path(&[&"system", &at, &"binary"]),
                remedy,
            );
            let version = section.version().filter(|_| binary.is_none());
            programs.wanted.push(Wanted {
                name: about.name,
                local,
                version,
                release: about.release,
                mirror: mirror(&section.mirror),
            });
        }
        let overlay = &self.file.overlay;
        if overlay.kind == Kind::Nebula {
            let version = overlay
                .version
                .as_deref()
                .and_then(Version::find)
                .filter(|_| overlay.binary.is_none());
            let remedy = "Run `scripts/setup`, or install Nebula";
            let local = locate(
                nebula::PROCESS,
                overlay.binary.as_deref(),
                version,
                path(&[&"overlay", &"binary"]),
                remedy,
            );
            programs.wanted.push(Wanted {
                name: nebula::PROCESS,
                local,
                version,
                release: nebula::release,
                mirror: mirror(&overlay.mirror),
            });
            programs.cert_tool = locate(
                "nebula-cert",
                overlay.cert_binary.as_deref(),
                None,
                path(&[&"overlay", &"cert_binary"]),
                remedy,
            );
        }
        if !missing.is_empty() {
            bail!(missing.join("\nerror: "));
        }
        Ok(programs)
    }
}
