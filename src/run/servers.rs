//! From hosts on an overlay to healthy clusters whose clients have passed their self-test.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;

use super::preflight::Layout;
use super::programs::Installed;
use super::transfers::check_transfers;
use super::watch::Server;
use super::{BadInput, Plan, Run, Site, attach, health, on_all};
use crate::bundle::{Deployment, MANIFEST, NodeFacts};
use crate::host::{Workspace, quote};
use crate::ids::SystemId;
use crate::nemesis::{self, need::Need};
use crate::scenario::definition;
use crate::scenario::programs::Purpose;
use crate::scenario::secrets::redacted;
use crate::systems::{
    Api, ClientCommand, JOINS, PROGRAM, Placement, ReadMode, ServerCluster, ServerNode, StoreSpec,
    Unsupported,
};
use crate::version::Version;
use crate::workload::Client;

/// One system that is running. Each list has an entry for each host.
#[derive(Clone)]
pub(super) struct Service {
    pub store: &'static StoreSpec,
    pub mode: &'static ReadMode,
    pub nodes: Vec<ServerNode>,
    pub servers: Vec<nemesis::ServerInfo>,
    /// Where in the bundle a client's program has its standard error.
    pub client_logs: Vec<String>,
}

impl Service {
    /// Only once the system has been initialised, since they take its secrets.
    pub fn clients(&self, run: &Run, at: usize, mode: &ReadMode) -> Vec<Arc<dyn Client>> {
        let system = run.plan.scenario.systems[at];
        self.nodes.iter().map(|node| system.client(node, &run.prefix(), self.store, mode)).collect()
    }
}

/// Fills `site.services`, in the order of the scenario's systems.
pub(super) async fn start(
    run: &Arc<Run>,
    site: &mut Site,
    layouts: &[Layout],
    installed: &Installed,
) -> Result<()> {
    let (scenario, mut services) = (&run.plan.scenario, BTreeMap::new());
    run.phase(if scenario.attaches() { "attaching" } else { "starting the servers" });
    // A system starts once all those that it runs on are healthy.
    let mut waves: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for at in 0..scenario.systems.len() {
        waves.entry(scenario.stack_of(at).count()).or_default().push(at);
    }
    for wave in waves.into_values() {
        for &at in &wave {
            services.insert(at, start_system(run, site, at, layouts, installed).await?);
        }
        for at in wave {
            let came_up = async {
                let version = match scenario.file.system[at].attach {
                    Some(_) => Ok(None),
                    None => scenario.systems[at].initialise(&services[&at].nodes).await,
                };
                let secrets = services[&at].nodes[0].cluster.secrets.get();
                run.scrubber.add(secrets.into_iter().flat_map(|secrets| secrets.values().cloned()));
                for server in site
                    .servers
                    .iter()
                    .filter(|_| secrets.is_some_and(|secrets| !secrets.is_empty()))
                {
                    server.scrub_again(run).await;
                }
                let version = version?;
                health::await_health(run, site, at).await?;
                health::test_membership(run, at, &services[&at]).await?;
                health::test_patterns(run, site, at).await.map(|()| version)
            };
            let version = tokio::select! { version = came_up => version, exit = health::first_exit(run, site) => exit }?;
            for deployment in site
                .manifest
                .systems
                .iter_mut()
                .filter(|known| known.name == scenario.file.system[at].name)
            {
                deployment.version = version.clone().or(deployment.version.take());
            }
        }
    }
    run.bundle.write_json(MANIFEST, &site.manifest)?;
    run.phase("testing the clients");
    (site.services, site.has_written) = (services.into_values().collect(), true);
    for (at, service) in site.services.iter().enumerate().filter(|(at, _)| !scenario.is_base(*at)) {
        run.unless_cancelled(health::test_clients(run, at, service)).await?;
    }
    Ok(())
}

/// The API of the system at place `at`, on one host.
pub(super) fn api(plan: &Plan, at: usize, workspace: &Workspace, layout: &Layout) -> Result<Api> {
    let address = address(plan, at, layout);
    let tunnel = (layout.apis[at].tunnel == Some(true))
        .then(|| workspace.remote.route_to(address))
        .transpose()?;
    Api::new(address, tunnel.as_deref(), &plan.credentials[at], plan.scenario.file.workload.timeout)
}

fn address(plan: &Plan, at: usize, layout: &Layout) -> SocketAddr {
    SocketAddr::new(layout.apis[at].address, plan.scenario.ports(at).0)
}

