//! Bringing the overlay up, or taking over the hosts' own, and proving every link.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::health::log_tail;
use super::preflight::Layout;
use super::programs::Installed;
use super::{Run, Site, on_all};
use crate::host::Workspace;
use crate::overlay::{Kind, Member, Switch, existing, nebula, wireguard};
use crate::scenario::programs::Purpose;

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) async fn start(
    run: &Run,
    site: &mut Site,
    layouts: &[Layout],
    installed: &Installed,
) -> Result<Vec<Member>> {
    let (scenario, settings) = (&run.plan.scenario, &run.plan.scenario.file.overlay);
    let member = |(workspace, layout): (&Workspace, &Layout)| Member {
        workspace: workspace.clone(),
        address: layout.overlay,
        switch: match (settings.kind, &layout.device) {
            (Kind::Nebula, _) => nebula::switch(),
            (Kind::Wireguard, _) => wireguard::switch(layout.overlay, settings),
            (_, Some((device, ranges))) => {
                existing::switch(settings, device, layout.overlay, ranges)
            }
            (_, None) => Switch::default(),
        },
        carries_ssh: layout.carries_ssh,
        probe_port: (!settings.is_ours()).then(|| scenario.raft_port(0)),
    };
    let mut members: Vec<Member> = site.claimed.iter().zip(layouts).map(member).collect();
    let underlay: Vec<SocketAddr> =
        layouts.iter().map(|layout| SocketAddr::new(layout.peer, settings.port)).collect();
    if settings.is_ours() {
        run.phase("starting the overlay");
        on_all(site.claimed.iter().map(|workspace| settings.guard(workspace))).await?;
    }
    match settings.kind {
        Kind::Nebula => {
            let tool = run
                .plan
                .programs
                .cert_tool
                .as_deref()
                .context("nebula-cert is always looked for")?;
            let addresses: Vec<_> = members.iter().map(|member| member.address).collect();
            let mut files = nebula::certificates(tool, settings, &addresses)?;
            for (at, files) in files.iter_mut().enumerate() {
                let config = nebula::configuration(at, &members, &underlay, layouts[at].listen);
                run.bundle.write(&format!("nodes/{}/nebula.yml", members[at].name()), &config)?;
                files.push(("config.yml".to_owned(), config));
            }
            let daemons =
                &installed.of(Purpose::Overlay).next().context("nebula is always uploaded")?.builds;
            on_all(
                (0..members.len()).map(|at| nebula::start(&members[at], &daemons[at], &files[at])),
            )
            .await?;
        }
        Kind::Wireguard => {
            let keys = on_all(site.claimed.iter().map(wireguard::make_key)).await?;
            let start = async |at: usize| {
                let config = wireguard::configuration(at, &members, &underlay, &keys);
                run.bundle
                    .write(&format!("nodes/{}/wireguard.conf", members[at].name()), &config)?;
                wireguard::start(&members[at], &config).await
            };
            on_all((0..members.len()).map(start)).await?;
        }
        Kind::Existing | Kind::None => {}
    }
    let distances: Vec<String> =
        members.iter().filter_map(|member| settings.distance(member, &members)).collect();
    on_all(members.iter().zip(&distances).map(|(member, script)| member.workspace.run(script)))
        .await?;
    for (member, script) in members.iter_mut().zip(&distances) {
        // An outage takes the device away, and its delay with it.
        member.switch.up += script;
    }
    prove_links(run, site, &members).await?;
    Ok(members)
}

async fn prove_links(run: &Run, site: &mut Site, members: &[Member]) -> Result<()> {
    let (end, count) = (Instant::now() + PATIENCE, members.len());
    let from_one = async |from: usize| {
        // One end of each pair starts, since Nebula is slow to settle handshakes that cross.
        let steps = (1..=count / 2).filter(|step| 2 * step < count || from < *step);
        let others: Vec<&Member> = steps.map(|step| &members[(from + step) % count]).collect();
        loop {
            let times = members[from].round_trips(&others).await?;
            let mut silent = Vec::new();
            for (other, _) in others
                .iter()
                .zip(&times)
                .filter(|(other, time)| time.is_none() || other.probe_port.is_some())
            {
                if other.probe_port.is_none()
                    || !members[from].reaches(other, other.probe_port).await?
                {
                    silent.push(*other);
                }
            }
            match silent.first() {
                None => {
                    return anyhow::Ok(
                        others
                            .iter()
                            .zip(times)
                            .filter_map(|(other, time)| Some((other.name().to_owned(), time?)))
                            .collect::<Vec<_>>(),
                    );
                }
                Some(other) => {
                    explain_silence(run, &members[from], other, Instant::now() > end).await?
                }
            }
        }
    };
    for (from, times) in
        run.unless_cancelled(try_join_all((0..count).map(from_one))).await?.into_iter().enumerate()
    {
        for (other, time) in times {
            let hosts = &mut site.manifest.hosts;
            if let Some(host) = hosts.iter_mut().find(|host| host.name == other) {
                host.round_trips.insert(members[from].name().to_owned(), time);
            }
            hosts[from].round_trips.insert(other, time);
        }
    }
    Ok(())
}

/// Fails if waiting longer cannot help.
async fn explain_silence(run: &Run, from: &Member, to: &Member, is_late: bool) -> Result<()> {
    for member in [from, to] {
        let process = member.workspace.poll_process(nebula::PROCESS, 0).await?;
        if let Some(status) = process.exit {
            bail!(
                "nebula exited on {} with status {status}. Its log ends:\n{}",
                member.name(),
                log_tail(&process.log)
            );
        }
    }
    let (a, b) = (from.name(), to.name());
    match to.probe_port {
        _ if !is_late => Ok(()),
        Some(port) => bail!(
            "{a} cannot reach {b} at {} port {port}. Check that the network is up, and their firewalls",
            to.address
        ),
        None => bail!(
            "{a} cannot reach {b} over the overlay. Check that UDP port {} is open between their `peer` addresses",
            run.plan.scenario.file.overlay.port
        ),
    }
}

/// A daemon that died by itself was a fault that nobody recorded.
pub(super) async fn collect_log(run: &Run, workspace: &Workspace) {
    let Ok(process) = workspace.poll_process(nebula::PROCESS, 0).await else { return };
    let file = format!("nodes/{}/nebula.log", workspace.name());
    if !process.log.is_empty() {
        run.recorder
            .attempt(|| run.bundle.write(&file, &process.log).map_err(std::io::Error::other));
    }
    if let Some(status) = process.exit.filter(|_| run.live.has_started()) {
        run.error(&anyhow::anyhow!("nebula exited on {} with status {status}, so the overlay was down with no fault. See {file}", workspace.name()));
    }
}
