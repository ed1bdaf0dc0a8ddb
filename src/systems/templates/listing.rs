//! Which values of a system's file are templates, and which variables each one has.

use super::variables::Destination;
use crate::systems::file::{Exchange, SystemFile, Text};

pub(super) struct TemplateUse<'a> {
    pub text: &'a Text,
    pub destination: Destination,
    pub scope: Scope,
}

#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// The variables of a node, and these.
    Node(&'static [&'static str]),
    /// Only these variables, since the template is rendered before there is a cluster.
    Only(&'static [&'static str]),
}

pub(super) fn all_templates(file: &SystemFile) -> Vec<TemplateUse<'_>> {
    let mut all = Vec::new();
    let mut add = |texts: Vec<_>, destination, scope| {
        all.extend(texts.into_iter().map(|text| TemplateUse { text, destination, scope }));
    };
    add(file.files.values().collect(), Destination::File, Scope::Node(&[]));

    let commands = &file.commands;
    let optional =
        [&commands.prepare, &commands.initialise, &commands.after_start, &commands.version];
    add(optional.into_iter().flatten().collect(), Destination::Shell, Scope::Node(&[]));
    add(vec![&commands.start], Destination::Shell, Scope::Node(&[]));
    for process in file.processes.values() {
        let texts = process.after_start.iter().chain([&process.start]);
        add(texts.collect(), Destination::Shell, Scope::Node(&[]));
    }
    add(commands.program_version.iter().collect(), Destination::Shell, Scope::Only(&["program"]));

    let membership = file.membership.iter().flat_map(|section| section.get_ref().all());
    let transfer = file.transfer.iter().flat_map(|section| &section.get_ref().command);
    add(membership.chain(transfer).collect(), Destination::Shell, Scope::Node(&["member"]));

    if let Some(release) = file.release.as_ref().map(|section| section.get_ref()) {
        let names = vec![&release.folder, &release.archive, &release.checksums];
        add(names, Destination::Request, Scope::Only(&["version", "arch"]));
    }

    let client = file.client.get_ref();
    add(client.headers.values().collect(), Destination::Request, Scope::Node(&[]));
    add(client.connection_templates().collect(), Destination::Request, Scope::Node(&[]));
    let statements = client.sql.iter().flat_map(|sql| sql.get_ref().templates());
    let redis_commands = client.redis.iter().flat_map(|redis| redis.get_ref().templates());
    for (text, variables) in statements.chain(redis_commands) {
        add(vec![text], Destination::Request, Scope::Node(variables));
    }
    let operations = client.operations().map(|operation| (operation.exchange, operation.variables));
    let probes = [&file.ready, &file.role].map(|probe| (probe.as_ref(), &[][..]));
    for (declared, variables) in operations.into_iter().chain(probes) {
        let Some(declared) = declared else { continue };
        let Exchange { request, body, command, query, .. } = declared.get_ref();
        let sent = request.iter().chain(body).chain(query);
        add(sent.collect(), Destination::Request, Scope::Node(variables));
        add(command.iter().collect(), Destination::Shell, Scope::Node(variables));
    }
    all
}
