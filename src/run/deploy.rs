//! From claimed hosts to healthy clusters whose clients have passed their self-test.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::preflight::Addresses;
use super::watch::Server;
use super::{BadInput, Run, Site, on_all};
use crate::bundle::{Binary, Deployment, MANIFEST, NodeFacts};
use crate::overlay::{Member, nebula};
use crate::remote::{Program, Workspace, quote};
use crate::scenario::secrets::redacted;
use crate::systems::{Api, Cluster, Placement, ReadMode, Store, Unsupported, Version};
use crate::workload::{Client, self_test};

const OVERLAY_PATIENCE: Duration = Duration::from_secs(30);
/// Plus ten election timeouts.
const HEALTH_PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

pub(super) struct Deployed {
    pub members: Vec<Member>,
    pub systems: Vec<DeployedSystem>,
}

pub(super) struct DeployedSystem {
    pub store: &'static Store,
    pub mode: &'static ReadMode,
    apis: Vec<Api>,
    pub clients: Vec<Arc<dyn Client>>,
}

pub(super) async fn deploy(
    run: &Arc<Run>,
    site: &mut Site,
    addresses: &[Addresses],
) -> Result<Deployed> {
    run.phase("uploading");
    let (mut programs, versions) = run.unless_cancelled(upload(run, site)).await?;
    let overlay = programs.pop().context("the overlay's daemon is always uploaded")?;

    run.phase("starting the overlay");
    let network = run.plan.scenario.file.overlay.network;
    let member = |(workspace, address): (&Workspace, std::net::Ipv4Addr)| Member {
        workspace: workspace.clone(),
        address: address.into(),
    };
    let members: Vec<Member> = site.claimed.iter().zip(network.hosts()).map(member).collect();
    anyhow::ensure!(
        members.len() == site.claimed.len(),
        BadInput(format!("overlay.network {network} is too small for so many hosts"))
    );
    start_overlay(run, site, &members, addresses, &overlay).await?;

    run.phase("starting the servers");
    let mut systems = Vec::new();
    for (at, (program, version)) in programs.iter().zip(versions).enumerate() {
        systems.push(start_system(run, site, at, program, version, &members, addresses).await?);
    }
    await_health(run, site).await?;

    run.phase("testing the clients");
    for (system, deployed) in run.plan.scenario.systems.iter().zip(&systems) {
        let test = async |node: usize| {
            let (name, store) = (members[node].name(), deployed.store);
            let strongest =
                system.client(deployed.apis[node].clone(), &run.id, store, &store.reads[0]);
            let tested = self_test::run(
                &*strongest,
                &*deployed.clients[node],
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
        run.unless_cancelled(try_join_all((0..members.len()).map(test))).await?;
    }
    Ok(Deployed { members, systems })
}

/// Returns the servers' programs and then the overlay's, and the servers' versions.
async fn upload(run: &Run, site: &mut Site) -> Result<(Vec<Program>, Vec<Option<Version>>)> {
    let plan = &run.plan;
    let names =
        plan.scenario.systems.iter().map(|system| system.about().name).chain([nebula::PROCESS]);
    let paths = plan.programs.servers.iter().chain([&plan.programs.overlay]);
    let read = async |name: &'static str, path: PathBuf| {
        tokio::task::spawn_blocking(move || Program::read(name, &path)).await?
    };
    let send = async |name: &'static str, path: &PathBuf| {
        let program = read(name, path.clone()).await?;
        let said =
            on_all(site.claimed.iter().map(|workspace| install(workspace, &program))).await?;
        anyhow::Ok((program, said.first().and_then(|said| Version::find(said))))
    };
    let own = read("keelhaul", std::env::current_exe()?);
    let (own, sent) =
        tokio::try_join!(own, try_join_all(names.zip(paths).map(|(name, path)| send(name, path))))?;

    let binary = |program: &Program, version: Option<String>| Binary {
        name: program.name.clone(),
        version,
        sha256: program.sha256.clone(),
    };
    site.manifest.binaries.push(binary(&own, Some(env!("CARGO_PKG_VERSION").to_owned())));
    site.manifest.binaries.extend(
        sent.iter()
            .map(|(program, version)| binary(program, version.map(|version| version.to_string()))),
    );
    Ok(sent.into_iter().unzip())
}

