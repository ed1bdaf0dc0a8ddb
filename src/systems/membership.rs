//! Changes of membership and transfers of the lead, by a file's commands or else by its driver.

use std::net::SocketAddr;

use super::cluster::ServerNode;
use super::commands;
use super::drivers::Driver;
use super::parsed_file::ParsedFile;
use crate::nemesis::Request;
use crate::workload::{OpError, Reply, unsupported};

/// Whether the file changes the membership by commands of its own.
pub(super) fn has_commands(file: &ParsedFile) -> bool {
    file.keys.membership.as_ref().is_some_and(|section| section.get_ref().remove.is_some())
}

/// Sends the node `via` a request about `member`. The answer to `IsMember` says whether `member`
/// is one, and the answer to any other request is true.
pub(super) async fn request(
    file: &ParsedFile,
    driver: &dyn Driver,
    via: &ServerNode,
    request: Request,
    member: &ServerNode,
) -> Reply<bool> {
    let membership = file.keys.membership.as_ref().map(|section| section.get_ref());
    let transfer = file.keys.transfer.as_ref().map(|section| section.get_ref());
    let command = match request {
        Request::IsMember => membership.and_then(|section| section.is_member.as_ref()),
        Request::Remove => membership.and_then(|section| section.remove.as_ref()),
        Request::Add => membership.and_then(|section| section.add.as_ref()),
        Request::TransferTo => transfer.and_then(|section| section.command.as_ref()),
    };
    if let Some(command) = command {
        let output = commands::run(file, via, command, Some(member.id)).await?;
        if output.status != 0 {
            let place = file.place(command);
            let why =
                format!("{place}: it exited with status {}. {}", output.status, output.text());
            return Err(OpError::Unknown(why));
        }
        return Ok(request != Request::IsMember || !output.text().is_empty());
    }
    if request == Request::Add && has_commands(file) {
        // A file with no command `add` is for a server that joins by being started.
        return Ok(true);
    }
    let Some(cluster_api) = driver.cluster_api() else { return unsupported() };
    let (_, replication_port) = file.keys.ports_between_nodes()[0];
    let address = SocketAddr::new(member.placement().peer, replication_port);
    cluster_api.membership_request(&via.api, request, address).await
}
