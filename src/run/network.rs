//! Bringing the overlay up, or taking over the hosts' own.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};

use super::context::Run;
use super::errors::on_all;
use super::links::prove_links;
use super::preflight::Layout;
use super::programs::Installed;
use super::resources::Resources;
use crate::host::Workspace;
use crate::ids::{NodeId, PerNode, SystemId};
use crate::overlay::{Kind, Member, Switch, existing, nebula, wireguard};
use crate::scenario::Scenario;
use crate::scenario::programs::Purpose;

pub(super) async fn start(
    run: &Run,
    resources: &mut Resources,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> Result<PerNode<Member>> {
    let scenario = &run.plan.scenario;
    let settings = &scenario.file.overlay;
    let hosts = resources.claimed.iter().zip(layouts);
    let mut members: PerNode<Member> =
        hosts.map(|(workspace, layout)| member(scenario, workspace, layout)).collect();
    let underlay: PerNode<SocketAddr> =
        layouts.iter().map(|layout| SocketAddr::new(layout.peer, settings.port)).collect();
    if settings.is_ours() {
        run.phase("starting the overlay");
        on_all(resources.claimed.iter().map(|workspace| settings.add_fallback_route(workspace)))
            .await?;
    }
    match settings.kind {
        Kind::Nebula => start_nebula(run, &members, &underlay, layouts, installed).await?,
        Kind::Wireguard => start_wireguard(run, &members, &underlay).await?,
        Kind::Existing | Kind::None => {}
    }
    delay_between_sites(scenario, &mut members).await?;
    prove_links(run, &mut resources.manifest, &members).await?;
    Ok(members)
}

fn member(scenario: &Scenario, workspace: &Workspace, layout: &Layout) -> Member {
    let settings = &scenario.file.overlay;
    let switch = match (settings.kind, &layout.device) {
        (Kind::Nebula, _) => nebula::switch(),
        (Kind::Wireguard, _) => wireguard::switch(layout.overlay, settings),
        (Kind::Existing | Kind::None, Some((device, ranges))) => {
            existing::switch(settings, device, layout.overlay, ranges)
        }
        (Kind::Existing | Kind::None, None) => Switch::default(),
    };
    Member {
        workspace: workspace.clone(),
        address: layout.overlay,
        switch,
        carries_ssh: layout.carries_ssh,
        probe_port: (!settings.is_ours()).then(|| scenario.raft_port(SystemId::FIRST)),
        is_relayed: false,
    }
}

async fn start_nebula(
    run: &Run,
    members: &PerNode<Member>,
    underlay: &PerNode<SocketAddr>,
    layouts: &PerNode<Layout>,
    installed: &Installed,
) -> Result<()> {
    let tool =
        run.plan.programs.cert_tool.as_deref().context("nebula-cert is always looked for")?;
    let daemon = installed.of(Purpose::Overlay).next().context("nebula is always uploaded")?;
    let addresses: Vec<_> = members.iter().map(|member| member.address).collect();
    let mut files = nebula::certificates(tool, &run.plan.scenario.file.overlay, &addresses)?;
    for (node, member) in members.iter_enumerated() {
        let config = nebula::configuration(node, members, underlay, layouts[node].listen);
        run.bundle.write(&format!("nodes/{}/nebula.yml", member.name()), &config)?;
        files[node].push(("config.yml".to_owned(), config));
    }
    let start = |node: NodeId| nebula::start(&members[node], &daemon.builds[node], &files[node]);
    on_all(members.keys().map(start)).await.map(drop)
}

async fn start_wireguard(
    run: &Run,
    members: &PerNode<Member>,
    underlay: &PerNode<SocketAddr>,
) -> Result<()> {
    let making_keys = members.iter().map(|member| wireguard::make_key(&member.workspace));
    let keys: PerNode<String> = on_all(making_keys).await?.into();
    let start = async |node: NodeId| {
        let config = wireguard::configuration(node, members, underlay, &keys);
        run.bundle.write(&format!("nodes/{}/wireguard.conf", members[node].name()), &config)?;
        wireguard::start(&members[node], &config).await
    };
    on_all(members.keys().map(start)).await.map(drop)
}

async fn delay_between_sites(scenario: &Scenario, members: &mut PerNode<Member>) -> Result<()> {
    let script_for = |member| scenario.file.overlay.site_delay_script(member, &members.raw);
    let Some(scripts) = members.iter().map(script_for).collect::<Option<Vec<String>>>() else {
        return Ok(());
    };
    let pairs = members.iter().zip(&scripts);
    on_all(pairs.map(|(member, script)| member.workspace.run(script))).await?;
    for (member, script) in members.iter_mut().zip(&scripts) {
        // An outage takes the device away and its delay with it, so the heal adds the delay again.
        member.switch.up += script;
    }
    Ok(())
}

/// Puts Nebula's log into the bundle. If the daemon died by itself, the run had a fault that
/// nobody recorded, which is an error.
pub(super) async fn collect_nebula_log(run: &Run, workspace: &Workspace) {
    let Ok(process) = workspace.poll_process(nebula::PROCESS, 0).await else { return };
    let name = workspace.name();
    let file = format!("nodes/{name}/nebula.log");
    if !process.log.is_empty() {
        let write = || run.bundle.write(&file, &process.log).map_err(std::io::Error::other);
        run.recorder.attempt(write);
    }
    if let Some(status) = process.exit.filter(|_| run.live.has_started()) {
        run.error(&anyhow!(
            "nebula exited on {name} with status {status}, so the overlay was down with no fault. \
             See {file}"
        ));
    }
}
