//! Examining the hosts, which changes nothing. `doctor` prints what it finds, and `run` needs it
//! to be well.

mod checks;
mod iproute;
mod layout;
mod survey;
mod timers;

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use futures_util::future::join_all;

use super::Plan;
use crate::bundle::HostFacts;
use crate::host::{SudoRefused, Workspace};
use survey::Survey;

pub(super) use layout::Layout;

const DIRECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Check {
    pub subject: &'static str,
    pub status: Status,
    /// For a failure, with its remedy.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Ok,
    Warning,
    /// It is the scenario or the flags that must change.
    Refused,
    Failed,
}

impl Check {
    fn new(subject: &'static str, outcome: Result<String, String>) -> Check {
        let status = if outcome.is_ok() { Status::Ok } else { Status::Failed };
        Check { subject, status, text: outcome.unwrap_or_else(|why| why) }
    }

    fn blaming_input(self) -> Check {
        Check { status: self.status.min(Status::Refused), ..self }
    }
}

pub(crate) struct Examination {
    pub name: String,
    pub checks: Vec<Check>,
    /// Missing only beside a check that failed.
    pub(super) found: Option<(HostFacts, Layout)>,
}

/// `claimed` says that the hosts' locks are our own.
pub(crate) async fn examine(
    plan: &Plan,
    workspaces: &[Workspace],
    claimed: bool,
) -> Vec<Examination> {
    let mut all = join_all(
        workspaces
            .iter()
            .enumerate()
            .map(|(place, workspace)| examine_one(plan, place, workspace, claimed)),
    )
    .await;
    let peers: Vec<(String, std::net::IpAddr)> = all
        .iter()
        .filter_map(|host| Some((host.name.clone(), host.found.as_ref()?.1.peer)))
        .collect();
    let reached =
        all.iter_mut().zip(workspaces).filter(|(host, _)| host.found.is_some() && peers.len() > 1);
    join_all(
        reached
            .map(async |(host, workspace)| host.checks.push(reach_peers(workspace, &peers).await)),
    )
    .await;
    all
}

async fn examine_one(
    plan: &Plan,
    place: usize,
    workspace: &Workspace,
    claimed: bool,
) -> Examination {
    let (remote, host) = (&workspace.remote, &workspace.remote.host);
    let mut examination = Examination { name: host.name.clone(), checks: Vec::new(), found: None };
    let tools: Vec<&str> = checks::tools(plan).into_iter().map(|(tool, _)| tool).collect();
    let looked = async {
        let survey = Survey::take(remote, &tools, &checks::questions(plan)).await?;
        anyhow::Ok((
            survey,
            remote.read_clock().await?,
            if claimed { None } else { workspace.occupant().await? },
        ))
    };
    let (login, checks) = (&host.login, &mut examination.checks);
    let (survey, clock, occupant) = match looked.await {
        Ok(found) => found,
        Err(error) => {
            let said =
                format!("{error:#}").trim_start_matches(&format!("{}: ", host.name)).to_owned();
            checks.push(Check::new(
                if error.is::<SudoRefused>() { "sudo" } else { "ssh" },
                Err(said),
            ));
            return examination;
        }
    };
    let through = if login.proxy.is_some() { ", through a jump host or proxy" } else { "" };
    checks.push(Check::new(
        "ssh",
        Ok(format!("{}@{} port {}{through}", login.user, login.hostname, login.port)),
    ));
    checks.push(Check::new(
        "sudo",
        Ok(if login.user == "root" { "not needed" } else { "works without a password" }.to_owned()),
    ));
    checks.extend(checks::of_machine(plan, &survey, clock.offset, &host.dir));
    checks.push(timers::check(&survey, &login.user));
    if let Some(who) = occupant {
        let cleanup = &plan.hosts.cleanup;
        checks.push(Check::new("lock", Err(format!("another run has it or left something ({who}). Unless that run is alive, run: {cleanup}"))));
        return examination;
    }
    let mut layout = match layout::layout(&plan.scenario, host, place, &survey) {
        Ok(layout) => layout,
        Err(why) => {
            checks.push(Check::new("addresses", Err(why)).blaming_input());
            return examination;
        }
    };
    checks.extend(checks::of_neighbours(plan, &survey, &layout));
    for (at, api) in layout.apis.iter_mut().enumerate() {
        let address = SocketAddr::new(api.address, plan.scenario.ports(at).0);
        let tunnel = match api.tunnel {
            Some(tunnel) => tunnel,
            None => *api.tunnel.insert(!is_reachable(address).await),
        };
        // Any port shows whether sshd forwards, and an overlay of ours has no route yet.
        let outcome = match tunnel
            && !remote
                .permits_route_to(([127, 0, 0, 1], address.port()).into())
                .await
                .unwrap_or(true)
        {
            true => Err(format!(
                "{address} needs a tunnel, which its sshd forbids. Set AllowTcpForwarding there, or the host's `api`"
            )),
            false => Ok(format!(
                "{address}, {}",
                if tunnel { "through an SSH tunnel" } else { "reached directly" }
            )),
        };
        checks.push(Check::new("api", outcome));
    }
    let facts = HostFacts {
        name: host.name.clone(),
        address: login.hostname.clone(),
        kernel: survey.one("kernel").to_owned(),
        architecture: survey.one("architecture").to_owned(),
        clock_offset: clock.offset,
        ssh_round_trip: clock.round_trip,
        utc_offset: survey.utc_offset(),
        tunnel: layout.apis.iter().any(|api| api.tunnel == Some(true)),
        ..HostFacts::default()
    };
    Examination { found: Some((facts, layout)), ..examination }
}

/// A refusal comes from the host, so it shows that the way is open.
async fn is_reachable(address: SocketAddr) -> bool {
    let dial = move || {
        TcpStream::connect_timeout(&address, DIRECT_TIMEOUT)
            .err()
            .is_none_or(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
    };
    tokio::task::spawn_blocking(dial).await.unwrap_or(false)
}

/// Many networks drop pings, so silence is only a warning. The run proves the links before it starts.
async fn reach_peers(workspace: &Workspace, peers: &[(String, std::net::IpAddr)]) -> Check {
    let others = peers.iter().filter(|(name, _)| name != workspace.name());
    let pings: String = others.map(|(name, address)| format!("{{ ping -n -c 1 -w 2 {address} >/dev/null 2>&1 || echo '{name} at {address}'; }} &\n")).collect();
    match workspace.remote.run(&(pings + "wait")).await {
        Ok(silent) if silent.is_empty() => {
            Check::new("peers", Ok("it reaches the other hosts".to_owned()))
        }
        Ok(silent) => {
            let text = format!(
                "no ping came back from {}. Unless a firewall drops only pings, set the hosts' `peer`",
                silent.replace('\n', ", ")
            );
            Check { subject: "peers", status: Status::Warning, text }
        }
        Err(error) => Check::new("peers", Err(format!("{error:#}"))),
    }
}
