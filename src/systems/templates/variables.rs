//! The variables that describe a node and its cluster to a template.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::value::Serde;
use serde_json::json;

use crate::host::quote;
use crate::ids::NodeId;
use crate::systems::cluster::{PROGRAM, Placement, ServerCluster};
use crate::systems::config::merged;
use crate::systems::file::SystemFile;

pub(crate) type Variables = BTreeMap<&'static str, Value>;

/// Where the text that a template gives will go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    /// A file in the server's folder. It is written before there are any secrets.
    File,
    /// A command. Every value becomes one word, and secrets are read from the environment.
    Shell,
    /// An HTTP request, or a statement or a command of a wire protocol.
    Request,
}

pub(crate) fn node_variables(
    file: &SystemFile,
    cluster: &ServerCluster,
    node: NodeId,
    destination: Destination,
) -> Variables {
    let placement = &cluster.nodes[node];
    let describe = |other| describe_node(cluster, other);
    let nodes: Vec<Value> = cluster.nodes.keys().map(describe).collect();
    let peers: Vec<Value> =
        cluster.nodes.keys().filter(|&other| other != node).map(describe).collect();
    let peer_ports = BTreeMap::from_iter(file.ports_between_nodes());
    let config = merged(file.config.clone(), &cluster.config);

    let mut variables = Variables::from([
        ("node", describe(node)),
        ("nodes", Value::from(nodes)),
        ("peers", Value::from(peers)),
        ("cluster", Value::from(cluster.id.clone())),
        ("api_port", Value::from(file.api_port.get())),
        ("peer_ports", Value::from(Serde(peer_ports))),
        ("config", Value::from(Serde(config))),
        ("upload", uploads(file, placement, destination)),
    ]);
    if let Some(base) = placement.base {
        variables.insert("base", Value::from(base.to_string()));
    }
    if destination != Destination::File {
        variables.insert("secrets", secrets(file, cluster, destination));
    }
    variables
}

/// The value of `node`, of `member`, and of each item of `nodes` and `peers`.
pub(crate) fn describe_node(cluster: &ServerCluster, node: NodeId) -> Value {
    let Placement { name, api, peer, folder, .. } = &cluster.nodes[node];
    Value::from(Serde(json!({
        "name": name,
        "number": node.index() + 1,
        "api": api,
        "peer": peer,
        "folder": folder,
        "data": format!("{folder}/data"),
    })))
}

fn uploads(file: &SystemFile, placement: &Placement, destination: Destination) -> Value {
    let mut uploads = BTreeMap::new();
    for (name, path) in file.upload.keys().zip(&placement.uploads) {
        let is_server = uploads.is_empty();
        let value = if is_server && destination == Destination::Shell {
            // An upgrade replaces the server's program, so a command looks its path up each time.
            let path_file = quote(&format!("{}/{PROGRAM}", placement.folder));
            Value::from_safe_string(format!("\"$(cat {path_file})\""))
        } else {
            Value::from(path.clone())
        };
        uploads.insert(name.clone(), value);
    }
    Value::from(uploads)
}

fn secrets(file: &SystemFile, cluster: &ServerCluster, destination: Destination) -> Value {
    let mut secrets = BTreeMap::new();
    for name in file.secrets.iter().map(|name| name.get_ref()) {
        let value = if destination == Destination::Shell {
            Value::from_safe_string(format!("\"${{secret_{name}-}}\""))
        } else {
            let known = cluster.secrets.get().and_then(|secrets| secrets.get(name));
            Value::from(known.cloned().unwrap_or_default())
        };
        secrets.insert(name.clone(), value);
    }
    Value::from(secrets)
}
