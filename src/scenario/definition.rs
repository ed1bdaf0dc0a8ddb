//! A system's file as a scenario uses it, and the files that lie beside it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Error, anyhow};

use super::snippet::error_in;
use crate::host::expand_home;
use crate::systems::System;

/// The folder of a bundle that keeps the systems' files.
pub(crate) const FOLDER: &str = "systems";

pub(crate) struct Definition {
    pub system: &'static System,
    /// Where to look for the files that the system's file names. A built-in system has no folder.
    pub folders: Vec<PathBuf>,
}

impl Definition {
    pub fn is_built_in(&self) -> bool {
        self.folders.is_empty()
    }

    /// Whether a user may have written or edited the client or the commands, so that they are
    /// worth a trial before a real run.
    pub fn needs_trial(&self) -> bool {
        !self.is_built_in() || self.system.spec().client_is_from_file
    }

    /// The file that a path in the system's file leads to, if that exists.
    pub fn beside(&self, path: &str) -> Option<PathBuf> {
        let path = expand_home(Path::new(path));
        self.folders.iter().map(|folder| folder.join(&path)).find(|file| file.is_file())
    }

    /// The message for a path in a system's file that leads to no file.
    pub fn no_such_file(path: &str) -> String {
        format!(
            "{path} does not exist, or is no file. Correct the path, which starts from this \
             file's folder"
        )
    }

    /// An error at some bytes of the system's file.
    pub fn error(&self, span: Range<usize>, message: &str) -> Error {
        if self.is_built_in() {
            // The user cannot mend a line of a built-in file, so none is shown.
            return anyhow!("{}: {message}", self.system.label());
        }
        error_in(self.system.label(), self.system.source(), span, message)
    }

    /// The path of the system's file within a bundle.
    pub fn bundled(&self) -> String {
        format!("{FOLDER}/{}.toml", self.system.spec().name)
    }
}
