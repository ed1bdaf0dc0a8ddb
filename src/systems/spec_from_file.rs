//! Works out a [`SystemSpec`] from a system's file and its driver, and checks that the two agree.

use std::time::Duration;

use indexmap::IndexMap;
use toml::Spanned;

use super::drivers::{Driver, DriverStore, DriverStores};
use super::file::{FileError, StoreSection, SystemFile, Text, require};
use super::spec::{ANY_VERSION, Membership, ProcessSpec, SystemSpec};
use super::store::{ReadMode, StoreSpec};
use crate::host::process_name;
use crate::logs::LogFormat;
use crate::nemesis::WRITE_AHEAD_LOG;
use crate::version::Version;
use crate::workload::Ability;

/// Times from a file are cut to this, so that sums of them cannot overflow.
pub(super) const LONGEST_TIME: Duration = Duration::from_secs(3600);
const DEFAULT_READY_WITHIN: Duration = Duration::from_secs(60);

/// A system's file is read once and needed until the program ends, so its texts are leaked.
fn leak(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn leak_all(texts: &[String]) -> &'static [&'static str] {
    texts.iter().map(|text| leak(text)).collect::<Vec<_>>().leak()
}

pub(super) fn spec(
    file: &SystemFile,
    driver: &dyn Driver,
    logs: LogFormat,
) -> Result<SystemSpec, FileError> {
    let name = leak(file.name.get_ref());
    let client = file.client.get_ref();
    let driver_stores = driver.stores(file)?;
    let client_is_from_file = matches!(driver_stores, DriverStores::FromFile(_));

    let driver_probes = driver.cluster_api().is_some();
    let has_leader = file.role.is_some() || driver_probes;
    let why = "add [ready], or [role] if the system has a leader";
    require(has_leader || file.ready.is_some(), &file.name, why)?;
    require(has_leader || !client.leader_only, &file.client, "`leader_only` needs a [role]")?;

    let default_writes = match client_is_from_file {
        true => "keys that begin with keelhaul-run-",
        false => "keys under keelhaul/run-",
    };
    let token_header = file.token_header.as_ref().map(|header| leak(header.get_ref()));
    let peer_ports = file.ports_between_nodes().into_iter().map(|(name, port)| (leak(name), port));
    Ok(SystemSpec {
        name,
        title: file.title.as_deref().map_or(name, leak),
        writes: file.writes.as_deref().map_or(default_writes, leak),
        token_header: token_header.unwrap_or("authorization"),
        nodes: file.nodes,
        api_port: file.api_port.get(),
        peer_ports: peer_ports.collect::<Vec<_>>().leak(),
        reserved: leak_all(&file.reserved),
        stores: stores(file, &driver_stores)?.leak(),
        logs,
        has_leader,
        leader_only: client.leader_only,
        client_is_from_file,
        client_is_program: client.program.is_some(),
        on: file.base_name().map(leak),
        processes: processes(file),
        user: file.user().map(|user| leak(user.get_ref())),
        stop_signal: file.stop_signal,
        data_files: data_files(file),
        membership: membership(file, driver)?,
        transfer_since: transfer_since(file, driver, has_leader)?,
        ready_within: file.ready_within.unwrap_or(DEFAULT_READY_WITHIN).min(LONGEST_TIME),
    })
}

fn processes(file: &SystemFile) -> Vec<ProcessSpec> {
    let system = file.name.get_ref();
    // Root runs the scripts in a process's folder, so that must not be the folder of another user.
    let name_on_host = match file.user() {
        Some(_) => process_name::on_host(system, system),
        None => system.clone(),
    };
    let mut processes = vec![ProcessSpec { name: system.clone(), name_on_host, is_server: true }];
    for name in file.processes.keys() {
        let name_on_host = process_name::on_host(system, name);
        processes.push(ProcessSpec { name: name.clone(), name_on_host, is_server: false });
    }
    processes
}

fn data_files(file: &SystemFile) -> IndexMap<String, Vec<String>> {
    let mut files = IndexMap::new();
    if !file.write_ahead_log.is_empty() {
        files.insert(WRITE_AHEAD_LOG.to_owned(), file.write_ahead_log.0.clone());
    }
    for (name, patterns) in &file.data_files {
        files.insert(name.clone(), patterns.get_ref().0.clone());
    }
    files
}

fn version(since: Option<&Text>) -> Result<Version, FileError> {
    let Some(text) = since else { return Ok(ANY_VERSION) };
    Version::find(text.get_ref())
        .ok_or_else(|| FileError::invalid(text, "write the whole version, such as \"1.13.1\""))
}

fn membership(file: &SystemFile, driver: &dyn Driver) -> Result<Membership, FileError> {
    let Some(section) = &file.membership else { return Ok(Membership::Fixed) };
    let commands = section.get_ref();
    let has_both = commands.is_member.is_some() && commands.remove.is_some();
    let is_left_to_driver = driver.cluster_api().is_some() && commands.all().next().is_none();
    let why = "[membership] needs the commands `is_member` and `remove`";
    require(has_both || is_left_to_driver, section, why)?;
    Ok(match commands.rejoins_with_data.unwrap_or(true) {
        true => Membership::WipedOrKept,
        false => Membership::Wiped,
    })
}

