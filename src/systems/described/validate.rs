//! What a system's file must satisfy beyond its shape.

use std::ops::Range;

use toml::Spanned;

use super::file::{Exchange, File, Replies, Shape, Text};
use crate::config_error::Problem;
use crate::systems::{SYSTEMS, find};
use crate::workload::Ability;

/// Names that keelhaul has a use for in a run's folder on a host.
const TAKEN: [&str; 6] = ["nebula", "undo", "owner", "holder", "renewed", "unhealed"];

/// What is wrong with a file, and at which bytes.
#[derive(Debug)]
pub(crate) struct Flaw(pub Range<usize>, pub Problem);

pub(super) fn require<T>(holds: bool, at: &Spanned<T>, why: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw(at.span(), Problem::Invalid(why.to_owned()))) }
}

/// Whether it may name a system: it becomes a folder, and a word in scripts.
pub(crate) fn is_name(name: &str) -> bool {
    is_word(name, "-")
        && find(name).is_none()
        && !TAKEN.contains(&name)
        && !name.starts_with("timer-")
}

fn is_word(word: &str, also: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(c))
}

pub(super) fn file(file: &File) -> Result<(), Flaw> {
    let why =
        "a name has only letters, digits, `-` and `_`, and is not a built-in system's or `nebula`";
    require(is_name(file.name.get_ref()), &file.name, why)?;
    if let Some(on) = file.on.as_ref().filter(|on| find(on.get_ref()).is_none()) {
        let names = SYSTEMS.map(|system| system.about().name.to_owned());
        return Err(Flaw(
            on.span(),
            Problem::Unknown("system", on.get_ref().clone(), names.into()),
        ));
    }
    for secret in &file.secrets {
        require(
            is_word(secret.get_ref(), ""),
            secret,
            "a secret's name has only letters, digits and `_`",
        )?;
        require(
            file.commands.initialise.is_some(),
            secret,
            "secrets come from commands.initialise; add that",
        )?;
    }
    for (name, path) in &file.upload {
        require(is_word(name, ""), path, "an upload's name has only letters, digits and `_`")?;
    }
    for (name, text) in &file.files {
        let is_free = ![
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
        ]
        .contains(&name.as_str());
        require(
            is_word(name, "-.") && is_free,
            text,
            "give this file a plain name that keelhaul has no use for, such as \"server.conf\"",
        )?;
    }
    let start = &file.commands.start;
    let stays = !start.get_ref().trim().is_empty() && !start.get_ref().trim_end().ends_with('&');
    require(
        stays,
        start,
        "give the command that runs the server in the foreground, as in \"exec {{ upload.server }}\"",
    )?;
    require(
        file.ready.is_some() || file.role.is_some(),
        &file.name,
        "add [ready], or [role] if the system has a leader",
    )?;
    file.ready.iter().try_for_each(|ready| exchange(ready, &["command"]))?;
    if let Some(role) = &file.role {
        exchange(role, &["command", "leads", "id", "leader", "term"])?;
        let Exchange { leads, id, leader, .. } = role.get_ref();
        require(
            id.is_some() == leader.is_some() && (leads.is_some() != id.is_some()),
            role,
            "give either `leads`, or both `id` and `leader`",
        )?;
        require(
            id.is_none() || id != leader,
            role,
            "`id` and `leader` are one pointer, so every node would lead",
        )?;
    }
    client(file)
}

fn client(file: &File) -> Result<(), Flaw> {
    let client = file.client.get_ref();
    require(
        !client.leader_only || file.role.is_some(),
        &file.client,
        "`leader_only` needs a [role]",
    )?;
    replies(&client.failed)?;
    let is_vague = |shape: &Shape| {
        shape.status < 300 && shape.text.is_none() && shape.has.is_none() && shape.lacks.is_none()
    };
    require(
        !client.failed.0.iter().any(is_vague),
        &file.client,
        "`failed` holds a plain success, which proves no failure",
    )?;
    for (name, value) in &client.headers {
        require(
            reqwest::header::HeaderName::try_from(name).is_ok(),
            value,
            "this is no header's name",
        )?;
    }
    for (name, declared, _) in client.operations() {
        let Some(declared) = declared else {
            let is_spared = client.program.is_some() || !["read", "write"].contains(&name);
            require(
                is_spared,
                &file.client,
                &format!("a client needs a `program`, or else [client.{name}]"),
            )?;
            continue;
        };
        require(
            client.program.is_none(),
            declared,
            "a client is either a `program` or declared, not both",
        )?;
        let (keys, given) = match (name, declared.get_ref()) {
            ("read", read) => (&["absent", "value", "version"][..], !read.absent.0.is_empty()),
            ("cas", cas) => (&["mismatch"][..], !cas.mismatch.0.is_empty()),
            ("list", list) => (&["keys", "absent", "key", "index"][..], list.keys.is_some()),
            _ => (&[][..], true),
        };
        exchange(declared, keys)?;
        require(
            given,
            declared,
            &format!("[client.{name}] needs `{}`", keys.first().unwrap_or(&"")),
        )?;
    }
    if let Some(program) = &client.program {
        require(
            !program.get_ref().is_empty(),
            program,
            "name the program, as in [\"python3\", \"client.py\"]",
        )?;
    }
    if let Some(first) = client.files.first() {
        require(client.program.is_some(), first, "`files` is for a `program`; remove it")?;
    }
    client.abilities.iter().try_for_each(|abilities| {
        require(
            client.program.is_some(),
            abilities,
            "`abilities` is for a `program`; a declared client has those that it declares",
        )?;
        let streams = abilities
            .get_ref()
            .iter()
            .any(|ability| matches!(ability, Ability::Watch | Ability::Lease));
        require(!streams, abilities, "a program may have only: cas, delete, txn, list")
    })
}

/// `keys` are those that it may have, beside those of a request.
fn exchange(declared: &Spanned<Exchange>, keys: &[&str]) -> Result<(), Flaw> {
    let exchange = declared.get_ref();
    let others = [
        ("command", exchange.command.is_some()),
        ("absent", !exchange.absent.0.is_empty()),
        ("mismatch", !exchange.mismatch.0.is_empty()),
    ];
    for (key, is_given) in
        exchange.pointers().map(|(key, text)| (key, text.is_some())).into_iter().chain(others)
    {
        require(
            !is_given || keys.contains(&key),
            declared,
            &format!("`{key}` has no meaning here; remove it"),
        )?;
    }
    let why = if keys.contains(&"command") {
        "give either a `request` or a `command`"
    } else {
        "give a `request`"
    };
    require(exchange.request.is_some() != exchange.command.is_some(), declared, why)?;
    if let Some(request) = &exchange.request {
        require(
            super::exchange::request_line(request.get_ref()).is_some(),
            request,
            "write a method and a path, such as \"GET /v1/{{ key }}\"",
        )?;
    }
    exchange.pointers().into_iter().filter_map(|(_, text)| text).try_for_each(pointer)?;
    [&exchange.ok, &exchange.absent, &exchange.mismatch].into_iter().try_for_each(replies)
}

fn replies(replies: &Replies) -> Result<(), Flaw> {
    replies.0.iter().flat_map(|shape| shape.has.iter().chain(&shape.lacks)).try_for_each(pointer)
}

fn pointer(text: &Text) -> Result<(), Flaw> {
    let pointer = text.get_ref();
    let escapes = pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
    let why = "this is not a JSON pointer. Write it as \"/data/0/value\", with ~1 for a slash and ~0 for a tilde";
    require((pointer.is_empty() || pointer.starts_with('/')) && escapes, text, why)
}