/// Uploads a program and returns what it says of its version.
async fn install(workspace: &Workspace, program: &Program) -> Result<String> {
    let sent = workspace.remote.upload(program).await?;
    tracing::debug!(host = workspace.name(), program = program.name, sent, "in place");
    // Whatever is wrong with the program shows best when it is started.
    workspace
        .remote
        .run(&format!(
            "CHECKPOINT_DISABLE=1 timeout 10 {} --version 2>&1 | head -n 5",
            quote(&workspace.remote.path_of(program))
        ))
        .await
}

async fn start_overlay(
    run: &Run,
    site: &mut Site,
    members: &[Member],
    addresses: &[Addresses],
    daemon: &Program,
) -> Result<()> {
    let settings = &run.plan.scenario.file.overlay;
    let underlay: Vec<SocketAddr> =
        addresses.iter().map(|host| SocketAddr::new(host.peer, settings.port)).collect();
    let mut files = nebula::certificates(&run.plan.programs.cert_tool, settings, members)?;
    for (at, files) in files.iter_mut().enumerate() {
        let config = nebula::configuration(at, members, &underlay);
        run.bundle.write(&format!("nodes/{}/nebula.yml", members[at].name()), &config)?;
        files.push(("config.yml".to_owned(), config));
    }
    on_all(
        members
            .iter()
            .zip(&files)
            .map(|(member, files)| nebula::start(member, settings, daemon, files)),
    )
    .await?;

    let end = Instant::now() + OVERLAY_PATIENCE;
    let connect = async |from: usize, to: usize| loop {
        // The first ping waits for a handshake, so the second is the one to record.
        if let (Some(_), Some(time)) =
            (members[from].ping(&members[to]).await?, members[from].ping(&members[to]).await?)
        {
            return anyhow::Ok((from, to, time));
        }
        for member in [&members[from], &members[to]] {
            let process = member.workspace.look(nebula::PROCESS, 0).await?;
            if let Some(status) = process.exit {
                bail!(
                    "nebula exited on {} with status {status}. Its log ends:\n{}",
                    member.name(),
                    log_tail(&process.log)
                );
            }
        }
        if Instant::now() > end {
            let (a, b, port) = (members[from].name(), members[to].name(), settings.port);
            bail!(
                "{a} cannot reach {b} over the overlay. Check that UDP port {port} is open between their `peer` addresses, that their clocks are right, and their nebula.log"
            );
        }
        tokio::time::sleep(POLL).await;
    };
    // One end of each pair starts, since Nebula is slow to settle handshakes that cross.
    let from_one = async |from: usize| {
        let mut times = Vec::new();
        for step in (1..=members.len() / 2).filter(|step| 2 * step < members.len() || from < *step)
        {
            times.push(connect(from, (from + step) % members.len()).await?);
        }
        anyhow::Ok(times)
    };
    for (from, to, time) in
        run.unless_cancelled(try_join_all((0..members.len()).map(from_one))).await?.concat()
    {
        site.manifest.hosts[from].round_trips.insert(members[to].name().to_owned(), time);
        site.manifest.hosts[to].round_trips.insert(members[from].name().to_owned(), time);
    }
    Ok(())
}

/// A daemon that died by itself was a fault that nobody recorded.
pub(super) async fn collect_overlay_log(run: &Run, workspace: &Workspace) {
    let Ok(process) = workspace.look(nebula::PROCESS, 0).await else { return };
    let file = format!("nodes/{}/nebula.log", workspace.name());
    if !process.log.is_empty() {
        run.recorder
            .attempt(|| run.bundle.write(&file, &process.log).map_err(std::io::Error::other));
    }
    if let Some(status) = process.exit.filter(|_| run.live.has_started()) {
        run.error(&anyhow::anyhow!("nebula exited on {} with status {status}, so the overlay was down with no fault. See {file}", workspace.name()));
    }
}

