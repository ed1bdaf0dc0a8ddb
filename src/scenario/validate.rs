//! What a scenario must satisfy beyond its shape.

use std::time::Duration;

use anyhow::Result;

use super::definition::Definition;
use super::sources::{Sources, explain, unknown};
use super::{SEED_LIMIT, ScenarioFile, SystemSection};
use crate::ids::{PerSystem, SystemId};
use crate::overlay::Kind;
use crate::systems::{self, StoreSpec, System};
use crate::version::Version;
use crate::workload::{Ability, Profile};

/// Far above any real test, and far below where sums of times overflow.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);
/// Nomad takes 100 connections from one address.
const MAX_CLIENTS: usize = 80;
/// A probe gives a round trip one second.
const LONGEST_DELAY: Duration = Duration::from_millis(400);
const MAX_KEYS: usize = 100_000;

pub(super) fn scenario(
    file: &ScenarioFile,
    definitions: &PerSystem<Definition>,
    sources: &Sources,
) -> Result<Vec<&'static System>> {
    let require = |holds: bool, at: &str, message: &str| {
        let at: Vec<String> = at.split('.').map(String::from).collect();
        if holds { Ok(()) } else { Err(sources.error(&at, message)) }
    };
    let (workload, mix) = (&file.workload, file.workload.mix);
    if let Err((key, problem)) = workload.validate() {
        return Err(sources.error(&["workload".to_owned(), key], &explain(problem)));
    }
    require(
        !file.system.is_empty(),
        "system",
        "name a system: [system] with one of the names that `keelhaul list` shows",
    )?;
    require(
        file.name.as_deref().is_none_or(is_plain_name),
        "name",
        "a name becomes a folder, so use only letters, digits, `-`, `_` and `.`",
    )?;
    require(file.seed.is_none_or(|seed| seed < SEED_LIMIT), "seed", "a seed must be below 2^53")?;
    require(
        mix.write > 0 || mix.cas > 0,
        "workload.mix",
        "reads alone test nothing; give `write` or `cas` a weight",
    )?;
    require(
        workload.clients.get() <= MAX_CLIENTS,
        "workload.clients",
        &format!("servers refuse so many connections; use at most {MAX_CLIENTS} clients a node"),
    )?;
    require(
        workload.keys.get() <= MAX_KEYS,
        "workload.keys",
        &format!("use at most {MAX_KEYS} keys at once"),
    )?;
    require(
        !workload.timeout.is_zero(),
        "workload.timeout",
        "give a timeout above zero, such as \"10s\"",
    )?;
    require(
        file.overlay.network.prefix_len() <= 24,
        "overlay.network",
        "give a range of at least 256 addresses, such as 198.18.77.0/24",
    )?;
    require(file.overlay.port != 0, "overlay.port", "give a port from 1 to 65535")?;

    overlay(file, &require)?;

    let stability = &file.stability;
    let times = [
        ("workload.timeout".to_owned(), Some(workload.timeout)),
        ("workload.duration".to_owned(), Some(workload.duration)),
        ("stability.forced_within".to_owned(), stability.forced_within),
        ("stability.flap_gap".to_owned(), stability.flap_gap),
        ("stability.settle".to_owned(), stability.settle),
        ("stability.recover_within".to_owned(), stability.recover_within),
    ];
    for (at, time) in times {
        require(time <= Some(LONGEST), &at, "use a time of at most 30 days")?;
    }

    let nodes = file.system.iter().find_map(|system| system.nodes);
    let check = |(at, section): (usize, &SystemSection)| {
        require(
            file.system[..at].iter().all(|other| other.name != section.name),
            &format!("system.{at}.name"),
            "a system can appear only once",
        )?;
        require(
            section.nodes.is_none() || section.nodes == nodes,
            &format!("system.{at}.nodes"),
            "all systems run on the same hosts, so give them the same count",
        )?;
        let is_base = definitions.iter().any(|other| other.system.spec().on == Some(&section.name));
        system(section, definitions[SystemId::from(at)].system, Some(workload).filter(|_| !is_base))
            .map_err(|(key, message)| match key.strip_prefix('.') {
                Some(key) => {
                    sources.error(&key.split('.').map(String::from).collect::<Vec<_>>(), &message)
                }
                None => sources.error(
                    &format!("system.{at}.{key}").split('.').map(String::from).collect::<Vec<_>>(),
                    &message,
                ),
            })
    };
    file.system.iter().enumerate().map(check).collect()
}