fn transfer_since(
    file: &SystemFile,
    driver: &dyn Driver,
    has_leader: bool,
) -> Result<Option<Version>, FileError> {
    let Some(section) = &file.transfer else { return Ok(None) };
    let transfer = section.get_ref();
    require(has_leader, section, "[transfer] needs a [role], to find the leader")?;
    let why = "[transfer] needs the `command` that tells the leader to hand over to `member`";
    require(transfer.command.is_some() || driver.cluster_api().is_some(), section, why)?;
    version(transfer.since.as_ref()).map(Some)
}

fn stores(file: &SystemFile, driver_stores: &DriverStores) -> Result<Vec<StoreSpec>, FileError> {
    let stale_reads = file.client.get_ref().stale_reads.as_deref();
    let lost_writes = file.client.get_ref().lost_writes.as_deref().map(leak);
    if file.stores.is_empty() {
        return Ok(vec![StoreSpec { lost_writes, ..default_store(driver_stores, stale_reads) }]);
    }
    let why = "with [[stores]], give each read mode its `caveat`, and remove `stale_reads`";
    require(stale_reads.is_none(), &file.client, why)?;

    let mut stores: Vec<StoreSpec> = Vec::new();
    for section in &file.stores {
        let is_new = stores.iter().all(|store| store.name != section.name.get_ref());
        require(is_new, &section.name, "another store has this name")?;
        let possible = match driver_stores {
            DriverStores::Fixed(known) => driver_store(section, known)?.abilities,
            DriverStores::FromFile(abilities) => abilities,
        };
        stores.push(StoreSpec {
            name: leak(section.name.get_ref()),
            since: version(section.since.as_ref())?,
            abilities: abilities(section.abilities.as_ref(), possible)?.leak(),
            reads: read_modes(section)?.leak(),
            fork_bug: section.fork_bug.as_deref().map(leak),
            lost_writes,
        });
    }
    Ok(stores)
}

/// The store of a file that lists none. It has only the driver's strongest read mode, since
/// nothing says what the weaker ones promise.
fn default_store(driver_stores: &DriverStores, stale_reads: Option<&str>) -> StoreSpec {
    let store = match driver_stores {
        DriverStores::Fixed(known) => known[0],
        DriverStores::FromFile(abilities) => {
            DriverStore { name: "kv", abilities: abilities.clone().leak(), reads: &["default"] }
        }
    };
    let mode = ReadMode {
        name: store.reads[0],
        caveat: stale_reads.map(leak),
        is_fresh_when_healthy: stale_reads.is_none(),
    };
    StoreSpec {
        name: store.name,
        since: ANY_VERSION,
        abilities: store.abilities,
        reads: vec![mode].leak(),
        fork_bug: None,
        lost_writes: None,
    }
}

/// The driver's store that a section names. The driver must know each of its read modes too.
fn driver_store<'a>(
    section: &StoreSection,
    known: &'a [DriverStore],
) -> Result<&'a DriverStore, FileError> {
    let Some(store) = known.iter().find(|store| store.name == section.name.get_ref()) else {
        let names = known.iter().map(|store| store.name);
        return Err(FileError::unknown(&section.name, "store", names));
    };
    for mode in section.reads.get_ref() {
        if !store.reads.contains(&mode.name.get_ref().as_str()) {
            return Err(FileError::unknown(&mode.name, "read mode", store.reads));
        }
    }
    Ok(store)
}

fn abilities(
    listed: Option<&Spanned<Vec<Ability>>>,
    possible: &[Ability],
) -> Result<Vec<Ability>, FileError> {
    let Some(listed) = listed else { return Ok(possible.to_vec()) };
    for ability in listed.get_ref() {
        let why = format!("the client has no `{ability}` for this store; remove it");
        require(possible.contains(ability), listed, &why)?;
    }
    Ok(listed.get_ref().clone())
}

fn read_modes(section: &StoreSection) -> Result<Vec<ReadMode>, FileError> {
    let why = "give at least one read mode, as in [{ name = \"default\" }]";
    require(!section.reads.get_ref().is_empty(), &section.reads, why)?;
    let mut modes: Vec<ReadMode> = Vec::new();
    for mode in section.reads.get_ref() {
        let name = leak(mode.name.get_ref());
        let is_free = ![ReadMode::STRONGEST, ReadMode::WEAKEST].contains(&name)
            && modes.iter().all(|earlier| earlier.name != name);
        let why = "give each read mode a name of its own, other than `strongest` and `weakest`";
        require(is_free, &mode.name, why)?;
        modes.push(ReadMode {
            name,
            caveat: mode.caveat.as_deref().map(leak),
            is_fresh_when_healthy: mode.caveat.is_none() || mode.fresh_when_healthy,
        });
    }
    Ok(modes)
}
