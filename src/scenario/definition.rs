//! Systems that a file defines: finding the file, and what lies beside it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};

use super::builtin::Shelf;
use super::merge::fetch;
use super::sources::{Sources, error_in, explain, path};
use super::{ScenarioFile, SystemSection};
use crate::systems::described::{Described, Flaw};

/// Where a bundle keeps the files of such systems.
pub(crate) const FOLDER: &str = "systems";

pub(crate) struct Definition {
    pub system: &'static Described,
    /// Where to look for the files that it names. A built-in system's are in the bundle.
    pub folders: Vec<PathBuf>,
}

/// Reads each system's file, and adds the systems that they run on. `folder` is the scenario's.
pub(super) fn load(
    file: &mut ScenarioFile,
    folder: &Path,
    sources: &Sources,
) -> Result<Vec<Option<Definition>>> {
    let mut definitions = Vec::new();
    for (at, section) in file.system.iter_mut().enumerate() {
        let built_in = Shelf::Systems.get(&section.name).map(|_| section.name.clone());
        let Some(name) = section.definition.clone().or(built_in) else {
            definitions.push(None);
            continue;
        };
        let located =
            |key: &str, message: &str| sources.error(&path(&[&"system", &at, &key]), message);
        let text = fetch(Shelf::Systems, &name, folder)
            .map_err(|error| located("use", &format!("{error:#}")))?;
        let source = text.text.trim_start_matches('\u{feff}');
        let flawed = |Flaw(span, problem)| error_in(&text.label, source, span, &explain(problem));
        let system = Described::parse(&text.label, source).map_err(flawed)?;
        system.validate_templates(&section.config).map_err(flawed)?;
        if !section.name.is_empty() && section.name != system.about.name {
            return Err(located(
                "name",
                &format!(
                    "{} names it `{}`; use that, or leave `name` out",
                    text.label, system.about.name
                ),
            ));
        }
        section.name = system.about.name.to_owned();
        let beside = folder.join(&name).is_file().then(|| Path::new(".").join(&text.folder));
        let folders = beside
            .into_iter()
            .chain(section.files.as_ref().map(|files| Path::new(".").join(folder).join(files)));
        definitions.push(Some(Definition {
            system,
            folders: folders.map(std::path::absolute).collect::<Result<_, _>>()?,
        }));
    }
    let bases: Vec<&str> =
        definitions.iter().flatten().filter_map(|definition| definition.system.about.on).collect();
    for base in bases {
        if file.system.iter().all(|section| section.name != base) {
            file.system.push(SystemSection { name: base.to_owned(), ..SystemSection::default() });
            definitions.push(None);
        }
    }
    Ok(definitions)
}

impl Definition {
    pub fn beside(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|file| file.is_file())
    }

    pub fn error(&self, span: Range<usize>, message: &str) -> Error {
        // A built-in system has no folder, and no line of its file is the user's to mend.
        if self.folders.is_empty() {
            return anyhow!("{}: {message}", self.system.label);
        }
        error_in(&self.system.label, &self.system.source, span, message)
    }

    pub fn bundled(&self) -> String {
        format!("{FOLDER}/{}.toml", self.system.about.name)
    }

    /// The texts that the bundle keeps: its file, and a built-in system's client. For a user's
    /// client, see [`Definition::client_files`].
    pub fn files(&self) -> Vec<(String, &str)> {
        let words =
            self.system.program().filter(|_| self.folders.is_empty()).map(|(words, _)| words);
        let built_in = |word: &String| {
            Some((format!("{FOLDER}/{word}"), super::builtin::beside_systems(word)?))
        };
        words
            .into_iter()
            .flatten()
            .filter_map(built_in)
            .chain([(self.bundled(), self.system.source.as_str())])
            .collect()
    }
}
