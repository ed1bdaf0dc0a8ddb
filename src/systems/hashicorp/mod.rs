//! What Consul, Nomad and Vault share: hashicorp/raft, with its errors, statistics and log lines.

pub(super) mod blocking;
pub(super) mod members;

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::http::{Api, send};
use super::{Census, Config, Role, Version, View};
use crate::host::Release;
use crate::workload::Reply;

/// Raft's errors from before the log is appended to. "leadership lost while committing log" and
/// "raft is already shutdown" are not among them: the entry may have survived.
pub(super) const RAFT_REFUSALS: &[&str] =
    &["node is not the leader", "leadership transfer in progress", "timed out enqueuing operation"];

/// `stats` names the field of /v1/agent/self that has Raft's statistics, and `server` the one
/// within it that names the leader. `own` finds this node's Raft address.
pub(super) async fn probe(
    api: &Api,
    stats: &str,
    server: &str,
    own: fn(&Value) -> Option<String>,
) -> Reply<View> {
    let response = send(api.request(Method::GET, "/v1/agent/self")).await?;
    let agent: Value = response.json()?;
    let raft = &agent[stats]["raft"];
    let role = match raft["state"].as_str() {
        Some("Leader") => Role::Leader,
        Some("Follower") => Role::Follower,
        Some("Candidate") => Role::Candidate,
        _ => return Err(response.unreadable()),
    };
    Ok(View {
        role,
        id: own(&agent).ok_or_else(|| response.unreadable())?,
        leader: agent[stats][server]["leader_addr"]
            .as_str()
            .filter(|address| !address.is_empty())
            .map(String::from),
        term: raft["term"].as_str().and_then(|term| term.parse().ok()),
        voters: voters(raft),
        doubt: None,
    })
}

/// `member` names the field of /v1/agent/self that has the node's gossip tags.
pub(super) async fn census(api: &Api, stats: &str, member: &str) -> Reply<Census> {
    let agent: Value =
        send(api.request(Method::GET, "/v1/agent/self")).await?.accepted()?.json()?;
    let version = agent[member]["Tags"]["build"].as_str().and_then(Version::find);
    let advertised = agent[member]["Addr"].as_str().and_then(|address| address.parse().ok());
    Ok(Census {
        version,
        advertised,
        voters: voters(&agent[stats]["raft"]).map_or(0, |voters| voters.len()),
    })
}

/// Their Raft addresses.
fn voters(raft: &Value) -> Option<Vec<String>> {
    let entries = raft["latest_configuration"].as_str()?.split("Suffrage:Voter").skip(1);
    entries
        .map(|entry| Some(entry.split_once("Address:")?.1.split_once('}')?.0.to_owned()))
        .collect()
}

pub(super) fn release(name: &str, version: &str, architecture: &str) -> Release {
    Release {
        site: format!("https://releases.hashicorp.com/{name}"),
        folder: version.to_owned(),
        archive: format!("{name}_{version}_linux_{architecture}.zip"),
        sums: format!("{name}_{version}_SHA256SUMS"),
    }
}

/// The Raft address of a gossip member, as /v1/agent/self shows it.
pub(super) fn raft_address(member: &Value) -> Option<String> {
    let address = std::net::SocketAddr::new(
        member["Addr"].as_str()?.parse().ok()?,
        member["Tags"]["port"].as_str()?.parse().ok()?,
    );
    Some(address.to_string())
}

/// Lays the scenario's configuration over ours, table by table.
pub(super) fn merged(mut ours: Value, theirs: &Config) -> Value {
    for (key, value) in theirs {
        ours[key] = match (ours[key].take(), value) {
            (table @ Value::Object(_), Value::Object(inner)) => merged(table, inner),
            _ => value.clone(),
        };
    }
    ours
}

/// Raft's election timeout is one second, times the product's multiplier.
pub(super) fn election_timeout(config: &Config, table: &str, default_multiplier: u64) -> Duration {
    let multiplier =
        config.get(table).and_then(|table| table["raft_multiplier"].as_u64()).filter(|&n| n > 0);
    Duration::from_secs(multiplier.unwrap_or(default_multiplier))
}
