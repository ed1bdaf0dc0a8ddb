//! Finding programs: at the scenario's path, then in the cache, then on PATH.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, bail};

use super::Scenario;
use super::sources::path;
use crate::systems::Version;

/// Everything that a scenario runs.
pub(crate) struct Programs {
    /// In the order of the scenario's systems.
    pub servers: Vec<PathBuf>,
    pub overlay: PathBuf,
    pub cert_tool: PathBuf,
}

/// Where scripts/setup puts programs.
pub(crate) fn cache() -> PathBuf {
    let set =
        |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        set("XDG_CACHE_HOME").unwrap_or_else(|| expand_home(Path::new("~/.cache"))).join("keelhaul")
    };
    set("KEELHAUL_CACHE").unwrap_or_else(usual).join("bin")
}

pub(super) fn expand_home(file: &Path) -> PathBuf {
    file.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| file.to_owned(), |(rest, home)| home.join(rest))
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
fn copies(name: &str) -> impl Iterator<Item = PathBuf> {
    let on_path: Vec<PathBuf> = which::which_all(name).into_iter().flatten().collect();
    let in_sbin = ["/usr/sbin", "/sbin"].map(|folder| Path::new(folder).join(name));
    [cache().join(name)].into_iter().chain(on_path).chain(in_sbin).filter(|file| file.is_file())
}

/// `source` says where to get it.
pub(crate) fn find(name: &str, source: &str) -> Result<PathBuf> {
    let found = copies(name).next().ok_or_else(|| {
        anyhow!("{name} is neither in {} nor on PATH. Get it from {source}", cache().display())
    })?;
    Ok(std::path::absolute(found)?)
}

fn find_version(name: &str, version: Version, source: &str) -> Result<PathBuf> {
    let reports = |file: &PathBuf| {
        let output = Command::new(file).arg("--version").env("CHECKPOINT_DISABLE", "1").output();
        output.is_ok_and(|output| {
            Version::find(&String::from_utf8_lossy(&output.stdout)) == Some(version)
        })
    };
    let versioned = format!("{name}-{version}");
    copies(&versioned).next().or_else(|| copies(name).find(reports)).ok_or_else(|| {
        let place = cache().join(&versioned);
        anyhow!("{name} {version} was not found. Get it from {source}, and put it at {} or name it with `binary`", place.display())
    })
}

fn find_named(file: &Path) -> Result<PathBuf> {
    match anchored(file) {
        file if is_bare(&file) => find(&file.to_string_lossy(), "its makers, or give its path"),
        file if file.is_file() => Ok(file),
        file => bail!(
            "the binary {} does not exist or is not a file. Correct the path, or leave `binary` out",
            file.display()
        ),
    }
}

impl Scenario {
    /// Fails with a list of all that are missing.
    pub fn programs(&self) -> Result<Programs> {
        let mut missing = Vec::new();
        let mut note = |at: Vec<String>, named: bool, found: Result<PathBuf>| {
            let located = |error: anyhow::Error| {
                if named { self.sources.error(&at, &error.to_string()) } else { error }
            };
            found.map_err(|error| missing.push(located(error).to_string())).unwrap_or_default()
        };
        let mut servers = Vec::new();
        for (at, (section, system)) in self.file.system.iter().zip(&self.systems).enumerate() {
            let found = match (&section.binary, section.version()) {
                (Some(file), _) => find_named(file),
                (None, Some(version)) => {
                    find_version(&section.name, version, system.about().source)
                }
                (None, None) => find(&section.name, system.about().source),
            };
            servers.push(note(path(&[&"system", &at, &"binary"]), section.binary.is_some(), found));
        }
        let overlay = &self.file.overlay;
        let [overlay, cert_tool] = [
            ("binary", &overlay.binary, "nebula"),
            ("cert_binary", &overlay.cert_binary, "nebula-cert"),
        ]
        .map(|(key, file, name)| {
            let found = file.as_deref().map_or_else(
                || find(name, "`scripts/setup`, or https://github.com/slackhq/nebula/releases"),
                find_named,
            );
            note(path(&[&"overlay", &key]), file.is_some(), found)
        });
        if !missing.is_empty() {
            bail!(missing.join("\nerror: "));
        }
        Ok(Programs { servers, overlay, cert_tool })
    }
}
