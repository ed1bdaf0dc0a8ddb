//! Surveying each host, and putting it through every check.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use futures_util::future::join_all;

use super::check::Check;
use super::layout::{self, Layout};
use super::survey::Survey;
use super::{machine, neighbours, reach, timers, users};
use crate::bundle::HostFacts;
use crate::host::{ClockReading, Host, SudoRefused, Workspace};
use crate::ids::NodeId;
use crate::run::plan::Plan;

pub(crate) struct Examination {
    pub name: String,
    pub checks: Vec<Check>,
    /// This is missing only if a check failed.
    pub(in crate::run) found: Option<(HostFacts, Layout)>,
}

/// What is asked of a host before any check.
struct Answers {
    survey: Survey,
    clock: ClockReading,
    /// The other run that has the host or left something on it.
    occupant: Option<String>,
}

/// `claimed` says that this run holds the hosts' locks.
pub(crate) async fn examine(
    plan: &Plan,
    workspaces: &[Workspace],
    claimed: bool,
) -> Vec<Examination> {
    let examine_one = async |(index, workspace): (usize, &Workspace)| {
        let mut checks = Vec::new();
        let found = examine_host(plan, index.into(), workspace, claimed, &mut checks).await;
        Examination { name: workspace.name().to_owned(), checks, found }
    };
    let mut all = join_all(workspaces.iter().enumerate().map(examine_one)).await;
    let name_and_peer = |host: &Examination| Some((host.name.clone(), host.found.as_ref()?.1.peer));
    let peers: Vec<(String, IpAddr)> = all.iter().filter_map(name_and_peer).collect();
    if peers.len() > 1 {
        let reached = all.iter_mut().zip(workspaces).filter(|(host, _)| host.found.is_some());
        join_all(reached.map(async |(host, workspace)| {
            host.checks.push(reach::check_peers(workspace, &peers).await);
        }))
        .await;
    }
    all
}

/// Adds to `checks`, and gives up at the first failure that the later checks would depend on.
async fn examine_host(
    plan: &Plan,
    node: NodeId,
    workspace: &Workspace,
    claimed: bool,
    checks: &mut Vec<Check>,
) -> Option<(HostFacts, Layout)> {
    let host = &workspace.remote.host;
    let Answers { survey, clock, occupant } = match ask(plan, workspace, claimed).await {
        Ok(answers) => answers,
        Err(error) => {
            checks.push(failed_login(host, &error));
            return None;
        }
    };
    checks.extend(good_login(host));
    checks.extend(machine::checks(plan, &survey, clock.offset, &host.dir));
    checks.extend(users::checks(plan, &survey, &host.dir));
    checks.push(timers::check(&survey, &host.login.user));
    if let Some(occupant) = occupant {
        let text = format!(
            "another run has it or left something ({occupant}). Unless that run is alive, run: {}",
            plan.hosts.cleanup
        );
        checks.push(Check::failed("lock", text));
        return None;
    }
    let mut layout = match layout::layout(&plan.scenario, host, node, &survey) {
        Ok(layout) => layout,
        Err(why) => {
            checks.push(Check::refused("addresses", why));
            return None;
        }
    };
    checks.extend(neighbours::checks(plan, &survey, &layout));
    for (system, api) in layout.apis.iter_mut_enumerated() {
        let address = SocketAddr::new(api.address, plan.scenario.api_port(system));
        let tunnel = match api.tunnel {
            Some(tunnel) => tunnel,
            None => !reach::is_reachable(address).await,
        };
        api.tunnel = Some(tunnel);
        checks.push(reach::check_api(&workspace.remote, address, tunnel).await);
    }
    let facts = HostFacts {
        name: host.name.clone(),
        address: host.login.hostname.clone(),
        kernel: survey.one("kernel").to_owned(),
        architecture: survey.one("architecture").to_owned(),
        clock_offset: clock.offset,
        ssh_round_trip: clock.round_trip,
        utc_offset: survey.utc_offset(),
        tunnel: layout.apis.iter().any(|api| api.tunnel == Some(true)),
        ..HostFacts::default()
    };
    Some((facts, layout))
}

async fn ask(plan: &Plan, workspace: &Workspace, claimed: bool) -> Result<Answers> {
    let tools: Vec<&str> = machine::tools(plan).into_iter().map(|(tool, _)| tool).collect();
    let questions =
        neighbours::questions(plan) + &machine::questions(plan) + &users::questions(plan);
    Ok(Answers {
        survey: Survey::take(&workspace.remote, &tools, &questions).await?,
        clock: workspace.remote.read_clock().await?,
        occupant: if claimed { None } else { workspace.occupant().await? },
    })
}

fn failed_login(host: &Host, error: &anyhow::Error) -> Check {
    let subject = if error.is::<SudoRefused>() { "sudo" } else { "ssh" };
    // Every check is shown under its host's name, so the name is not repeated.
    let text = format!("{error:#}");
    Check::failed(subject, text.trim_start_matches(&format!("{}: ", host.name)))
}

fn good_login(host: &Host) -> [Check; 2] {
    let login = &host.login;
    let through = if login.proxy.is_some() { ", through a jump host or proxy" } else { "" };
    let ssh = format!("{}@{} port {}{through}", login.user, login.hostname, login.port);
    let sudo = if login.user == "root" { "not needed" } else { "works without a password" };
    [Check::ok("ssh", ssh), Check::ok("sudo", sudo)]
}
