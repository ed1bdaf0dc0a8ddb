//! Consul's servers and their key-value store.

mod client;
mod session;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::hashicorp;
use super::{
    Api, Census, Cluster, Config, Launch, Membership, Node, PROGRAM, ReadMode, Store, System,
    SystemSpec, Version, View,
};
use crate::nemesis::Request;
use crate::workload::{Ability, Client, Reply};

const RAFT_PORT: u16 = 8300;
const GOSSIP_PORT: u16 = 8301;

static ABOUT: SystemSpec = SystemSpec {
    name: "consul",
    title: "Consul",
    release: Some(|version, architecture| hashicorp::release("consul", version, architecture)),
    writes: "keys under keelhaul/run-, and for leases, sessions on a catalog node named keelhaul-run-…",
    token_header: "x-consul-token",
    api_port: 8500,
    peer_ports: &[("raft", RAFT_PORT), ("gossip", GOSSIP_PORT)],
    reserved: &[
        "node_name",
        "node_id",
        "data_dir",
        "server",
        "bootstrap",
        "bootstrap_expect",
        "bind_addr",
        "client_addr",
        "addresses",
        "ports",
        "advertise_addr",
        "advertise_addr_wan",
        "advertise_addr_ipv4",
        "advertise_addr_ipv6",
        "serf_lan",
        "serf_wan",
        "retry_join",
        "retry_join_wan",
        "start_join",
        "start_join_wan",
        "primary_gateways",
        "log_file",
        "pid_file",
    ],
    stores: &[Store {
        name: "kv",
        since: Version(1, 7, 0),
        abilities: Ability::ALL,
        reads: &[
            ReadMode { name: "consistent", caveat: None },
            ReadMode {
                name: "default",
                caveat: Some("a leader that has just been replaced may still answer."),
            },
            ReadMode {
                name: "stale",
                caveat: Some("any server answers from its own copy, however old."),
            },
        ],
        fork_bug: None,
    }],
    // Later releases keep the log of a new server in segments under raft/wal.
    write_ahead_log: &["raft/raft.db", "raft/wal/*.wal"],
    membership: Membership::WipedOrKept,
    transfer_since: Some(Version(1, 15, 0)),
    ..SystemSpec::USUAL
};

pub(super) struct Consul;

#[async_trait]
impl System for Consul {
    fn about(&self) -> &'static SystemSpec {
        &ABOUT
    }

    fn launch(&self, cluster: &Cluster, node: usize) -> anyhow::Result<Launch> {
        let node = &cluster.nodes[node];
        let ours = json!({
            "server": true,
            "node_name": node.name,
            "datacenter": cluster.id,
            "data_dir": format!("{}/data", node.folder),
            "bootstrap_expect": cluster.nodes.len(),
            "bind_addr": node.peer,
            "client_addr": node.api,
            "ports": {"http": ABOUT.api_port, "server": RAFT_PORT, "serf_lan": GOSSIP_PORT, "serf_wan": -1, "dns": -1},
            "retry_join": cluster.nodes.iter().map(|node| node.peer).collect::<Vec<_>>(),
            "retry_interval": "1s",
            // The setting that its makers recommend for production. Their default is 5.
            "performance": {"raft_multiplier": 1},
            "session_ttl_min": "1s",
            "disable_update_check": true,
        });
        let launch = Launch { script: start_script(), files: Vec::new() };
        Ok(launch.with_config(&hashicorp::merged(ours, &cluster.config)))
    }

    fn client(&self, node: &Node, prefix: &str, _: &Store, mode: &ReadMode) -> Arc<dyn Client> {
        let mode = if mode.name == "default" { "" } else { mode.name };
        Arc::new(client::Kv { api: node.api.clone(), prefix: prefix.to_owned(), mode })
    }

    async fn probe(&self, node: &Node) -> Reply<View> {
        hashicorp::probe(&node.api, "Stats", "consul", |agent| {
            hashicorp::raft_address(&agent["Member"])
        })
        .await
    }

    async fn ask(&self, via: &Node, request: Request, member: &Node) -> Reply<bool> {
        let routes = hashicorp::members::Routes {
            force_leave: "/v1/agent/force-leave/",
            transfer: "/v1/operator/raft/transfer-leader?id=",
        };
        hashicorp::members::ask(
            &via.api,
            &routes,
            request,
            (member.placement().peer, RAFT_PORT).into(),
        )
        .await
    }

    async fn census(&self, api: &Api) -> Reply<Census> {
        hashicorp::census(api, "Stats", "Member").await
    }

    async fn purge(&self, api: &Api, _: &Store, prefix: &str) -> Reply<()> {
        client::purge(api, prefix).await?;
        session::purge(api, prefix).await
    }

    fn election_timeout(&self, config: &Config) -> Duration {
        hashicorp::election_timeout(config, "performance", 1)
    }
}

/// From 1.14 a server also listens on port 8503, unless a flag closes it. Earlier releases refuse
/// that flag, and an upgrade changes the release, so the program is asked at every start.
fn start_script() -> String {
    format!(
        r#"program=$(cat {PROGRAM})
set -- agent -config-file=config.json
case $("$program" agent -help 2>&1) in *-grpc-tls-port*) set -- "$@" -grpc-tls-port=-1 ;; esac
exec "$program" "$@"
"#
    )
}
