//! TOML to validated types, once, at the door: scenarios, hosts files, and the programs they name.

mod attach;
mod builtin;
mod client_files;
pub(crate) mod definition;
mod hosts;
pub(crate) mod known;
mod load_systems;
mod merge;
mod program_search;
pub(crate) mod programs;
mod schedule;
pub(crate) mod secrets;
mod sources;
pub(crate) mod text_file;
mod validate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::ids::{PerSystem, SystemId};
use crate::nemesis::schedule::Schedule;
use crate::systems::{Config, ProcessSpec, System};
use crate::version::Version;
use crate::{leadership, overlay, workload};
use definition::Definition;
use sources::Sources;

pub(crate) use attach::Attach;
pub(crate) use builtin::Catalog;
pub(crate) use hosts::{Hosts, Selection};
pub(crate) use load_systems::load_system;
pub(crate) use merge::Override;
pub(crate) use sources::unknown;

/// Seeds stay below this, so that any JSON reader holds them exactly.
pub(crate) const SEED_LIMIT: u64 = 1 << 53;

pub(crate) struct Scenario {
    pub name: String,
    pub file: ScenarioFile,
    /// In the order of `file.system`.
    pub systems: Vec<&'static System>,
    /// Each system again, with the folders in which its file was found.
    pub definitions: PerSystem<Definition>,
    sources: Sources,
}

/// A scenario as written, with what it uses merged in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ScenarioFile {
    pub name: Option<String>,
    #[serde(default)]
    pub description: String,
    pub seed: Option<u64>,
    pub system: Vec<SystemSection>,
    pub overlay: overlay::Settings,
    pub workload: workload::Profile,
    pub nemesis: Schedule,
    #[serde(default)]
    pub stability: leadership::Settings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SystemSection {
    #[serde(default)]
    pub name: String,
    /// The file that defines it.
    #[serde(rename = "use")]
    pub definition: Option<String>,
    /// Where the files that this names are, if not beside it.
    pub files: Option<PathBuf>,
    pub version: Option<String>,
    pub mirror: Option<String>,
    pub binary: Option<PathBuf>,
    pub upgrade: Option<Upgrade>,
    pub attach: Option<Attach>,
    pub nodes: Option<std::num::NonZeroUsize>,
    pub store: Option<String>,
    #[serde(default)]
    pub config: Config,
}

/// The program that the fault `upgrade` changes to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upgrade {
    pub version: Option<String>,
    pub binary: Option<PathBuf>,
}

impl SystemSection {
    pub fn version(&self) -> Option<Version> {
        self.version.as_deref().and_then(Version::find)
    }
}

