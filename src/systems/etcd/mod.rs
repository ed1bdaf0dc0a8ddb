//! etcd 3.4 and later, through its JSON gateway.

mod client;
mod cluster;
mod lease;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::secrets::{embedded_secrets, is_secret_key};
use super::{
    Api, Census, Cluster, Config, JOINS, Launch, Membership, Node, ReadMode, Store, System,
    SystemSpec, Version, View,
};
use crate::host::{Release, quote};
use crate::nemesis::Request;
use crate::workload::{Ability, Client, Reply};

const PEER_PORT: u16 = 2380;
const SERIALIZABLE: &str = "serializable";

/// On these machines etcd 3.4 exits at once, even for `--version`, unless the variable names the
/// architecture as Go does. A later etcd that supports the machine only warns of the variable.
pub(super) const ALLOW_ARCHITECTURE: &str = "case $(uname -m) in
aarch64 | arm64) export ETCD_UNSUPPORTED_ARCH=arm64 ;;
arm*) export ETCD_UNSUPPORTED_ARCH=arm ;;
i?86) export ETCD_UNSUPPORTED_ARCH=386 ;;
s390x | riscv64) export ETCD_UNSUPPORTED_ARCH=\"$(uname -m)\" ;;
esac
";

static ABOUT: SystemSpec = SystemSpec {
    name: "etcd",
    title: "etcd",
    release: Some(release),
    api_port: 2379,
    peer_ports: &[("raft", PEER_PORT)],
    reserved: &[
        "name",
        "data-dir",
        "wal-dir",
        "config-file",
        "log-outputs",
        "log-output",
        "logger",
        "log-format",
        "listen-client-urls",
        "listen-client-http-urls",
        "advertise-client-urls",
        "listen-metrics-urls",
        "listen-peer-urls",
        "initial-advertise-peer-urls",
        "initial-cluster",
        "initial-cluster-state",
        "initial-cluster-token",
        "discovery",
        "discovery-srv",
        "discovery-endpoints",
    ],
    stores: &[Store {
        name: "kv",
        since: Version(3, 4, 0),
        abilities: Ability::ALL,
        reads: &[
            ReadMode { name: "linearizable", caveat: None },
            ReadMode {
                name: SERIALIZABLE,
                caveat: Some("any member answers from its own copy, which may be stale."),
            },
        ],
        fork_bug: None,
    }],
    write_ahead_log: &["member/wal/*.wal"],
    membership: Membership::Wiped,
    transfer_since: Some(Version(3, 3, 0)),
    ..SystemSpec::USUAL
};

pub(super) struct Etcd;

#[async_trait]
impl System for Etcd {
    fn about(&self) -> &'static SystemSpec {
        &ABOUT
    }

    /// Flags rather than a file, because etcd refuses an unknown flag and ignores an unknown key.
    fn launch(&self, cluster: &Cluster, node: usize) -> anyhow::Result<Launch> {
        let members: Vec<String> = cluster
            .nodes
            .iter()
            .map(|node| format!("{}={}", node.name, peer_url(node.peer)))
            .collect();
        let node = &cluster.nodes[node];
        let client_url = format!("http://{}", SocketAddr::new(node.api, ABOUT.api_port));
        let mut arguments = vec![
            format!("--name={}", node.name),
            format!("--data-dir={}/data", node.folder),
            format!("--listen-client-urls={client_url}"),
            format!("--advertise-client-urls={client_url}"),
            format!("--listen-peer-urls={}", peer_url(node.peer)),
            format!("--initial-advertise-peer-urls={}", peer_url(node.peer)),
            format!("--initial-cluster={}", members.join(",")),
            format!("--initial-cluster-token={}", cluster.id),
            // 3.4's other logger times Raft's lines to the whole second.
            "--logger=zap".to_owned(),
            "--log-outputs=stderr".to_owned(),
        ];
        let (secret, plain): (Vec<_>, Vec<_>) =
            cluster.config.iter().partition(|(key, value)| holds_secret(key, value));
        arguments
            .extend(plain.into_iter().map(|(key, value)| format!("--{key}={}", flag_value(value))));
        let export = |(key, value): (&String, &Value)| {
            let name = format!("ETCD_{}", key.to_uppercase().replace('-', "_"));
            format!("export {}={}\n", quote(&name), quote(&flag_value(value)))
        };
        let mut preamble: String = secret.into_iter().map(export).collect();
        preamble += ALLOW_ARCHITECTURE;
        preamble += &format!("[ ! -e {JOINS} ] || export ETCD_INITIAL_CLUSTER_STATE=existing\n");
        Ok(Launch::of(&preamble, &arguments))
    }

    fn client(&self, node: &Node, prefix: &str, _: &Store, mode: &ReadMode) -> Arc<dyn Client> {
        let (api, prefix) = (node.api.clone(), prefix.to_owned());
        Arc::new(client::Gateway { api, prefix, serializable: mode.name == SERIALIZABLE })
    }

    async fn probe(&self, node: &Node) -> Reply<View> {
        cluster::probe(&node.api).await
    }

    async fn ask(&self, via: &Node, request: Request, member: &Node) -> Reply<bool> {
        cluster::ask(&via.api, request, &peer_url(member.placement().peer)).await
    }

    async fn census(&self, api: &Api) -> Reply<Census> {
        cluster::census(api).await
    }

    async fn purge(&self, api: &Api, _: &Store, prefix: &str) -> Reply<()> {
        client::purge(api, prefix).await
    }

    fn election_timeout(&self, config: &Config) -> Duration {
        Duration::from_millis(
            config
                .get("election-timeout")
                .and_then(|value| flag_value(value).parse().ok())
                .unwrap_or(1000),
        )
    }
}

fn holds_secret(key: &str, value: &Value) -> bool {
    (is_secret_key(key) && value.is_string()) || !embedded_secrets(&flag_value(value)).is_empty()
}

fn peer_url(peer: std::net::IpAddr) -> String {
    format!("http://{}", SocketAddr::new(peer, PEER_PORT))
}

fn release(version: &str, architecture: &str) -> Release {
    Release {
        site: "https://github.com/etcd-io/etcd/releases/download".to_owned(),
        folder: format!("v{version}"),
        archive: format!("etcd-v{version}-linux-{architecture}.tar.gz"),
        sums: "SHA256SUMS".to_owned(),
    }
}

fn flag_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(flag_value).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