async fn start_system(
    run: &Arc<Run>,
    site: &mut Site,
    at: usize,
    program: &Program,
    version: Option<Version>,
    members: &[Member],
    addresses: &[Addresses],
) -> Result<DeployedSystem> {
    let (file, system) = (&run.plan.scenario.file, run.plan.scenario.systems[at]);
    let (section, about) = (&file.system[at], system.about());
    let (store, mode) = choose_store(run, at, program, version)?;
    let place = |(member, host): (&Member, &Addresses)| Placement {
        name: member.name().to_owned(),
        api: host.api,
        peer: member.address,
        folder: member.workspace.folder(about.name),
    };
    let nodes: Vec<Placement> = members.iter().zip(addresses).map(place).collect();
    // The first system's files sit at the top of each node's folder.
    let folder = |node: &Placement| {
        if at == 0 {
            format!("nodes/{}", node.name)
        } else {
            format!("nodes/{}/{}", node.name, about.name)
        }
    };

    let (mut facts, mut apis, first) = (Vec::new(), Vec::new(), site.servers.len());
    for (index, node) in nodes.iter().enumerate() {
        let shown = system.launch(
            &Cluster { id: &run.id, nodes: &nodes, config: &redacted(&section.config) },
            index,
        );
        let config =
            shown.config_file.unwrap_or_else(|| serde_json::json!({"arguments": shown.arguments}));
        run.bundle.write_json(&format!("{}/config.json", folder(node)), &config)?;
        let log = format!("{}/server.log", folder(node));
        apis.push(Api::new(SocketAddr::new(node.api, about.api_port), file.workload.timeout)?);
        site.servers.push(Arc::new(Server::new(
            run,
            at,
            index,
            members[index].workspace.clone(),
            &log,
        )?));
        facts.push(NodeFacts { name: node.name.clone(), address: node.peer, log });
    }
    site.manifest.systems.push(Deployment {
        name: about.name.to_owned(),
        version: version.map(|version| version.to_string()),
        store: store.name.to_owned(),
        reads: mode.name.to_owned(),
        raft_port: about.raft_port(),
        stability: file.stability.limits(system.election_timeout(&section.config)),
        nodes: facts,
    });
    run.bundle.write_json(MANIFEST, &site.manifest)?;

    let launch = async |index: usize| {
        let (launch, workspace) = (
            system.launch(&Cluster { id: &run.id, nodes: &nodes, config: &section.config }, index),
            &members[index].workspace,
        );
        let command = [vec![workspace.remote.path_of(program)], launch.arguments].concat();
        let files = Vec::from_iter(
            launch.config_file.map(|config| ("config.json".to_owned(), format!("{config:#}\n"))),
        );
        workspace.launch(about.name, &command, &files).await
    };
    on_all((0..nodes.len()).map(launch)).await?;
    for (server, api) in site.servers[first..].iter().zip(&apis) {
        site.watchers.spawn(server.clone().probe(
            run.clone(),
            api.clone(),
            site.stop_watching.clone(),
        ));
        site.watchers.spawn(server.clone().follow(run.clone(), site.stop_watching.clone()));
    }
    let clients = apis.iter().map(|api| system.client(api.clone(), &run.id, store, mode)).collect();
    Ok(DeployedSystem { store, mode, apis, clients })
}

/// Only now is the version known: the controller may be unable to run the hosts' binaries.
fn choose_store(
    run: &Run,
    at: usize,
    program: &Program,
    version: Option<Version>,
) -> Result<(&'static Store, &'static ReadMode), BadInput> {
    let (file, about) = (&run.plan.scenario.file, run.plan.scenario.systems[at].about());
    let (section, path) = (&file.system[at], program.path.display());
    if let Some((wanted, found)) =
        section.version().zip(version).filter(|(wanted, found)| wanted != found)
    {
        return Err(BadInput(format!(
            "the scenario asks for {} {wanted}, and {path} is {found}. Correct `version` or `binary`",
            about.title
        )));
    }
    about.choose(section.store.as_deref(), version, &file.workload.reads).map_err(|unsupported| {
        match unsupported {
            Unsupported::Version(why) => BadInput(format!("{path} is too old: {why}")),
            Unsupported::Reads(choices) => BadInput(format!(
                "{path} has no read mode `{}`. Set workload.reads to one of: {}",
                file.workload.reads,
                choices.join(", ")
            )),
        }
    })
}

async fn await_health(run: &Run, site: &Site) -> Result<()> {
    let scenario = &run.plan.scenario;
    let timeouts = scenario
        .systems
        .iter()
        .zip(&scenario.file.system)
        .map(|(system, section)| system.election_timeout(&section.config));
    let patience =
        HEALTH_PATIENCE.saturating_add(timeouts.max().unwrap_or_default().saturating_mul(10));
    let started = Instant::now();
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
        if let Some(server) = site.servers.iter().find(|server| {
            (server.system, server.node) == (system, node) && started.elapsed() > patience
        }) {
            let (label, state, tail) =
                (server.label(run), run.live.describe(system, node), log_tail(&server.log(run)));
            bail!(
                "{label} was not healthy after {} s: {state}. Its log ends:\n{tail}",
                patience.as_secs()
            );
        }
        run.pause(POLL).await?;
    }
    Ok(())
}

/// The last lines of a log, and its first too: a bad flag is named there, before pages of usage.
fn log_tail(log: &[u8]) -> String {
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
