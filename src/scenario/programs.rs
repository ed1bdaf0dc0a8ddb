//! Finding programs: at the scenario's path, then in the cache, then on PATH, and for a named
//! version, at its makers.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};

use super::Scenario;
use super::definition::Definition;
use super::sources::{KeyPath, path};
use crate::host::{Architecture, Release, expand_home, quote};
use crate::overlay::{Kind, nebula};
use crate::systems::{Version, version_script};

const MIRROR_VARIABLE: &str = "KEELHAUL_MIRROR";

/// Everything that a scenario runs.
#[derive(Default)]
pub(crate) struct Programs {
    /// What goes to the hosts: the deployed systems' servers, and the overlay's daemon if it has one.
    pub wanted: Vec<Wanted>,
    pub cert_tool: Option<PathBuf>,
    /// By the place of each system whose client is a program: its command.
    pub clients: HashMap<usize, Vec<OsString>>,
}

/// A program for the hosts, whose architecture is not yet known.
pub(crate) struct Wanted {
    pub name: &'static str,
    pub purpose: Purpose,
    /// It is named by a system's file, so it need be no program, and may not know `--version`.
    pub is_any_file: bool,
    local: Option<PathBuf>,
    /// The version to download if `local` will not do.
    version: Option<String>,
    release: Option<fn(&str, &str) -> Release>,
    mirror: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Overlay,
    /// For the system at this place. Its server comes first.
    System(usize),
    Upgrade(usize),
}

pub(crate) enum Availability {
    At(PathBuf),
    /// To be downloaded, to this place.
    Wanted(String, PathBuf),
}