/// A node's file in the bundle. The first system's sit at the top of each node's folder.
fn bundled(run: &Run, at: usize, node: usize, file: &str) -> String {
    let (node, system) =
        (&run.plan.hosts.hosts[node].name, &run.plan.scenario.file.system[at].name);
    if at == 0 { format!("nodes/{node}/{file}") } else { format!("nodes/{node}/{system}/{file}") }
}

fn nodes(
    run: &Arc<Run>,
    at: usize,
    workspaces: &[Workspace],
    layouts: &[Layout],
    installed: &Installed,
) -> Result<Vec<ServerNode>> {
    let (plan, section) = (&run.plan, &run.plan.scenario.file.system[at]);
    let placement = |(node, (workspace, layout)): (usize, (&Workspace, &Layout))| Placement {
        name: workspace.name().to_owned(),
        api: layout.apis[at].address,
        peer: layout.overlay,
        folder: workspace.folder(&section.name),
        uploads: installed
            .of(Purpose::System(at.into()))
            .map(|upload| workspace.remote.path_of(&upload.builds[node]))
            .collect(),
        base: plan.scenario.base_of(at).map(|base| address(plan, base, layout)),
    };
    let home = plan.scenario.definitions[SystemId::from(at)].client_folder();
    let cluster = Arc::new(ServerCluster {
        id: run.id.clone(),
        nodes: workspaces.iter().zip(layouts).enumerate().map(placement).collect(),
        config: section.config.clone(),
        secrets: Default::default(),
        client: ClientCommand {
            words: plan.programs.clients[SystemId::from(at)].clone(),
            folder: home.unwrap_or_else(|| run.bundle.path(definition::FOLDER)),
        },
    });
    let node = |place: usize| {
        let (logging, file) =
            (run.clone(), run.bundle.path(&bundled(run, at, place, "client.log")));
        let log = Arc::new(move |line: &str| {
            let line = logging.scrubber.scrub(line) + "\n";
            logging.recorder.attempt(|| {
                std::fs::File::options()
                    .create(true)
                    .append(true)
                    .open(&file)?
                    .write_all(line.as_bytes())
            });
        });
        let api = api(plan, at, &workspaces[place], &layouts[place])?;
        Ok(ServerNode {
            cluster: cluster.clone(),
            id: place.into(),
            api,
            workspace: workspaces[place].clone(),
            log,
        })
    };
    (0..workspaces.len()).map(node).collect()
}

async fn start_system(
    run: &Arc<Run>,
    site: &mut Site,
    at: usize,
    layouts: &[Layout],
    installed: &Installed,
) -> Result<Service> {
    let (scenario, system) = (&run.plan.scenario, run.plan.scenario.systems[at]);
    let (section, name) = (&scenario.file.system[at], system.spec().name);
    let nodes = nodes(run, at, &site.claimed, layouts, installed)?;
    let version = match section.attach {
        Some(_) => run.unless_cancelled(attach::census(system, &nodes)).await?,
        None => installed.of(Purpose::System(at.into())).next().and_then(|upload| upload.version),
    };
    let (store, mode) = choose_store(run, at, version)?;
    let upgraded =
        installed.of(Purpose::Upgrade(at.into())).next().and_then(|upload| upload.version);
    check_transfers(&run.plan.steps, at.into(), system.spec(), version, upgraded)?;
    let (mut facts, first) = (Vec::new(), site.servers.len());
    for (node, layout) in nodes.iter().zip(layouts) {
        let log = bundled(run, at, node.id.index(), "server.log");
        site.servers.push(Arc::new(Server::new(
            run,
            at,
            node.id.index(),
            node.workspace.clone(),
            &log,
            layout.carries_ssh,
        )?));
        facts.push(NodeFacts {
            name: node.workspace.name().to_owned(),
            address: layout.overlay,
            log,
        });
    }
    let election_timeout = section.attach.as_ref().and_then(|attach| attach.election_timeout);
    site.manifest.systems.push(Deployment {
        name: name.to_owned(),
        version: version.map(|version| version.to_string()),
        store: store.name.to_owned(),
        reads: mode.name.to_owned(),
        attached: section.attach.is_some(),
        definition: Some(scenario.definitions[SystemId::from(at)].bundled()),
        workload: scenario.file.workload.kind,
        is_base: scenario.is_base(at),
        raft_port: scenario.leadership_port(at),
        stability: scenario
            .stability()
            .limits(election_timeout.unwrap_or_else(|| system.election_timeout(&section.config))),
        nodes: facts,
    });
    site.manifest.systems.sort_by_key(|known| {
        scenario.file.system.iter().position(|section| section.name == known.name)
    });
    run.bundle.write_json(MANIFEST, &site.manifest)?;
    on_all(nodes.iter().map(async |node| match &section.attach {
        Some(attach) => attach::follow_log(&node.workspace, name, attach).await,
        None => launch(run, at, node).await,
    }))
    .await?;
    for (server, node) in site.servers[first..].iter().zip(&nodes) {
        site.watchers.spawn(server.clone().probe(
            run.clone(),
            node.clone(),
            site.stop_watching.clone(),
        ));
        site.watchers.spawn(server.clone().follow(run.clone(), site.stop_watching.clone()));
    }
    let server = |node: &ServerNode| nemesis::ServerInfo {
        api: address(&run.plan, at, &layouts[node.id.index()]).to_string(),
        join: format!("touch \"$run/{name}/{JOINS}\""),
        upgrade: installed.of(Purpose::Upgrade(at.into())).next().map(|upload| {
            let build = &upload.builds[node.id.index()];
            let title = upload.version.map_or_else(
                || format!("the build {}", &build.sha256[..8]),
                |version| version.to_string(),
            );
            (node.workspace.remote.path_of(build), title)
        }),
    };
    Ok(Service {
        store,
        mode,
        servers: nodes.iter().map(server).collect(),
        client_logs: nodes
            .iter()
            .map(|node| bundled(run, at, node.id.index(), "client.log"))
            .collect(),
        nodes,
    })
}

