//! Searches the controller for a program.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::host::expand_home;

/// The folder where scripts/setup and downloads put programs.
pub(super) fn cache() -> PathBuf {
    let variable =
        |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let users_cache =
        variable("XDG_CACHE_HOME").unwrap_or_else(|| expand_home(Path::new("~/.cache")));
    variable("KEELHAUL_CACHE").unwrap_or_else(|| users_cache.join("keelhaul")).join("bin")
}

/// Whether a path is only a name, which is searched for.
pub(super) fn is_bare(file: &Path) -> bool {
    !file.to_string_lossy().contains('/')
}

/// The same program, named so that it is found from any folder.
pub(super) fn anchored(file: &Path) -> PathBuf {
    if is_bare(file) {
        return file.to_owned();
    }
    std::path::absolute(expand_home(file)).unwrap_or_else(|_| file.to_owned())
}

/// Every copy of a program, the preferred one first.
pub(super) fn copies(name: &str) -> Vec<PathBuf> {
    let mut candidates = vec![cache().join(name)];
    candidates.extend(which::which_all(name).into_iter().flatten());
    // A user's PATH often lacks these folders.
    candidates.extend(["/usr/sbin", "/sbin"].map(|folder| Path::new(folder).join(name)));
    candidates.retain(|file| file.is_file());
    candidates
}

/// `remedy` is the sentence that tells the user how to get the program.
pub(crate) fn find(name: &str, remedy: &str) -> Result<PathBuf> {
    match copies(name).first() {
        Some(file) => Ok(std::path::absolute(file)?),
        None => bail!("{name} is neither in {} nor on PATH. {remedy}", cache().display()),
    }
}