impl Wanted {
    pub fn availability(&self, architecture: Architecture) -> Result<Availability> {
        let fit = self
            .local
            .as_ref()
            .map(|file| architecture.check(file, self.is_any_file).map(|()| file.clone()));
        let Some(version) = self.version.clone().filter(|_| !matches!(fit, Some(Ok(_)))) else {
            return fit
                .with_context(|| format!("{} was not found", self.name))?
                .map(Availability::At);
        };
        let cached = cache().join(format!("{}-{version}-linux-{}", self.name, architecture.go));
        if cached.is_file() {
            architecture.check(&cached, self.is_any_file).map(|()| Availability::At(cached))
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
        let what = format!("{} {version}", self.name);
        let release = self.release.with_context(|| {
            format!(
                "{what} was not found. Put it at {}, or name it with `binary`",
                cached.display()
            )
        })?;
        let release = release(&version, architecture.go);
        let downloaded = release
            .download(self.name, self.mirror.as_deref(), &cached, &|done, all| {
                progress(&what, done, all)
            })
            .await;
        downloaded.map_err(|error| {
            let place = cached.display();
            anyhow!("cannot download {what}: {error:#}. Set `mirror` or {MIRROR_VARIABLE}, put the program at {place}, or name it with `binary`")
        })?;
        architecture.check(&cached, false).inspect_err(|_| drop(std::fs::remove_file(&cached)))?;
        Ok(cached)
    }

    pub fn describe(&self) -> String {
        let download = self.version.as_ref().map(|version| {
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

fn find_version(name: &str, version: &str, by_name_only: bool) -> Option<PathBuf> {
    let reports = |file: &PathBuf| {
        let script = version_script(&quote(&file.to_string_lossy()));
        Command::new("sh").args(["-c", &script]).output().is_ok_and(|output| {
            Version::find_text(&String::from_utf8_lossy(&output.stdout)).as_deref() == Some(version)
        })
    };
    copies(&format!("{name}-{version}"))
        .next()
        .or_else(|| copies(name).filter(|_| !by_name_only).find(reports))
}

/// A program that a scenario names, or leaves to the search.
struct Named<'a> {
    name: &'static str,
    binary: Option<&'a Path>,
    version: Option<&'a str>,
    mirror: Option<&'a String>,
    release: Option<fn(&str, &str) -> Release>,
    /// Of its `binary`.
    at: KeyPath,
    remedy: &'a str,
}

impl Scenario {
    /// Fails with a list of all that are missing.
    pub fn programs(&self) -> Result<Programs> {
        let (mut programs, mut wanted, mut missing) = (Programs::default(), Vec::new(), Vec::new());
        for at in (0..self.systems.len()).filter(|&at| self.file.system[at].attach.is_none()) {
            wanted.extend(self.of_system(at));
            match self.definitions[at].as_ref().and_then(client) {
                Some(Ok(command)) => drop(programs.clients.insert(at, command)),
                Some(Err(error)) => missing.push(error),
                None => {}
            }
        }
        let overlay = &self.file.overlay;
        if overlay.kind == Kind::Nebula {
            let named = |name, key: &str, binary| Named {
                name,
                binary,
                version: overlay.version.as_deref().filter(|_| name == nebula::PROCESS),
                mirror: overlay.mirror.as_ref(),
                release: Some(nebula::release),
                at: path(&[&"overlay", &key]),
                remedy: "Run `scripts/setup`, or install Nebula",
            };
            wanted.push(self.locate(
                &named(nebula::PROCESS, "binary", overlay.binary.as_deref()),
                Purpose::Overlay,
            ));
            match self.locate(
                &named("nebula-cert", "cert_binary", overlay.cert_binary.as_deref()),
                Purpose::Overlay,
            ) {
                Ok(tool) => programs.cert_tool = tool.local,
                Err(error) => missing.push(error),
            }
        }
        for found in wanted {
            programs.wanted.extend(found.map_err(|error| missing.push(error)));
        }
        if !missing.is_empty() {
            bail!(missing.iter().map(ToString::to_string).collect::<Vec<_>>().join("\nerror: "));
        }
        Ok(programs)
    }

    fn of_system(&self, at: usize) -> Vec<Result<Wanted>> {
        let (section, about, definition) =
            (&self.file.system[at], self.systems[at].about(), &self.definitions[at]);
        let server = Named {
            name: definition
                .as_ref()
                .and_then(|own| own.system.uploads().next())
                .map_or(about.name, |(name, ..)| name),
            binary: section.binary.as_deref(),
            version: section.version.as_deref(),
            mirror: section.mirror.as_ref(),
            release: about.release,
            at: path(&[&"system", &at, &"binary"]),
            remedy: "Run `scripts/setup --servers`, or give system.version to download it, or system.binary",
        };
        let mut wanted: Vec<_> =
            definition.iter().flat_map(|own| uploads(own, Purpose::System(at))).collect();
        if definition.is_none() || server.binary.is_some() || server.version.is_some() {
            wanted.splice(..wanted.len().min(1), [self.locate(&server, Purpose::System(at))]);
        }
        wanted.extend(section.upgrade.as_ref().map(|upgrade| {
            let place = path(&[&"system", &at, &"upgrade", &"binary"]);
            let (binary, version) = (upgrade.binary.as_deref(), upgrade.version.as_deref());
            self.locate(&Named { binary, version, at: place, ..server }, Purpose::Upgrade(at))
        }));
        wanted
    }

    fn locate(&self, named: &Named, purpose: Purpose) -> Result<Wanted> {
        let (name, is_any_file) = (named.name, named.release.is_none());
        let version = named
            .version
            .filter(|_| named.binary.is_none())
            .map(|text| Version::find(text).map_or(text.to_owned(), |whole| whole.to_string()));
        let local = match (named.binary.map(anchored), &version) {
            (None, Some(version)) => find_version(name, version, is_any_file),
            (None, None) => Some(find(name, named.remedy)?),
            (Some(file), _) if is_bare(&file) => {
                let found = find(&file.to_string_lossy(), "Give its path");
                Some(found.map_err(|error| self.sources.error(&named.at, &error.to_string()))?)
            }
            (Some(file), _) if file.is_file() => Some(file),
            (Some(file), _) => {
                let why = format!(
                    "the binary {} does not exist. Correct the path, or leave `binary` out",
                    file.display()
                );
                return Err(self.sources.error(&named.at, &why));
            }
        };
        let mirror = named
            .mirror
            .cloned()
            .or_else(|| std::env::var(MIRROR_VARIABLE).ok().filter(|url| !url.is_empty()));
        Ok(Wanted { name, purpose, is_any_file, local, version, release: named.release, mirror })
    }
}

/// Beside a system's file, or for a bare name, where any program is looked for.
fn search(definition: &Definition, name: &str, span: std::ops::Range<usize>) -> Result<PathBuf> {
    let remedy = if definition.folders.is_empty() {
        "Run `scripts/setup --servers`"
    } else {
        "Put it there or beside this file"
    };
    let found = match definition.beside(&expand_home(Path::new(name)).to_string_lossy()) {
        Some(file) => Ok(file),
        None if is_bare(Path::new(name)) => find(name, remedy),
        None => Err(anyhow!(
            "{name} does not exist, or is no file. Correct the path, which starts from this file's folder"
        )),
    };
    found.map_err(|error| definition.error(span, &error.to_string()))
}

fn uploads(definition: &Definition, purpose: Purpose) -> impl Iterator<Item = Result<Wanted>> {
    definition.system.uploads().map(move |(name, file, span)| {
        let local = Some(search(definition, file, span)?);
        Ok(Wanted {
            name,
            purpose,
            is_any_file: true,
            local,
            version: None,
            release: None,
            mirror: None,
        })
    })
}

/// Each word that names a file beside the system's becomes that file's path.
fn client(definition: &Definition) -> Option<Result<Vec<OsString>>> {
    let (words, span) = definition.system.program()?;
    let arguments = words[1..]
        .iter()
        .map(|word| definition.client_file(word).map_or(word.into(), OsString::from));
    let program = definition.client_files().and_then(|_| {
        definition.client_file(&words[0]).map_or_else(|| search(definition, &words[0], span), Ok)
    });
    Some(program.map(|program| [program.into()].into_iter().chain(arguments).collect()))
}
