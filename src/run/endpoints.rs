//! Where each server of a system is, and the ways to reach it.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;

use super::context::Run;
use super::plan::Plan;
use super::preflight::Layout;
use super::programs::Installed;
use crate::host::Workspace;
use crate::ids::{NodeId, PerNode, SystemId};
use crate::scenario::definition;
use crate::scenario::programs::Purpose;
use crate::systems::{Api, ClientCommand, Placement, ServerCluster, ServerNode};

/// The file in a node's folder of the bundle that takes a client program's standard error.
pub(super) const CLIENT_LOG: &str = "client.log";

/// The address at which a system takes clients on one host.
pub(super) fn api_address(plan: &Plan, system: SystemId, layout: &Layout) -> SocketAddr {
    SocketAddr::new(layout.apis[system].address, plan.scenario.api_port(system))
}

pub(super) fn api(
    plan: &Plan,
    system: SystemId,
    workspace: &Workspace,
    layout: &Layout,
) -> Result<Api> {
    let address = api_address(plan, system, layout);
    let needs_tunnel = layout.apis[system].tunnel == Some(true);
    let tunnel = needs_tunnel.then(|| workspace.remote.route_to(address)).transpose()?;
    let timeout = plan.scenario.file.workload.timeout;
    Api::new(address, tunnel.as_deref(), &plan.credentials[system], timeout)
}

pub(super) fn server_nodes(
    run: &Arc<Run>,
    system: SystemId,
    workspaces: &PerNode<Workspace>,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> Result<PerNode<ServerNode>> {
    let plan = &run.plan;
    let section = plan.scenario.section(system);
    let placement = |(node, workspace): (NodeId, &Workspace)| Placement {
        name: workspace.name().to_owned(),
        api: layouts[node].apis[system].address,
        peer: layouts[node].overlay,
        folder: workspace.folder(&section.name),
        uploads: installed
            .of(Purpose::System(system))
            .map(|upload| workspace.remote.path_of(&upload.builds[node]))
            .collect(),
        base: plan.scenario.base_of(system).map(|base| api_address(plan, base, &layouts[node])),
    };
    let client_folder = plan.scenario.definitions[system].client_folder();
    let cluster = Arc::new(ServerCluster {
        id: run.cluster_id(),
        nodes: workspaces.iter_enumerated().map(placement).collect(),
        config: section.config.clone(),
        secrets: Default::default(),
        client: ClientCommand {
            words: plan.programs.clients[system].clone(),
            folder: client_folder.unwrap_or_else(|| run.bundle.path(definition::FOLDER)),
        },
    });
    let server_node = |(node, workspace): (NodeId, &Workspace)| {
        Ok(ServerNode {
            cluster: cluster.clone(),
            id: node,
            api: api(plan, system, workspace, &layouts[node])?,
            workspace: workspace.clone(),
            log: Arc::new(client_logger(run.clone(), system, node)),
            querier: Arc::default(),
        })
    };
    workspaces.iter_enumerated().map(server_node).collect()
}

/// A function that adds a line to the node's [`CLIENT_LOG`].
fn client_logger(run: Arc<Run>, system: SystemId, node: NodeId) -> impl Fn(&str) {
    let path = run.bundle.path(&run.plan.bundled_path(system, node, CLIENT_LOG));
    move |line| {
        let line = run.scrubber.scrub(line) + "\n";
        run.recorder.attempt(|| {
            File::options().create(true).append(true).open(&path)?.write_all(line.as_bytes())
        });
    }
}
