//! Reads scenarios and hosts files into validated types, and finds the programs that they name.

mod attach;
mod builtin;
mod client_files;
mod credentials;
pub(crate) mod definition;
mod file;
mod hosts;
pub(crate) mod known;
mod load_systems;
mod merge;
mod messages;
mod named_text;
mod overrides;
mod program_search;
pub(crate) mod programs;
mod resolved;
mod schedule;
pub(crate) mod secrets;
mod snippet;
mod sources;
pub(crate) mod text_file;
mod validate;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::ids::{PerSystem, SystemId};
use crate::leadership;
use crate::systems::{ProcessSpec, System};
use definition::Definition;
use file::{ScenarioFile, SystemSection};
use named_text::NamedText;
use sources::Sources;

pub(crate) use attach::Attach;
pub(crate) use builtin::Catalog;
pub(crate) use file::{RemedySection, SEED_LIMIT};
pub(crate) use hosts::{Hosts, Selection};
pub(crate) use load_systems::load_system;
pub(crate) use messages::{explain, unknown};
pub(crate) use overrides::Override;

/// A scenario whose keys have been validated.
pub(crate) struct Scenario {
    pub name: String,
    pub file: ScenarioFile,
    /// The system of each section of `file.system`, with the folders in which its file was found.
    pub definitions: PerSystem<Definition>,
    /// What flags changed, each as `PATH=VALUE`, for reports to show. Secrets are left out.
    pub settings: Vec<String>,
    sources: Sources,
}

impl Scenario {
    /// `name` is a file or a built-in scenario.
    pub fn load(name: &str, overrides: &[Override]) -> Result<Scenario> {
        let text = NamedText::read(Catalog::Scenarios, name, Path::new(""))?;
        let mut sources = Sources::default();
        let document = merge::document(&text, overrides, &mut sources)?;
        ensure!(
            !document.contains_key("commands"),
            "{} defines a system, and is no scenario. Write one with the line: \
             system.use = {name:?}",
            text.label
        );
        let mut file: ScenarioFile = sources.deserialize(document)?;
        file.nemesis.normalize().map_err(|error| sources.error_in_step(error))?;

        // A path in a flag starts from the current folder, and one in a file from that file's.
        let is_from_flag = overrides.iter().any(|set| set.path == "system.use");
        let folder = if is_from_flag { Path::new("") } else { &text.folder };
        let definitions = load_systems::load(&mut file, folder, &sources)?;
        validate::scenario(&file, &definitions, &sources)?;

        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = file.name.clone().unwrap_or(stem);
        let shown = overrides.iter().filter(|set| !secrets::is_in(set));
        let settings = shown.map(|set| format!("{}={}", set.path, set.value)).collect();
        Ok(Scenario { name, file, definitions, settings, sources })
    }

    /// How many nodes the scenario asks for, if it says.
    pub fn nodes(&self) -> Option<usize> {
        self.file.system.iter().find_map(|system| system.nodes).map(usize::from)
    }

    /// Whether the scenario tests a cluster that is already running.
    pub fn attaches(&self) -> bool {
        self.file.system.iter().any(|system| system.attach.is_some())
    }

    pub fn systems(&self) -> impl Iterator<Item = &'static System> {
        self.definitions.iter().map(|definition| definition.system)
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
        self.systems().filter_map(|system| system.spec().user).collect()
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
}

#[cfg(test)]
mod tests;