fn overlay(file: &ScenarioFile, require: &dyn Fn(bool, &str, &str) -> Result<()>) -> Result<()> {
    let overlay = &file.overlay;
    let of_existing = [
        ("interface", &overlay.interface),
        ("unit", &overlay.unit),
        ("stop", &overlay.stop),
        ("start", &overlay.start),
    ];
    for (key, value) in of_existing {
        require(
            value.is_none() || overlay.kind == Kind::Existing,
            &format!("overlay.{key}"),
            "this key is for an overlay that the hosts have; add use = \"existing\"",
        )?;
    }
    let is_named = of_existing.iter().any(|(_, value)| value.is_some());
    require(
        is_named || overlay.kind != Kind::Existing,
        "overlay",
        "give the existing overlay's `unit`, its `stop` and `start`, or its `interface`",
    )?;
    require(
        overlay.stop.is_some() == overlay.start.is_some(),
        "overlay",
        "give both `stop` and `start`",
    )?;
    require(
        overlay.version.as_deref().is_none_or(|text| Version::find(text).is_some()),
        "overlay.version",
        "write the whole version, such as \"1.6.1\"",
    )?;
    let delay = overlay.delay.unwrap_or_default();
    require(
        overlay.delay.is_none() || overlay.is_ours(),
        "overlay.delay",
        "keelhaul slows only a device of its own; use the overlay nebula or wireguard",
    )?;
    require(
        delay <= LONGEST_DELAY,
        "overlay.delay",
        "give a delay of at most \"400ms\", each way",
    )?;
    require(
        overlay.jitter < Some(delay),
        "overlay.jitter",
        "give a `delay`, and a jitter that is less",
    )?;
    require(
        overlay.sites.is_none() || !delay.is_zero(),
        "overlay.sites",
        "give the `delay` between them",
    )?;
    for (at, section) in file.system.iter().enumerate() {
        let Some(attach) = &section.attach else { continue };
        let place = format!("system.{at}.attach");
        require(
            !overlay.is_ours(),
            &place,
            "a running cluster has its own network, so give [overlay] use = \"existing\" or \"none\"",
        )?;
        require(
            attach.unit.is_some() || attach.log.is_some(),
            &place,
            "give the server's `unit` or its `log`: probes alone miss short tenures",
        )?;
        require(
            attach.stop.is_some() == attach.start.is_some(),
            &place,
            "give both `stop` and `start`",
        )?;
        let deploys = section.upgrade.is_some()
            || section.binary.is_some()
            || section.version.is_some()
            || !section.config.is_empty();
        require(
            !deploys,
            &place,
            "nothing is deployed, so remove `binary`, `version`, `upgrade` and `config`",
        )?;
        require(
            section.nodes.is_none(),
            &place,
            "every listed host is a node of the cluster, so remove `nodes`",
        )?;
    }
    Ok(())
}

pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// An error comes with its key: within the section or, after a dot, from the top.
fn system(
    section: &SystemSection,
    system: &'static System,
    workload: Option<&Profile>,
) -> Result<&'static System, (String, String)> {
    let flaw = |key: &str, message: String| Err((key.to_owned(), message));
    let spec = system.spec();
    let can_purge = |store: &StoreSpec| {
        [Ability::List, Ability::Delete].iter().all(|ability| store.abilities.contains(ability))
    };
    if section.attach.is_some() && spec.client_is_from_file && !spec.stores.iter().all(can_purge) {
        let why = "a run deletes its keys from a running cluster, so this system's client needs \
                   `list` and `delete`. Add those to its file, or remove [system.attach]";
        return flaw("attach", why.to_owned());
    }
    // Some systems' versions have fewer than three numbers, as 17.2 has.
    let is_version = |text: &str| {
        Version::find(text).is_some() || (!spec.needs_whole_version() && Version::is_numbers(text))
    };
    if let Some(upgrade) = &section.upgrade
        && !upgrade.version.as_deref().map_or(upgrade.binary.is_some(), is_version)
    {
        return flaw(
            "upgrade",
            "give a `binary`, or a whole `version` such as \"3.5.21\"".to_owned(),
        );
    }
    let reads = workload.map_or("strongest", |workload| &workload.reads);
    if !section.version.as_deref().is_none_or(is_version) {
        return flaw("version", "write the whole version, such as \"1.13.1\"".to_owned());
    }
    if let Some(store) = section.store.as_deref().filter(|store| spec.store(store).is_none()) {
        return flaw(
            "store",
            unknown(
                "store",
                store,
                &spec.stores.iter().map(|store| store.name).collect::<Vec<_>>(),
            ),
        );
    }
    match spec.choose(section.store.as_deref(), section.version(), reads) {
        Ok((store, mode)) => {
            if let Some((key, why)) =
                workload.and_then(|workload| spec.refusal(store, mode, workload.kind))
            {
                return flaw(&format!(".workload.{key}"), why);
            }
        }
        Err(systems::Unsupported::Version(why)) => return flaw("version", why),
        Err(systems::Unsupported::Reads(choices)) => {
            return flaw(
                ".workload.reads",
                unknown(&format!("{} read mode", spec.title), reads, &choices),
            );
        }
    }
    let config = serde_json::Value::Object(section.config.clone());
    match spec.reserved.iter().find(|key| holds(&config, &key.split('.').collect::<Vec<_>>())) {
        Some(key) => flaw(
            &format!("config.{key}"),
            format!(
                "keelhaul sets `{key}` itself, so that a test cannot join or damage a real cluster; remove it"
            ),
        ),
        None => Ok(system),
    }
}

/// HashiCorp's servers take keys in any case, and a table also as a list of tables.
fn holds(value: &serde_json::Value, keys: &[&str]) -> bool {
    match (value, keys) {
        (_, []) => true,
        (serde_json::Value::Array(items), _) => items.iter().any(|item| holds(item, keys)),
        (serde_json::Value::Object(table), [key, rest @ ..]) => {
            table.iter().any(|(name, inner)| name.eq_ignore_ascii_case(key) && holds(inner, rest))
        }
        _ => false,
    }
}
