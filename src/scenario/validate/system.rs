//! What one `[system]` must satisfy, by itself and beside the rest of its scenario.

use serde_json::Value;

use crate::config_error::{Checked, Problem, require, unknown};
use crate::ids::{PerSystem, SystemId};
use crate::scenario::definition::Definition;
use crate::scenario::file::{ScenarioFile, SystemSection};
use crate::systems::{StoreSpec, SystemSpec, Unsupported};
use crate::version::Version;
use crate::workload::{Ability, Profile};

/// A section of the scenario, with the system that it names.
struct Subject<'a> {
    id: SystemId,
    section: &'a SystemSection,
    spec: &'a SystemSpec,
}

pub(super) fn validate(
    file: &ScenarioFile,
    definitions: &PerSystem<Definition>,
    id: SystemId,
) -> Checked<()> {
    let section = &file.system[usize::from(id)];
    let subject = Subject { id, section, spec: definitions[id].system.spec() };
    // A system that another runs on gets no workload.
    let is_base = definitions.iter().any(|other| other.system.spec().on == Some(&section.name));
    subject.attach(file)?;
    subject.beside_other_systems(file)?;
    subject.versions()?;
    subject.store((!is_base).then_some(&file.workload))?;
    subject.config()
}

impl Subject<'_> {
    /// The whole path of one of the section's keys.
    fn key(&self, name: &str) -> String {
        format!("system.{}.{name}", usize::from(self.id))
    }

    fn beside_other_systems(&self, file: &ScenarioFile) -> Checked<()> {
        let earlier = &file.system[..usize::from(self.id)];
        require(
            earlier.iter().all(|other| other.name != self.section.name),
            &self.key("name"),
            "a system can appear only once",
        )?;
        let first_count = file.system.iter().find_map(|system| system.nodes);
        require(
            self.section.nodes.is_none() || self.section.nodes == first_count,
            &self.key("nodes"),
            "all systems run on the same hosts, so give them the same count",
        )
    }

    fn attach(&self, file: &ScenarioFile) -> Checked<()> {
        let section = self.section;
        let Some(attach) = &section.attach else { return Ok(()) };
        let key = &self.key("attach");
        require(
            !file.overlay.is_ours(),
            key,
            "a running cluster has its own network, so give [overlay] use = \"existing\" or \
             \"none\"",
        )?;
        require(
            attach.unit.is_some() || attach.log.is_some(),
            key,
            "give the server's `unit` or its `log`: probes alone miss short tenures",
        )?;
        require(
            attach.stop.is_some() == attach.start.is_some(),
            key,
            "give both `stop` and `start`",
        )?;
        let deploys = section.upgrade.is_some()
            || section.binary.is_some()
            || section.version.is_some()
            || !section.config.is_empty();
        require(
            !deploys,
            key,
            "nothing is deployed, so remove `binary`, `version`, `upgrade` and `config`",
        )?;
        require(
            section.nodes.is_none(),
            key,
            "every listed host is a node of the cluster, so remove `nodes`",
        )?;
        let can_delete_keys = |store: &StoreSpec| {
            [Ability::List, Ability::Delete].iter().all(|ability| store.abilities.contains(ability))
        };
        require(
            !self.spec.client_is_from_file || self.spec.stores.iter().all(can_delete_keys),
            key,
            "a run deletes its keys from a running cluster, so this system's client needs `list` \
             and `delete`. Add those to its file, or remove [system.attach]",
        )
    }

    fn versions(&self) -> Checked<()> {
        // Some systems' versions have fewer than three numbers, as 17.2 has.
        let is_version = |text: &str| {
            Version::find(text).is_some()
                || (!self.spec.needs_whole_version() && Version::is_numbers(text))
        };
        if let Some(upgrade) = &self.section.upgrade {
            require(
                upgrade.version.as_deref().map_or(upgrade.binary.is_some(), is_version),
                &self.key("upgrade"),
                "give a `binary`, or a whole `version` such as \"3.5.21\"",
            )?;
        }
        require(
            self.section.version.as_deref().is_none_or(is_version),
            &self.key("version"),
            "write the whole version, such as \"1.13.1\"",
        )
    }

    /// The system's version must have the store, and the store must be able to run the workload.
    fn store(&self, workload: Option<&Profile>) -> Checked<()> {
        let spec = self.spec;
        let store_name = self.section.store.as_deref();
        if let Some(name) = store_name.filter(|name| spec.store(name).is_none()) {
            let names = spec.stores.iter().map(|store| store.name);
            return Err(unknown(&self.key("store"), "store", name, names));
        }
        let reads = workload.map_or("strongest", |workload| &workload.reads);
        let (store, mode) = match spec.choose(store_name, self.section.version(), reads) {
            Ok(chosen) => chosen,
            Err(Unsupported::Version(why)) => {
                return Err((self.key("version"), Problem::Invalid(why)));
            }
            Err(Unsupported::Reads(modes)) => {
                let noun = format!("{} read mode", spec.title);
                let why = crate::scenario::messages::unknown(&noun, reads, &modes);
                return Err(("workload.reads".to_owned(), Problem::Invalid(why)));
            }
        };
        match workload.and_then(|workload| spec.refusal(store, mode, workload.kind)) {
            Some((key, why)) => Err((format!("workload.{key}"), Problem::Invalid(why))),
            None => Ok(()),
        }
    }

    fn config(&self) -> Checked<()> {
        let config = Value::Object(self.section.config.clone());
        for reserved in self.spec.reserved {
            let keys: Vec<&str> = reserved.split('.').collect();
            require(
                !has_key(&config, &keys),
                &self.key(&format!("config.{reserved}")),
                &format!(
                    "keelhaul sets `{reserved}` itself, so that a test cannot join or damage a \
                     real cluster; remove it"
                ),
            )?;
        }
        Ok(())
    }
}

/// HashiCorp's servers take keys in any case, and also take a table as a list of tables.
fn has_key(value: &Value, keys: &[&str]) -> bool {
    let Some((key, later_keys)) = keys.split_first() else { return true };
    match value {
        Value::Array(items) => items.iter().any(|item| has_key(item, keys)),
        Value::Object(table) => table
            .iter()
            .any(|(name, inner)| name.eq_ignore_ascii_case(key) && has_key(inner, later_keys)),
        _ => false,
    }
}