impl Scenario {
    /// `name` is a file or a built-in scenario.
    pub fn load(name: &str, overrides: &[Override]) -> Result<Scenario> {
        let text = merge::fetch(Catalog::Scenarios, name, Path::new(""))?;
        let mut sources = Sources::default();
        let document = merge::document(&text, overrides, &mut sources)?;
        if document.contains_key("commands") {
            anyhow::bail!(
                "{} defines a system, and is no scenario. Write one with the line: system.use = {name:?}",
                text.label
            );
        }
        let mut file: ScenarioFile = sources.deserialize(document)?;
        file.nemesis.normalize().map_err(|error| schedule::locate(error, &sources))?;
        let from_flag = overrides.iter().any(|set| set.path == "system.use");
        let definitions = load_systems::load(
            &mut file,
            if from_flag { Path::new("") } else { &text.folder },
            &sources,
        )?;
        let systems = validate::scenario(&file, &definitions, &sources)?;
        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Scenario {
            name: file.name.clone().unwrap_or(stem),
            file,
            systems,
            definitions,
            sources,
        })
    }

    /// How many nodes it asks for, if it says.
    pub fn nodes(&self) -> Option<usize> {
        self.file.system.iter().find_map(|system| system.nodes).map(usize::from)
    }

    /// Whether it tests a cluster that is already running.
    pub fn attaches(&self) -> bool {
        self.file.system.iter().any(|system| system.attach.is_some())
    }

    pub fn system_ids(&self) -> impl Iterator<Item = SystemId> {
        self.definitions.keys()
    }

    pub fn find_system(&self, name: &str) -> Option<SystemId> {
        self.system_ids().find(|&system| self.section(system).name == name)
    }

    pub fn system(&self, system: SystemId) -> &'static System {
        self.definitions[system].system
    }

    /// What the scenario says about a system.
    pub fn section(&self, system: SystemId) -> &SystemSection {
        &self.file.system[usize::from(system)]
    }

    /// The processes of a system that the run watches. Of an attached system it knows only the
    /// server.
    pub fn processes(&self, system: SystemId) -> &'static [ProcessSpec] {
        let all = &self.system(system).spec().processes;
        if self.section(system).attach.is_some() { &all[..1] } else { all }
    }

    /// The users other than root that its systems run as, each once.
    pub fn users(&self) -> BTreeSet<&'static str> {
        self.systems.iter().filter_map(|system| system.spec().user).collect()
    }

    pub fn api_port(&self, system: SystemId) -> u16 {
        let attached = self.section(system).attach.as_ref().and_then(|attach| attach.api_port);
        attached.map_or(self.system(system).spec().api_port, u16::from)
    }

    /// The name and number of each port between a system's nodes. The first carries replication.
    pub fn peer_ports(&self, system: SystemId) -> Vec<(&'static str, u16)> {
        let mut ports = self.system(system).spec().peer_ports.to_vec();
        let attach = self.section(system).attach.as_ref();
        if let Some(port) = attach.and_then(|attach| attach.raft_port) {
            ports[0].1 = port.get();
        }
        ports
    }

    pub fn raft_port(&self, system: SystemId) -> u16 {
        self.peer_ports(system)[0].1
    }

    /// The system that `system` runs on.
    pub fn base_of(&self, system: SystemId) -> Option<SystemId> {
        self.find_system(self.system(system).spec().on?)
    }

    /// `system`, then the one that it runs on, and so on down.
    pub fn stack_of(&self, system: SystemId) -> impl Iterator<Item = SystemId> {
        std::iter::successors(Some(system), |&above| self.base_of(above))
    }

    /// The port whose loss takes the lead from a node of `system`. A system that runs on others
    /// keeps its lead for as long as the lowest of them has a majority.
    pub fn leadership_port(&self, system: SystemId) -> u16 {
        self.raft_port(self.stack_of(system).last().unwrap_or(system))
    }

    /// A system that another runs on gets no workload of its own.
    pub fn is_base(&self, system: SystemId) -> bool {
        self.system_ids().any(|other| self.base_of(other) == Some(system))
    }

    /// Without pre-vote each returning follower costs a loss, so in a random mix flaps only warn.
    pub fn stability(&self) -> leadership::Settings {
        let lenient = self.file.nemesis.has_mix().then_some(leadership::Severity::Warn);
        leadership::Settings { flaps: self.file.stability.flaps.or(lenient), ..self.file.stability }
    }

    /// A scenario that repeats this one, needing no file outside its bundle but programs, and holding no secret.
    pub fn resolved(&self, seed: u64, nodes: usize) -> Result<String> {
        let mut file =
            ScenarioFile { name: Some(self.name.clone()), seed: Some(seed), ..self.file.clone() };
        let mut header = String::new();
        for (system, definition) in file.system.iter_mut().zip(&self.definitions) {
            system.definition = Some(definition.bundled());
            system.files = definition.folders.last().cloned();
            if let Some(upgrade) = &mut system.upgrade {
                upgrade.binary = upgrade.binary.as_deref().map(program_search::anchored);
            }
            system.nodes = nodes.try_into().ok().filter(|_| !self.attaches());
            system.binary = system.binary.as_deref().map(program_search::anchored);
            // A mirror's URL may hold a password, and says nothing of the test.
            system.mirror = None;
            for secret in system.attach.iter_mut().flat_map(Attach::secrets_mut) {
                if let attach::Secret::File { file } = secret {
                    *file = program_search::anchored(
                        &Path::new(".").join(crate::host::expand_home(file)),
                    );
                }
            }
            for key in secrets::remove(&mut system.config) {
                header +=
                    &format!("# Left out as a secret: {:?}\n", format!("system.config.{key}"));
            }
        }
        file.overlay.mirror = None;
        for binary in [&mut file.overlay.binary, &mut file.overlay.cert_binary] {
            *binary = binary.as_deref().map(program_search::anchored);
        }
        let mut table = toml::Table::try_from(&file)?;
        if let [system] = &file.system[..] {
            table.insert("system".to_owned(), toml::Value::try_from(system)?);
        }
        Ok(header + &toml::to_string(&table)?)
    }
}

#[cfg(test)]
mod tests;
