//! Changing the servers of Consul and Nomad, whose leader adds whichever server gossip shows it.

use std::net::SocketAddr;

use reqwest::Method;
use serde_json::Value;

use crate::nemesis::Request;
use crate::systems::http::{Api, send};
use crate::workload::{OpError, Reply};

/// The paths in which the two differ.
pub(in crate::systems) struct Routes {
    /// Before a member's name.
    pub force_leave: &'static str,
    /// Before its id.
    pub transfer: &'static str,
}

async fn call(api: &Api, method: Method, path: &str) -> Reply<Value> {
    Ok(send(api.request(method, path)).await?.accepted()?.json().unwrap_or_default())
}

/// `address` is the member's for Raft.
pub(in crate::systems) async fn ask(
    api: &Api,
    routes: &Routes,
    request: Request,
    address: SocketAddr,
) -> Reply<bool> {
    let configuration = call(api, Method::GET, "/v1/operator/raft/configuration").await?;
    let mut servers = configuration["Servers"].as_array().into_iter().flatten();
    let id = servers
        .find(|server| server["Address"] == address.to_string())
        .and_then(|server| server["ID"].as_str());
    let (method, path) = match (request, id) {
        (Request::IsMember, _) => return Ok(id.is_some()),
        (Request::Add, _) => match departed(api, address).await? {
            Some(name) => (Method::PUT, format!("{}{name}", routes.force_leave)),
            None => return Ok(true),
        },
        (_, None) => return Err(OpError::Refused(format!("no server is at {address}"))),
        (Request::Remove, Some(id)) => (Method::DELETE, format!("/v1/operator/raft/peer?id={id}")),
        (Request::TransferTo, Some(id)) => (Method::POST, format!("{}{id}", routes.transfer)),
    };
    call(api, method, &path).await.map(|_| true)
}

/// Its name in gossip, once that has seen it go. Until then its return would be no news to the leader.
async fn departed(api: &Api, address: SocketAddr) -> Reply<Option<String>> {
    let listed = call(api, Method::GET, "/v1/agent/members").await?;
    let mut members = listed.get("Members").unwrap_or(&listed).as_array().into_iter().flatten();
    match members.find(|member| member["Addr"] == address.ip().to_string()) {
        Some(member) if member["Status"] == 1 || member["Status"] == "alive" => {
            Err(OpError::Refused("gossip still shows the server alive".to_owned()))
        }
        member => Ok(member.and_then(|member| member["Name"].as_str()).map(String::from)),
    }
}
