//! From hosts on an overlay to healthy clusters whose clients have passed their self-test.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::preflight::Layout;
use super::programs::Installed;
use super::watch::Server;
use super::{BadInput, Plan, Run, Site, attach, on_all};
use crate::bundle::{Deployment, MANIFEST, NodeFacts};
use crate::remote::Workspace;
use crate::scenario::secrets::redacted;
use crate::systems::{Api, Cluster, Placement, ReadMode, Store, Unsupported, Version};
use crate::workload::{Client, self_test};

/// For a new cluster, plus ten election timeouts. One that is attached to must be healthy already.
const HEALTH_PATIENCE: Duration = Duration::from_secs(60);
const ATTACHED_PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(super) struct Service {
    pub store: &'static Store,
    pub mode: &'static ReadMode,
    pub apis: Vec<Api>,
    pub clients: Vec<Arc<dyn Client>>,
}

/// Fills `site.services`, in the order of the scenario's systems.
pub(super) async fn start(
    run: &Arc<Run>,
    site: &mut Site,
    layouts: &[Layout],
    installed: &Installed,
) -> Result<()> {
    run.phase(if run.plan.scenario.attaches() { "attaching" } else { "starting the servers" });
    for at in 0..run.plan.scenario.systems.len() {
        let service = start_system(run, site, at, layouts, installed).await?;
        site.services.push(service);
    }
    await_health(run, site).await?;

    run.phase("testing the clients");
    site.has_written = true;
    for (system, service) in run.plan.scenario.systems.iter().zip(&site.services) {
        let test = async |node: usize| {
            let (name, store) = (site.claimed[node].name(), service.store);
            let strongest =
                system.client(service.apis[node].clone(), &run.prefix(), store, &store.reads[0]);
            let tested = self_test::run(
                &*strongest,
                &*service.clients[node],
                store.has_cas,
                &format!("self-test{node}"),
            )
            .await;
            tested.with_context(|| {
                format!(
                    "the client's self-test failed on {name}, so no verdict on {} could be trusted",
                    system.about().title
                )
            })
        };
        run.unless_cancelled(try_join_all((0..site.claimed.len()).map(test))).await?;
    }
    Ok(())
}

/// The API of the system at place `at`, on one host.
pub(super) fn api(plan: &Plan, at: usize, workspace: &Workspace, layout: &Layout) -> Result<Api> {
    let address = SocketAddr::new(layout.apis[at].address, plan.scenario.ports(at).0);
    let tunnel = (layout.apis[at].tunnel == Some(true))
        .then(|| workspace.remote.tunnel(address))
        .transpose()?;
    Ok(Api::new(
        address,
        tunnel.as_deref(),
        &plan.credentials[at],
        plan.scenario.file.workload.timeout,
    )?)
}

async fn start_system(
    run: &Arc<Run>,
    site: &mut Site,
    at: usize,
    layouts: &[Layout],
    installed: &Installed,
) -> Result<Service> {
    let (file, system) = (&run.plan.scenario.file, run.plan.scenario.systems[at]);
    let (section, about, workspaces) = (&file.system[at], system.about(), site.claimed.clone());
    let apis = workspaces
        .iter()
        .zip(layouts)
        .map(|(workspace, layout)| api(&run.plan, at, workspace, layout))
        .collect::<Result<Vec<Api>>>()?;
    let version = match section.attach {
        Some(_) => {
            run.unless_cancelled(attach::census(system, &apis, &workspaces, layouts)).await?
        }
        None => installed.version(about.name),
    };
    let (store, mode) = choose_store(run, at, version)?;

    // The first system's files sit at the top of each node's folder.
    let folder = |node: &str| {
        if at == 0 { format!("nodes/{node}") } else { format!("nodes/{node}/{}", about.name) }
    };
    let facts = |(workspace, layout): (&Workspace, &Layout)| NodeFacts {
        name: workspace.name().to_owned(),
        address: layout.overlay,
        log: format!("{}/server.log", folder(workspace.name())),
    };
    let (nodes, first): (Vec<NodeFacts>, _) =
        (workspaces.iter().zip(layouts).map(facts).collect(), site.servers.len());
    for (node, facts) in nodes.iter().enumerate() {
        site.servers.push(Arc::new(Server::new(
            run,
            at,
            node,
            workspaces[node].clone(),
            &facts.log,
            layouts[node].carries_ssh,
        )?));
    }
    let election_timeout = section.attach.as_ref().and_then(|attach| attach.election_timeout);
    site.manifest.systems.push(Deployment {
        name: about.name.to_owned(),
        version: version.map(|version| version.to_string()),
        store: store.name.to_owned(),
        reads: mode.name.to_owned(),
        attached: section.attach.is_some(),
        raft_port: run.plan.scenario.raft_port(at),
        stability: file
            .stability
            .limits(election_timeout.unwrap_or_else(|| system.election_timeout(&section.config))),
        nodes,
    });
    run.bundle.write_json(MANIFEST, &site.manifest)?;

    match &section.attach {
        Some(attach) => drop(
            on_all(
                workspaces
                    .iter()
                    .map(|workspace| attach::follow_log(workspace, about.name, attach)),
            )
            .await?,
        ),
        None => launch(run, at, &workspaces, layouts, installed, &folder).await?,
    }
    for (server, api) in site.servers[first..].iter().zip(&apis) {
        site.watchers.spawn(server.clone().probe(
            run.clone(),
            api.clone(),
            site.stop_watching.clone(),
        ));
        site.watchers.spawn(server.clone().follow(run.clone(), site.stop_watching.clone()));
    }
    let clients =
        apis.iter().map(|api| system.client(api.clone(), &run.prefix(), store, mode)).collect();
    Ok(Service { store, mode, apis, clients })
}

