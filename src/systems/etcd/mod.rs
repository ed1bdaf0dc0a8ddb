//! etcd 3.4 and later, through its JSON gateway.

mod client;
pub(super) mod log;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::{About, Api, Census, Cluster, Config, Launch, ReadMode, Store, System, Version, View};
use crate::remote::Release;
use crate::workload::{Client, Reply};

const PEER_PORT: u16 = 2380;
const SERIALIZABLE: &str = "serializable";

static ABOUT: About = About {
    name: "etcd",
    title: "etcd",
    release,
    writes: "keys under keelhaul/run-",
    token_header: "authorization",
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
        has_cas: true,
        reads: &[
            ReadMode { name: "linearizable", caveat: None },
            ReadMode {
                name: SERIALIZABLE,
                caveat: Some("any member answers from its own copy, which may be stale."),
            },
        ],
        fork_bug: None,
    }],
    dialect: &log::DIALECT,
};

pub(super) struct Etcd;

#[async_trait]
impl System for Etcd {
    fn about(&self) -> &'static About {
        &ABOUT
    }

    /// Flags rather than a file, because etcd refuses an unknown flag and ignores an unknown key.
    fn launch(&self, cluster: &Cluster, node: usize) -> Launch {
        let peer_url = |peer| format!("http://{}", SocketAddr::new(peer, PEER_PORT));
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
        let (secret, plain): (Vec<_>, Vec<_>) = cluster
            .config
            .iter()
            .partition(|(key, value)| super::is_secret(key) && value.is_string());
        arguments
            .extend(plain.into_iter().map(|(key, value)| format!("--{key}={}", flag_value(value))));
        let variable = |(key, value): (&String, &Value)| {
            (format!("ETCD_{}", key.to_uppercase().replace('-', "_")), flag_value(value))
        };
        Launch {
            arguments,
            environment: secret.into_iter().map(variable).collect(),
            config_file: None,
        }
    }

    fn client(&self, api: Api, prefix: &str, _: &Store, mode: &ReadMode) -> Arc<dyn Client> {
        Arc::new(client::Gateway {
            api,
            prefix: prefix.to_owned(),
            serializable: mode.name == SERIALIZABLE,
        })
    }

    async fn probe(&self, api: &Api) -> Reply<View> {
        client::probe(api).await
    }

    async fn census(&self, api: &Api) -> Reply<Census> {
        client::census(api).await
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
