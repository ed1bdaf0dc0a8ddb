//! Asks a node for its role, by a file's `[ready]` and `[role]` or else by its driver.

use toml::Spanned;

use super::cluster::ServerNode;
use super::config::plain_text;
use super::drivers::Driver;
use super::exchange::{self, Answer};
use super::file::Exchange;
use super::parsed_file::ParsedFile;
use super::templates::{Destination, node_variables};
use super::view::{NodeView, ProbedRole};
use crate::workload::{OpError, Reply};

pub(super) async fn probe(
    file: &'static ParsedFile,
    driver: &dyn Driver,
    node: &ServerNode,
) -> Reply<NodeView> {
    node.querier.get_or_init(|| driver.querier(file, node));
    if let Some(ready) = &file.keys.ready {
        expect_ok(file, node, ready).await?;
    }
    let name = &node.placement().name;
    if let Some(role) = &file.keys.role {
        return read_role(&expect_ok(file, node, role).await?, name);
    }
    match driver.cluster_api() {
        Some(cluster_api) => cluster_api.probe(&node.api).await,
        // In a system with no leader, every node that is ready counts as a follower.
        None => {
            Ok(NodeView { role: ProbedRole::Follower, ..NodeView::from_ids(name.clone(), None) })
        }
    }
}

pub(super) fn uses_http(file: &ParsedFile, driver: &dyn Driver) -> bool {
    let mut declared = file.keys.ready.iter().chain(&file.keys.role);
    let driver_probes = file.keys.role.is_none() && driver.cluster_api().is_some();
    driver_probes || declared.any(|exchange| exchange.get_ref().request.is_some())
}

/// Carries out an exchange, and fails with its line of the file unless the reply is `ok`.
async fn expect_ok<'a>(
    file: &'a ParsedFile,
    node: &ServerNode,
    declared: &'a Spanned<Exchange>,
) -> Reply<Answer<'a>> {
    let variables = node_variables(&file.keys, &node.cluster, node.id, Destination::Request);
    let answer = exchange::perform(file, node, declared.get_ref(), &variables).await?;
    if let Err(error) = answer.require_ok() {
        let place = file.place(declared);
        let why = match declared.get_ref().command {
            Some(_) => format!(
                "{place}: the command failed, and printed {:?}",
                answer.response.body.trim()
            ),
            None => format!("{place}: {} gave {error}", answer.request.trim()),
        };
        return Err(OpError::Unknown(why));
    }
    Ok(answer)
}

fn read_role(answer: &Answer, node_name: &str) -> Reply<NodeView> {
    let Exchange { leads, id, leader, term, .. } = answer.declared;
    let mut view = NodeView::from_ids(node_name.to_owned(), None);
    if let Some(pointer) = leads {
        let is_leader = answer.value(pointer, "boolean")?.as_bool();
        let is_leader = is_leader.ok_or_else(|| answer.finds_no(pointer, "boolean"))?;
        let leader = if is_leader { node_name } else { NodeView::UNNAMED_LEADER };
        view = NodeView::from_ids(node_name.to_owned(), Some(leader.to_owned()));
    }
    if let (Some(id), Some(leader)) = (id, leader) {
        let id = plain_text(answer.value(id, "id")?);
        // Many systems leave the field out while they have no leader, so that is no error.
        let leader = answer.value(leader, "leader").map(plain_text);
        let doubt = leader.as_ref().err().map(ToString::to_string);
        let leader = leader.ok().filter(|leader| !leader.is_empty());
        view = NodeView { doubt, ..NodeView::from_ids(id, leader) };
    }
    if let Some(pointer) = term {
        // Only a leader must have a term.
        let term = answer.number(pointer);
        let term = if view.role == ProbedRole::Leader { Some(term?) } else { term.ok() };
        view.term = term.and_then(|term| u32::try_from(term).ok()?.try_into().ok());
    }
    Ok(view)
}