async fn launch(
    run: &Run,
    at: usize,
    workspaces: &[Workspace],
    layouts: &[Layout],
    installed: &Installed,
    folder: &(dyn Fn(&str) -> String + Sync),
) -> Result<()> {
    let (system, config) =
        (run.plan.scenario.systems[at], &run.plan.scenario.file.system[at].config);
    let (name, programs) = (system.about().name, installed.programs(system.about().name)?);
    let place = |(workspace, layout): (&Workspace, &Layout)| Placement {
        name: workspace.name().to_owned(),
        api: layout.apis[at].address,
        peer: layout.overlay,
        folder: workspace.folder(name),
    };
    let nodes: Vec<Placement> = workspaces.iter().zip(layouts).map(place).collect();
    let launch = async |node: usize| {
        let [launch, shown] = [config, &redacted(config)]
            .map(|config| system.launch(&Cluster { id: &run.id, nodes: &nodes, config }, node));
        let shown =
            shown.config_file.unwrap_or_else(|| serde_json::json!({"arguments": shown.arguments}));
        run.bundle.write_json(&format!("{}/config.json", folder(&nodes[node].name)), &shown)?;
        let command =
            [vec![workspaces[node].remote.path_of(&programs[node])], launch.arguments].concat();
        let files = Vec::from_iter(
            launch.config_file.map(|config| ("config.json".to_owned(), format!("{config:#}\n"))),
        );
        workspaces[node].launch(name, &command, &launch.environment, &files).await
    };
    on_all((0..nodes.len()).map(launch)).await.map(drop)
}

/// Only now is the version known: the controller may be unable to run the hosts' binaries.
fn choose_store(
    run: &Run,
    at: usize,
    version: Option<Version>,
) -> Result<(&'static Store, &'static ReadMode), BadInput> {
    let (file, about) = (&run.plan.scenario.file, run.plan.scenario.systems[at].about());
    let (section, title) = (&file.system[at], about.title);
    if let Some((wanted, found)) =
        section.version().zip(version).filter(|(wanted, found)| wanted != found)
    {
        return Err(BadInput(format!(
            "the scenario asks for {title} {wanted}, and its binary is {found}. Correct `version` or `binary`"
        )));
    }
    about.choose(section.store.as_deref(), version, &file.workload.reads).map_err(|unsupported| {
        match unsupported {
            Unsupported::Version(why) => BadInput(format!("this {title} is too old: {why}")),
            Unsupported::Reads(choices) => BadInput(format!(
                "this {title} has no read mode `{}`. Set workload.reads to one of: {}",
                file.workload.reads,
                choices.join(", ")
            )),
        }
    })
}

async fn await_health(run: &Run, site: &Site) -> Result<()> {
    let (scenario, started) = (&run.plan.scenario, Instant::now());
    while let Some((system, node)) = run.live.unhealthy() {
        for server in &site.servers {
            if let Some(status) = run.live.exit(server.system, server.node) {
                bail!(
                    "{} exited at start with status {status}. Its log ends:\n{}",
                    server.label(run),
                    log_tail(&server.log(run))
                );
            }
        }
        let (section, timeout) = (
            &scenario.file.system[system],
            scenario.systems[system].election_timeout(&scenario.file.system[system].config),
        );
        let patience = if section.attach.is_some() {
            ATTACHED_PATIENCE
        } else {
            HEALTH_PATIENCE.saturating_add(timeout.saturating_mul(10))
        };
        if let Some(server) = site.servers.iter().find(|server| {
            (server.system, server.node) == (system, node) && started.elapsed() > patience
        }) {
            let (label, state, tail) =
                (server.label(run), run.live.describe(system, node), log_tail(&server.log(run)));
            bail!(
                "{label} was not healthy after {} s, so no fault was injected: {state}. Its log ends:\n{tail}",
                patience.as_secs()
            );
        }
        run.pause(POLL).await?;
    }
    Ok(())
}

/// The last lines of a log, and its first too: a bad flag is named there, before pages of usage.
pub(super) fn log_tail(log: &[u8]) -> String {
    const FIRST: usize = 2;
    const LAST: usize = 8;
    let text = String::from_utf8_lossy(log);
    let show = |line: &str| format!("  | {}", line.chars().take(300).collect::<String>());
    let mut lines: Vec<String> =
        text.lines().filter(|line| !line.trim().is_empty()).map(show).collect();
    if lines.len() > FIRST + LAST {
        lines.splice(FIRST..lines.len() - LAST, ["  | …".to_owned()]);
    }
    if lines.is_empty() { "  (it is empty)".to_owned() } else { lines.join("\n") }
}
