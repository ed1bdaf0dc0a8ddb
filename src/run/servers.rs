//! From hosts on an overlay to healthy clusters whose clients have passed their self-test.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::context::Run;
use super::errors::on_all;
use super::preflight::Layout;
use super::programs::Installed;
use super::resources::Resources;
use super::running_system::RunningSystem;
use super::store_choice::choose_store;
use super::transfers::check_transfers;
use super::watched_process::WatchedProcess;
use super::{attach, endpoints, health, launch, probe, self_tests};
use crate::bundle::{Deployment, MANIFEST, NodeFacts, process_log};
use crate::ids::{PerNode, SystemId};
use crate::nemesis::ServerInfo;
use crate::scenario::Scenario;
use crate::scenario::programs::Purpose;
use crate::systems::{JOINS, ServerNode};
use crate::version::Version;

/// Fills `resources.systems`.
pub(super) async fn start(
    run: &Arc<Run>,
    resources: &mut Resources,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> Result<()> {
    let scenario = &run.plan.scenario;
    run.phase(if scenario.attaches() { "attaching" } else { "starting the servers" });
    let mut healthy = Vec::new();
    for layer in layers(scenario) {
        let mut started = Vec::new();
        for system in layer {
            started.push(start_system(run, resources, system, layouts, installed).await?);
        }
        for system in started {
            let reported_version = tokio::select! {
                version = become_ready(run, resources, &system) => version?,
                error = health::first_exit(run, resources) => return Err(error),
            };
            let name = &scenario.section(system.id).name;
            for deployment in &mut resources.manifest.systems {
                if deployment.name == *name && reported_version.is_some() {
                    deployment.version.clone_from(&reported_version);
                }
            }
            healthy.push(system);
        }
    }
    run.bundle.write_json(MANIFEST, &resources.manifest)?;
    healthy.sort_by_key(|system| system.id);
    resources.systems = healthy.into();

    run.phase("testing the clients");
    for system in resources.systems.iter().filter(|system| !scenario.is_base(system.id)) {
        run.unless_cancelled(self_tests::test_clients(run, system)).await?;
    }
    Ok(())
}

/// The systems that start together. A system starts once all those that it runs on are healthy.
fn layers(scenario: &Scenario) -> Vec<Vec<SystemId>> {
    let mut by_height: BTreeMap<usize, Vec<SystemId>> = BTreeMap::new();
    for system in scenario.system_ids() {
        by_height.entry(scenario.stack_of(system).count()).or_default().push(system);
    }
    by_height.into_values().collect()
}

/// Starts the servers or attaches to them, and begins to watch them.
async fn start_system(
    run: &Arc<Run>,
    resources: &mut Resources,
    id: SystemId,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> Result<RunningSystem> {
    let scenario = &run.plan.scenario;
    let definition = scenario.system(id);
    let section = scenario.section(id);
    let nodes = endpoints::server_nodes(run, id, &resources.claimed, layouts, installed)?;
    let version = match section.attach {
        Some(_) => run.unless_cancelled(attach::check_voters(definition, &nodes.raw)).await?,
        None => installed.version_of(Purpose::System(id)),
    };
    let (store, mode) = choose_store(scenario, id, version)?;
    let upgraded = installed.version_of(Purpose::Upgrade(id));
    check_transfers(&run.plan.steps, id, definition.spec(), version, upgraded)?;
    let servers = nodes.iter().map(|node| server_info(run, id, node, layouts, installed)).collect();
    let system = RunningSystem { id, store, mode, nodes, servers };

    let mut processes = Vec::new();
    for node in &system.nodes {
        let ssh_uses_overlay = layouts[node.id].carries_ssh;
        for process in scenario.processes(id) {
            processes.push(Arc::new(WatchedProcess::new(
                run,
                id,
                node,
                process,
                ssh_uses_overlay,
            )?));
        }
    }
    resources.processes.extend(processes.iter().cloned());
    let deployments = &mut resources.manifest.systems;
    deployments.push(deployment(run, &system, version));
    deployments.sort_by_key(|deployment| scenario.find_system(&deployment.name));
    run.bundle.write_json(MANIFEST, &resources.manifest)?;

    on_all(system.nodes.iter().map(async |node| match &section.attach {
        Some(attach) => launch::attach_to(run, id, node, attach).await,
        None => launch::launch(run, id, node).await,
    }))
    .await?;
    for node in &system.nodes {
        resources.watch(|stop| probe::keep_probing(run.clone(), id, node.clone(), stop));
    }
    for process in processes {
        resources.watch(|stop| process.follow(run.clone(), stop));
    }
    Ok(system)
}

/// Initialises a system, waits until it is healthy, and tests what its file says against it.
/// Returns the version, if only a running server can say it.
async fn become_ready(
    run: &Run,
    resources: &Resources,
    system: &RunningSystem,
) -> Result<Option<String>> {
    let scenario = &run.plan.scenario;
    if scenario.section(system.id).attach.is_some() {
        health::await_health(run, resources, system).await?;
        return Ok(None);
    }
    let initialised = scenario.system(system.id).initialise(&system.nodes.raw).await;
    // Secrets may have been printed even if initialising then failed.
    let secrets = system.nodes.first().and_then(|node| node.cluster.secrets.get());
    if let Some(secrets) = secrets.filter(|secrets| !secrets.is_empty()) {
        run.scrubber.add(secrets.values().cloned());
        for process in &resources.processes {
            process.scrub_again(run).await;
        }
    }
    let version = initialised?;
    scenario.system(system.id).create_store(&system.nodes.raw).await?;
    health::await_health(run, resources, system).await?;
    self_tests::test_membership(run, system).await?;
    self_tests::test_patterns(run, resources, system.id).await?;
    Ok(version)
}

/// The system's entry in the manifest.
fn deployment(run: &Run, system: &RunningSystem, version: Option<Version>) -> Deployment {
    let scenario = &run.plan.scenario;
    let section = scenario.section(system.id);
    let declared_timeout = section.attach.as_ref().and_then(|attach| attach.election_timeout);
    let election_timeout = declared_timeout
        .unwrap_or_else(|| scenario.system(system.id).election_timeout(&section.config));
    let node_facts = |node: &ServerNode| NodeFacts {
        name: node.placement().name.clone(),
        address: node.placement().peer,
        log: run.plan.bundled_path(system.id, node.id, &process_log(None)),
    };
    Deployment {
        name: section.name.clone(),
        version: version.map(|version| version.to_string()),
        store: system.store.name.to_owned(),
        reads: system.mode.name.to_owned(),
        attached: section.attach.is_some(),
        definition: Some(scenario.definitions[system.id].bundled()),
        workload: scenario.file.workload.kind,
        isolation: scenario.file.workload.isolation,
        is_base: scenario.is_base(system.id),
        raft_port: scenario.leadership_port(system.id),
        stability: scenario.stability().limits(election_timeout),
        nodes: system.nodes.iter().map(node_facts).collect(),
    }
}

fn server_info(
    run: &Run,
    system: SystemId,
    node: &ServerNode,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> ServerInfo {
    let name = &run.plan.scenario.section(system).name;
    let upgrade = installed.of(Purpose::Upgrade(system)).next().map(|upload| {
        let build = &upload.builds[node.id];
        let title = match upload.version {
            Some(version) => version.to_string(),
            None => format!("the build {}", &build.sha256[..8]),
        };
        (node.workspace.remote.path_of(build), title)
    });
    ServerInfo {
        api: endpoints::api_address(&run.plan, system, &layouts[node.id]).to_string(),
        join: format!("touch \"$run/{name}/{JOINS}\""),
        upgrade,
    }
}
