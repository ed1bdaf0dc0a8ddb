//! What etcd says of its members, and changing them.

use serde_json::{Value, json};

use super::client::call;
use crate::nemesis::Request;
use crate::systems::{Api, Census, Role, Version, View};
use crate::workload::{OpError, Reply};

pub(super) async fn probe(api: &Api) -> Reply<View> {
    let (response, status) = call(api, "maintenance/status", json!({}), false).await?;
    let id = status["header"]["member_id"].as_str().ok_or_else(|| response.unreadable())?;
    let leader = status["leader"].as_str().filter(|leader| *leader != "0");
    Ok(View {
        role: match leader {
            Some(leader) if leader == id => Role::Leader,
            Some(_) => Role::Follower,
            None => Role::Candidate,
        },
        id: id.to_owned(),
        leader: leader.map(String::from),
        // `raftTerm` is the term of the last entry applied, which lags just when it matters.
        term: None,
        voters: None,
        doubt: None,
    })
}

pub(super) async fn census(api: &Api) -> Reply<Census> {
    let (_, status) = call(api, "maintenance/status", json!({}), false).await?;
    let (_, list) = call(api, "cluster/member/list", json!({}), false).await?;
    let voters = list["members"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|member| member["isLearner"] != true)
        .count();
    let own = list["members"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|member| member["ID"] == status["header"]["member_id"]);
    let url = own.and_then(|member| member["peerURLs"][0].as_str()?.split_once("://"));
    let advertised = url
        .and_then(|(_, address)| address.parse::<std::net::SocketAddr>().ok())
        .map(|address| address.ip());
    Ok(Census { advertised, version: status["version"].as_str().and_then(Version::find), voters })
}

/// `url` is the member's peer URL: its id changes each time that it is added.
pub(super) async fn ask(api: &Api, request: Request, url: &str) -> Reply<bool> {
    let (_, list) = call(api, "cluster/member/list", json!({}), true).await?;
    let mut members = list["members"].as_array().into_iter().flatten();
    let id: Option<&Value> =
        members.find(|member| member["peerURLs"][0] == url).map(|member| &member["ID"]);
    let (path, body) = match (request, id) {
        (Request::IsMember, _) => return Ok(id.is_some()),
        (Request::Add, _) => ("cluster/member/add", json!({"peerURLs": [url]})),
        (_, None) => return Err(OpError::Refused(format!("no member is at {url}"))),
        (Request::Remove, _) => ("cluster/member/remove", json!({"ID": id})),
        (Request::TransferTo, _) => ("maintenance/transfer-leadership", json!({"targetID": id})),
    };
    // The reply to a transfer has no header.
    super::client::post(api, path, &body, true).await?.accepted().map(|_| true)
}
