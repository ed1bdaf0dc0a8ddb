//! What etcd says about its members, and changing them.

use std::net::SocketAddr;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::gateway::{Leader, Success, call, items, post};
use crate::nemesis::Request;
use crate::systems::drivers::driver::ClusterApi;
use crate::systems::http::Api;
use crate::systems::view::{ClusterInfo, NodeView};
use crate::version::Version;
use crate::workload::{OpError, Reply};

pub(super) struct EtcdCluster;

#[async_trait]
impl ClusterApi for EtcdCluster {
    /// The view has no term. The status's `raftTerm` is the term of the last entry that was
    /// applied, which lags during an election.
    async fn probe(&self, api: &Api) -> Reply<NodeView> {
        let Success { response, body } = status(api).await?;
        let id = body["header"]["member_id"].as_str().ok_or_else(|| response.unreadable())?;
        let leader = body["leader"].as_str().filter(|&leader| leader != "0");
        Ok(NodeView::from_ids(id.to_owned(), leader.map(String::from)))
    }

    async fn cluster_info(&self, api: &Api) -> Reply<ClusterInfo> {
        let status = status(api).await?.body;
        let members = members(api, Leader::Optional).await?;
        let own = members.iter().find(|member| member["ID"] == status["header"]["member_id"]);
        Ok(ClusterInfo {
            version: status["version"].as_str().and_then(Version::find),
            voters: Some(members.iter().filter(|member| member["isLearner"] != true).count()),
            advertised: own.and_then(peer_address).map(|address| address.ip()),
        })
    }

    /// A member is found by its address, because its id changes each time that it is added.
    async fn membership_request(
        &self,
        api: &Api,
        request: Request,
        address: SocketAddr,
    ) -> Reply<bool> {
        let members = members(api, Leader::Required).await?;
        let member = members.iter().find(|member| peer_address(member) == Some(address));
        let scheme = members.first().and_then(peer_url).map_or("http", |(scheme, _)| scheme);
        let url = format!("{scheme}://{address}");
        let id = || match member {
            Some(member) => Ok(&member["ID"]),
            None => Err(OpError::Refused(format!("no member is at {url}"))),
        };
        let response = match request {
            Request::IsMember => return Ok(member.is_some()),
            Request::Add => post(api, "cluster/member/add", json!({"peerURLs": [url]})).await?,
            Request::Remove => post(api, "cluster/member/remove", json!({"ID": id()?})).await?,
            Request::TransferTo => {
                post(api, "maintenance/transfer-leadership", json!({"targetID": id()?})).await?
            }
        };
        // The reply to a transfer has no header, so the status has to do.
        response.require_success()?;
        Ok(true)
    }
}

async fn status(api: &Api) -> Reply<Success> {
    call(api, "maintenance/status", "{}", Leader::Optional).await
}

async fn members(api: &Api, leader: Leader) -> Reply<Vec<Value>> {
    let reply = call(api, "cluster/member/list", "{}", leader).await?;
    Ok(items(&reply.body["members"]).to_vec())
}

/// The scheme of a member's URL for other members, and the rest of that URL.
fn peer_url(member: &Value) -> Option<(&str, &str)> {
    member["peerURLs"][0].as_str()?.split_once("://")
}

fn peer_address(member: &Value) -> Option<SocketAddr> {
    let (_, address) = peer_url(member)?;
    address.parse().ok()
}