async fn launch(run: &Run, at: usize, node: &ServerNode) -> Result<()> {
    let (system, workspace, own) =
        (run.plan.scenario.systems[at], &node.workspace, node.placement());
    let (name, blanked) = (
        system.spec().name,
        ServerCluster { config: redacted(&node.cluster.config), ..(*node.cluster).clone() },
    );
    let shown = system.launch(&blanked, node.id)?;
    for (file, content) in shown.files.into_iter().chain([("start.sh".to_owned(), shown.script)]) {
        run.bundle
            .write(&bundled(run, at, node.id.index(), &file), run.scrubber.scrub(&content))?;
    }
    let mut setups = Vec::new();
    for (of, need) in run.plan.needs() {
        if let Need::Setup(setup) = need
            && of == at.into()
            && !setups.contains(&setup)
        {
            setups.push(setup);
        }
    }
    for setup in setups {
        let apply = format!("{} {name}", setup.apply);
        let undo = format!("{} {name}", setup.undo);
        workspace.change(&workspace.next_change(setup.label), &apply, &undo, None).await?;
    }
    let mut launch = system.launch(&node.cluster, node.id)?;
    launch
        .files
        .extend(own.uploads.first().map(|program| (PROGRAM.to_owned(), format!("{program}\n"))));
    // A server that starts while its overlay is down could not bind.
    let address = quote(&format!(" {}/", own.peer));
    let preamble = format!(
        "export TZ=UTC\nmkdir -p -m 700 data\nuntil ip -o address | grep -qF {address}; do sleep 0.1; done\n"
    );
    workspace.launch(name, &(preamble + &launch.script), &launch.files).await
}

/// Only now is the version known: the controller may be unable to run the hosts' binaries.
fn choose_store(
    run: &Run,
    at: usize,
    version: Option<Version>,
) -> Result<(&'static StoreSpec, &'static ReadMode), BadInput> {
    let (file, about) = (&run.plan.scenario.file, run.plan.scenario.systems[at].spec());
    let (section, title) = (&file.system[at], about.title);
    if let Some((wanted, found)) =
        section.version().zip(version).filter(|(wanted, found)| wanted != found)
    {
        return Err(BadInput(format!(
            "the scenario asks for {title} {wanted}, and its binary is {found}. Correct `version` or `binary`"
        )));
    }
    let workload = Some(&file.workload).filter(|_| !run.plan.scenario.is_base(at));
    let reads = workload.map_or("strongest", |workload| &workload.reads);
    match about.choose(section.store.as_deref(), version, reads) {
        Ok((store, mode)) => {
            match workload.and_then(|workload| about.refusal(store, mode, workload.kind)) {
                Some((_, why)) => Err(BadInput(why)),
                None => Ok((store, mode)),
            }
        }
        Err(Unsupported::Version(why)) => Err(BadInput(format!("this {title} is too old: {why}"))),
        Err(Unsupported::Reads(choices)) => Err(BadInput(format!(
            "this {title} has no read mode `{reads}`. Set workload.reads to one of: {}",
            choices.join(", ")
        ))),
    }
}
