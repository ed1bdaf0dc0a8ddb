//! What an agent of Consul or Nomad says about its cluster, and changing that cluster's servers.

use std::net::SocketAddr;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::Value;

use crate::nemesis::Request;
use crate::systems::drivers::driver::ClusterApi;
use crate::systems::http::{Api, send};
use crate::systems::view::{ClusterInfo, NodeView, ProbedRole};
use crate::version::Version;
use crate::workload::{OpError, Reply};

const AGENT_SELF: &str = "/v1/agent/self";

/// The names in which the APIs of the two products differ.
pub(crate) struct AgentApi {
    /// The field of /v1/agent/self that holds the statistics.
    pub stats_field: &'static str,
    /// The field of the statistics that names the leader.
    pub server_field: &'static str,
    /// The field of /v1/agent/self that holds the node's address and tags in gossip.
    pub member_field: &'static str,
    /// The path that makes gossip forget a member, whose name follows.
    pub force_leave_path: &'static str,
    /// The path that transfers the lead to a server, whose id follows.
    pub transfer_path: &'static str,
}

#[async_trait]
impl ClusterApi for AgentApi {
    async fn probe(&self, api: &Api) -> Reply<NodeView> {
        let response = api.get(AGENT_SELF).await?;
        let agent: Value = response.json()?;
        let stats = &agent[self.stats_field];
        let raft = &stats["raft"];
        let role = match raft["state"].as_str() {
            Some("Leader") => ProbedRole::Leader,
            Some("Follower") => ProbedRole::Follower,
            Some("Candidate") => ProbedRole::Candidate,
            _ => return Err(response.unreadable()),
        };
        let own = raft_address(&agent[self.member_field]).ok_or_else(|| response.unreadable())?;
        let leader = stats[self.server_field]["leader_addr"].as_str();
        Ok(NodeView {
            role,
            id: own.to_string(),
            leader: leader.filter(|address| !address.is_empty()).map(String::from),
            term: raft["term"].as_str().and_then(|term| term.parse().ok()),
            voters: voter_addresses(raft),
            doubt: None,
        })
    }

    async fn cluster_info(&self, api: &Api) -> Reply<ClusterInfo> {
        let agent: Value = api.get(AGENT_SELF).await?.require_success()?.json()?;
        let member = &agent[self.member_field];
        let voters = voter_addresses(&agent[self.stats_field]["raft"]).unwrap_or_default();
        Ok(ClusterInfo {
            version: member["Tags"]["build"].as_str().and_then(Version::find),
            voters: Some(voters.len()),
            advertised: member["Addr"].as_str().and_then(|address| address.parse().ok()),
        })
    }

    async fn membership_request(
        &self,
        api: &Api,
        request: Request,
        address: SocketAddr,
    ) -> Reply<bool> {
        let configuration = call(api, Method::GET, "/v1/operator/raft/configuration").await?;
        let mut servers = configuration["Servers"].as_array().into_iter().flatten();
        let server = servers.find(|server| server["Address"] == address.to_string());
        let id = server.and_then(|server| server["ID"].as_str());
        let id = id.ok_or_else(|| OpError::Refused(format!("no server is at {address}")));
        match request {
            Request::IsMember => return Ok(id.is_ok()),
            // The leader adds each server that gossip shows joining. So gossip only has to forget
            // the old server, for its return to count as a join.
            Request::Add => {
                if let Some(name) = name_once_departed(api, address).await? {
                    call(api, Method::PUT, &format!("{}{name}", self.force_leave_path)).await?;
                }
            }
            Request::Remove => {
                call(api, Method::DELETE, &format!("/v1/operator/raft/peer?id={}", id?)).await?;
            }
            Request::TransferTo => {
                call(api, Method::POST, &format!("{}{}", self.transfer_path, id?)).await?;
            }
        }
        Ok(true)
    }
}

/// Returns the body of a successful reply, or null if that is not JSON.
async fn call(api: &Api, method: Method, path: &str) -> Reply<Value> {
    Ok(send(api.request(method, path)).await?.require_success()?.json().unwrap_or_default())
}

/// The Raft address of a member of gossip.
fn raft_address(member: &Value) -> Option<SocketAddr> {
    let address = member["Addr"].as_str()?.parse().ok()?;
    let port = member["Tags"]["port"].as_str()?.parse().ok()?;
    Some(SocketAddr::new(address, port))
}

/// Reads the voters from a text such as `[{Suffrage:Voter ID:… Address:10.0.0.1:8300}]`.
fn voter_addresses(raft: &Value) -> Option<Vec<String>> {
    let address = |entry: &str| {
        let (_, rest) = entry.split_once("Address:")?;
        let (address, _) = rest.split_once('}')?;
        Some(address.to_owned())
    };
    raft["latest_configuration"].as_str()?.split("Suffrage:Voter").skip(1).map(address).collect()
}

/// The name in gossip of the server at `address`, if gossip still lists it. Fails until gossip has
/// noticed that the server is gone.
async fn name_once_departed(api: &Api, address: SocketAddr) -> Reply<Option<String>> {
    let reply = call(api, Method::GET, "/v1/agent/members").await?;
    // Nomad wraps the list in an object, and Consul numbers the statuses.
    let mut members = reply.get("Members").unwrap_or(&reply).as_array().into_iter().flatten();
    let Some(member) = members.find(|member| member["Addr"] == address.ip().to_string()) else {
        return Ok(None);
    };
    if member["Status"] == 1 || member["Status"] == "alive" {
        return Err(OpError::Refused("gossip still shows the server alive".to_owned()));
    }
    Ok(member["Name"].as_str().map(String::from))
}
