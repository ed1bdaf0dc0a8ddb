//! What a system's file must satisfy beyond its shape, whichever driver it names.

use reqwest::header::HeaderName;

use super::error::{FileError, Text, require};
use super::exchange::{Exchange, ReplyShape, validate_replies};
use super::schema::SystemFile;
use crate::host::is_within_folder;
use crate::nemesis::WRITE_AHEAD_LOG;

/// Names that keelhaul uses in a run's folder on a host, where each system has a folder too.
const TAKEN_IN_RUN_FOLDER: &[&str] = &["nebula", "undo", "owner", "holder", "renewed", "unhealed"];
/// Names that keelhaul uses in a server's folder, on the host or in the bundle.
const TAKEN_IN_SERVER_FOLDER: &[&str] = &[
    "log",
    "pid",
    "exit",
    "command",
    "data",
    "secrets",
    "program",
    "joins",
    "prepared",
    "start.sh",
    "server.log",
    "client.log",
];

pub(crate) fn is_user_name(name: &str) -> bool {
    // The names of some systems' own accounts begin with `_`.
    is_word(name.trim_start_matches('_'), "-.")
}

/// Whether a word may name a system. The name becomes a folder, and a word in scripts.
pub(crate) fn is_system_name(name: &str) -> bool {
    is_word(name, "-") && !TAKEN_IN_RUN_FOLDER.contains(&name) && !name.starts_with("timer-")
}

/// Whether `word` is a letter followed by letters, digits, `_` and the `also_allowed` characters.
fn is_word(word: &str, also_allowed: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also_allowed.contains(c))
}

pub(crate) fn validate(file: &SystemFile) -> Result<(), FileError> {
    names(file)?;
    files_and_commands(file)?;
    processes(file)?;
    data_files(file)?;
    release(file)?;
    probes(file)?;
    client(file)
}

fn names(file: &SystemFile) -> Result<(), FileError> {
    let why = "a name has only letters, digits, `-` and `_`, and is not one that keelhaul has a \
               use for, such as `nebula`";
    require(is_system_name(file.name.get_ref()), &file.name, why)?;
    if let Some(on) = &file.on {
        let why = "give a system's name, or the path of its file, such as \"store.toml\"";
        require(file.base_name().is_some_and(is_system_name), on, why)?;
    }
    for secret in &file.secrets {
        let why = "a secret's name has only letters, digits and `_`";
        require(is_word(secret.get_ref(), ""), secret, why)?;
        let why = "secrets come from commands.initialise; add that";
        require(file.commands.initialise.is_some(), secret, why)?;
    }
    for (name, path) in &file.upload {
        require(
            is_word(name, "-"),
            path,
            "an upload's name has only letters, digits, `-` and `_`",
        )?;
    }
    if let Some(user) = file.user() {
        let why = "give a user's name, such as \"postgres\"";
        require(is_user_name(user.get_ref()), user, why)?;
    }
    if let Some(header) = &file.token_header {
        let is_header = HeaderName::try_from(header.get_ref()).is_ok();
        require(is_header, header, "this is no header's name")?;
    }
    Ok(())
}

fn files_and_commands(file: &SystemFile) -> Result<(), FileError> {
    for (name, text) in &file.files {
        let is_free = !TAKEN_IN_SERVER_FOLDER.contains(&name.as_str());
        let why = "give this file a plain name that keelhaul has no use for, such as \
                   \"server.conf\"";
        require(is_word(name, "-.") && is_free, text, why)?;
    }
    if let Some(name) = &file.config_file
        && !file.files.contains_key(name.get_ref())
    {
        return Err(FileError::unknown(name, "entry of [files]", file.files.keys()));
    }
    require_foreground(&file.commands.start)
}

fn require_foreground(start: &Text) -> Result<(), FileError> {
    let command = start.get_ref().trim();
    let why = "give the command that runs the server in the foreground, as in \
               \"exec {{ upload.server }}\"";
    require(!command.is_empty() && !command.ends_with('&'), start, why)
}

fn processes(file: &SystemFile) -> Result<(), FileError> {
    for (name, process) in &file.processes {
        let why = "a process's name has only letters, digits, `-` and `_`";
        require(is_word(name, "-"), &process.start, why)?;
        let why = "the server in [commands] has the system's name; give this process another";
        require(name != file.name.get_ref(), &process.start, why)?;
        require_foreground(&process.start)?;
    }
    Ok(())
}

fn data_files(file: &SystemFile) -> Result<(), FileError> {
    for (name, patterns) in &file.data_files {
        let why = "a data file's name has only letters, digits, `-` and `_`";
        require(is_word(name, "-"), patterns, why)?;
        let why = "`write_ahead_log` is a key at the top of the file; move it there";
        require(name != WRITE_AHEAD_LOG, patterns, why)?;
        let list = &patterns.get_ref().0;
        let are_within = list.iter().all(|pattern| is_within_folder(pattern));
        let why = "give a path within the node's data, such as \"snap/*.snap\"";
        require(are_within && !list.is_empty(), patterns, why)?;
    }
    Ok(())
}

fn release(file: &SystemFile) -> Result<(), FileError> {
    let Some(section) = &file.release else { return Ok(()) };
    let release = section.get_ref();
    let why = "a release stands in for the first entry of [upload]; add that";
    require(!file.upload.is_empty(), section, why)?;
    let is_url =
        ["https://", "http://"].iter().any(|start| release.url.get_ref().starts_with(start));
    require(is_url, &release.url, "give a URL that begins with https://")?;
    let archive = release.archive.get_ref();
    let can_unpack = [".zip", ".tar.gz", ".tgz"].iter().any(|ending| archive.ends_with(ending));
    require(can_unpack, &release.archive, "name an archive that ends in .zip, .tar.gz or .tgz")?;
    if let Some(program) = &release.program {
        let why = "give the program's plain name, with no folder";
        require(is_word(program.get_ref(), "-."), program, why)?;
    }
    Ok(())
}

fn probes(file: &SystemFile) -> Result<(), FileError> {
    if let Some(ready) = &file.ready {
        Exchange::validate(ready, &["command", "query"])?;
    }
    let Some(role) = &file.role else { return Ok(()) };
    Exchange::validate(role, &["command", "query", "leads", "id", "leader", "term"])?;
    let Exchange { leads, id, leader, .. } = role.get_ref();
    let is_one_way = id.is_some() == leader.is_some() && leads.is_some() != id.is_some();
    require(is_one_way, role, "give either `leads`, or both `id` and `leader`")?;
    let why = "`id` and `leader` are one pointer, so every node would lead";
    require(id.is_none() || id != leader, role, why)
}

/// The keys of `[client]` that belong to no single driver.
fn client(file: &SystemFile) -> Result<(), FileError> {
    let client = file.client.get_ref();
    validate_replies(&client.failed)?;
    let is_plain_success = |shape: &ReplyShape| {
        shape.status < 300 && shape.text.is_none() && shape.has.is_none() && shape.lacks.is_none()
    };
    let why = "`failed` holds a plain success, which proves no failure";
    require(!client.failed.0.iter().any(is_plain_success), &file.client, why)?;
    for (name, value) in &client.headers {
        require(HeaderName::try_from(name).is_ok(), value, "this is no header's name")?;
    }
    if let Some(first) = client.files.first() {
        require(client.program.is_some(), first, "`files` is for a `program`; remove it")?;
    }
    if let Some(abilities) = &client.abilities {
        let why = "`abilities` is for a `program`; a declared client has those that it declares";
        require(client.program.is_some(), abilities, why)?;
    }
    Ok(())
}
