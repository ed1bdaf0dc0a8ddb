//! Nomad's servers, with three parts of its API as registers.

mod client;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use super::hashicorp;
use super::{
    Api, Census, Cluster, Config, Launch, Membership, Node, ReadMode, Store, System, SystemSpec,
    Version, View,
};
use crate::nemesis::Request;
use crate::workload::{Ability, Client, Reply};

const RAFT_PORT: u16 = 4647;
const GOSSIP_PORT: u16 = 4648;

const DEFAULT_READS: ReadMode = ReadMode {
    name: "default",
    caveat: Some("a leader that has just been replaced may still answer."),
};
const STALE_READS: ReadMode =
    ReadMode { name: "stale", caveat: Some("any server answers from its own copy, however old.") };

static ABOUT: SystemSpec = SystemSpec {
    name: "nomad",
    title: "Nomad",
    release: Some(|version, architecture| hashicorp::release("nomad", version, architecture)),
    writes: "variables under keelhaul/run-, or before Nomad 1.4 or with another `store`, namespaces or jobs named keelhaul-run-…",
    token_header: "x-nomad-token",
    api_port: 4646,
    peer_ports: &[("raft", RAFT_PORT), ("gossip", GOSSIP_PORT)],
    reserved: &[
        "name",
        "data_dir",
        "plugin_dir",
        "bind_addr",
        "addresses",
        "advertise",
        "ports",
        "log_file",
        "client",
        "consul",
        "vault",
        "server.enabled",
        "server.data_dir",
        "server.bootstrap_expect",
        "server.server_join",
        "server.retry_join",
        "server.start_join",
    ],
    stores: &[
        Store {
            name: "variables",
            since: Version(1, 4, 0),
            abilities: &[Ability::Cas, Ability::Delete, Ability::List, Ability::Watch],
            reads: &[ReadMode { name: "log", caveat: None }, DEFAULT_READS, STALE_READS],
            fork_bug: None,
        },
        Store {
            name: "namespaces",
            since: Version(1, 0, 0),
            abilities: &[],
            reads: &[DEFAULT_READS, STALE_READS],
            fork_bug: None,
        },
        Store {
            name: "jobs",
            since: Version(1, 0, 0),
            abilities: &[Ability::Cas],
            reads: &[DEFAULT_READS, STALE_READS],
            fork_bug: Some(
                "Several writers won from one index. Nomad checks EnforceIndex before the write enters Raft, so registrations that race all pass the check. This is a real bug and needs no fault; Nomad's changelog lists the fix under 2.0.1.",
            ),
        },
    ],
    write_ahead_log: &["server/raft/raft.db", "server/raft/wal/*.wal"],
    membership: Membership::WipedOrKept,
    transfer_since: Some(Version(1, 7, 0)),
    ..SystemSpec::USUAL
};

pub(super) struct Nomad;

#[async_trait]
impl System for Nomad {
    fn about(&self) -> &'static SystemSpec {
        &ABOUT
    }

    fn launch(&self, cluster: &Cluster, node: usize) -> anyhow::Result<Launch> {
        let peers: Vec<SocketAddr> =
            cluster.nodes.iter().map(|node| SocketAddr::new(node.peer, GOSSIP_PORT)).collect();
        let node = &cluster.nodes[node];
        let addresses = json!({"http": node.api, "rpc": node.peer, "serf": node.peer});
        let ours = json!({
            "name": node.name,
            "region": cluster.id,
            "data_dir": format!("{}/data", node.folder),
            "bind_addr": node.peer,
            "addresses": addresses,
            "advertise": addresses,
            "ports": {"http": ABOUT.api_port, "rpc": RAFT_PORT, "serf": GOSSIP_PORT},
            "server": {
                "enabled": true,
                "bootstrap_expect": cluster.nodes.len(),
                "server_join": {"retry_join": peers, "retry_interval": "1s"},
            },
            // Left alone, Nomad finds a Consul on its host and joins the servers listed there.
            "consul": {"auto_advertise": false, "server_auto_join": false, "client_auto_join": false, "address": "unix:///dev/null"},
            "disable_update_check": true,
        });
        Ok(Launch::of("", &["agent", "-config=config.json"])
            .with_config(&hashicorp::merged(ours, &cluster.config)))
    }

    fn client(&self, node: &Node, prefix: &str, store: &Store, mode: &ReadMode) -> Arc<dyn Client> {
        let node = client::Node {
            api: node.api.clone(),
            prefix: client::spelled(store.name, prefix),
            stale: mode.name == STALE_READS.name,
        };
        match store.name {
            "variables" => Arc::new(client::Variables { node, through_log: mode.caveat.is_none() }),
            "namespaces" => Arc::new(client::Namespaces(node)),
            _ => Arc::new(client::Jobs(node)),
        }
    }

    async fn ask(&self, via: &Node, request: Request, member: &Node) -> Reply<bool> {
        let routes = hashicorp::members::Routes {
            force_leave: "/v1/agent/force-leave?node=",
            transfer: "/v1/operator/raft/transfer-leadership?id=",
        };
        hashicorp::members::ask(
            &via.api,
            &routes,
            request,
            (member.placement().peer, RAFT_PORT).into(),
        )
        .await
    }

    async fn probe(&self, node: &Node) -> Reply<View> {
        hashicorp::probe(&node.api, "stats", "nomad", |agent| {
            hashicorp::raft_address(&agent["member"])
        })
        .await
    }

    async fn census(&self, api: &Api) -> Reply<Census> {
        hashicorp::census(api, "stats", "member").await
    }

    async fn purge(&self, api: &Api, store: &Store, prefix: &str) -> Reply<()> {
        client::purge(api, store.name, prefix).await
    }

    fn election_timeout(&self, config: &Config) -> Duration {
        hashicorp::election_timeout(config, "server", 1)
    }
}
