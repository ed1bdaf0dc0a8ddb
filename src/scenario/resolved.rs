//! The copy of a scenario that a bundle keeps.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::attach::{Attach, Secret};
use super::definition::Definition;
use super::file::{ScenarioFile, SystemSection};
use super::program_search::anchored;
use super::{Scenario, secrets};
use crate::host::expand_home;

impl Scenario {
    /// The text of a scenario that repeats this one. It holds no secret, and needs no file from
    /// outside its bundle but programs.
    pub fn resolved(&self, seed: u64, nodes: usize) -> Result<String> {
        let mut file =
            ScenarioFile { name: Some(self.name.clone()), seed: Some(seed), ..self.file.clone() };
        let mut comments = String::new();
        for (section, definition) in file.system.iter_mut().zip(&self.definitions) {
            resolve_paths(section, definition);
            section.nodes = nodes.try_into().ok().filter(|_| !self.attaches());
            // A mirror's URL may hold a password, and says nothing about the test.
            section.mirror = None;
            for key in secrets::remove(&mut section.config) {
                let key = format!("system.config.{key}");
                comments += &format!("# Left out as a secret: {key:?}\n");
            }
        }
        file.overlay.mirror = None;
        file.remedies.retain(|remedy| !remedy.vary.parse().is_ok_and(|set| secrets::is_in(&set)));
        anchor_program(&mut file.overlay.binary);
        anchor_program(&mut file.overlay.cert_binary);

        let mut table = toml::Table::try_from(&file)?;
        if let [only_system] = &file.system[..] {
            // People write one system as [system], and not as [[system]].
            table.insert("system".to_owned(), toml::Value::try_from(only_system)?);
        }
        Ok(comments + &toml::to_string(&table)?)
    }
}

/// Makes each path of a section lead to its file from within a bundle.
fn resolve_paths(section: &mut SystemSection, definition: &Definition) {
    section.definition = Some(definition.bundled());
    section.files = definition.folders.last().cloned();
    anchor_program(&mut section.binary);
    if let Some(upgrade) = &mut section.upgrade {
        anchor_program(&mut upgrade.binary);
    }
    for secret in section.attach.iter_mut().flat_map(Attach::secrets_mut) {
        if let Secret::File { file } = secret {
            // Without the dot, a bare name would be left alone, as the name of a program is.
            *file = anchored(&Path::new(".").join(expand_home(file)));
        }
    }
}

fn anchor_program(program: &mut Option<PathBuf>) {
    *program = program.as_deref().map(anchored);
}
