//! Before any fault: every node is healthy, its log can be read, and its client is understood.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::servers::Service;
use super::{BadInput, Run, Site};
use crate::logs::{Assume, Meaning, Timed};
use crate::nemesis::Request;
use crate::workload::{Ability, self_test};

/// A cluster that is attached to must be healthy already.
const ATTACHED_PATIENCE: Duration = Duration::from_secs(10);
/// For a line to be written, and to reach the bundle.
const LOG_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// Ends only with an error: that a server has exited.
pub(super) async fn first_exit<T>(run: &Run, site: &Site) -> Result<T> {
    loop {
        for server in &site.servers {
            if let Some(status) = run.live.exit(server.system, server.node) {
                bail!(
                    "{} exited at start with status {status}. Its log ends:\n{}",
                    server.label(run),
                    log_tail(&server.log(run))
                );
            }
        }
        run.pause(POLL).await?;
    }
}

pub(super) async fn await_health(run: &Run, site: &Site, at: usize) -> Result<()> {
    let (system, section, started) =
        (run.plan.scenario.systems[at], &run.plan.scenario.file.system[at], Instant::now());
    let patience = match section.attach {
        Some(_) => ATTACHED_PATIENCE,
        None => system
            .spec()
            .ready_within
            .saturating_add(system.election_timeout(&section.config).saturating_mul(10)),
    };
    while let Some(node) = run.live.unhealthy(at) {
        let late = site.servers.iter().find(|server| {
            (server.system, server.node) == (at, node) && started.elapsed() > patience
        });
        if let Some(server) = late {
            let (label, state, tail) =
                (server.label(run), run.live.describe(at, node), log_tail(&server.log(run)));
            bail!(
                "{label} was not healthy after {} s, so no fault was injected: {state}. Its log ends:\n{tail}",
                patience.as_secs()
            );
        }
        run.pause(POLL).await?;
    }
    Ok(())
}

/// A healthy cluster has had an election, so a pattern for one must have fitted by now.
pub(super) async fn test_patterns(run: &Run, site: &Site, at: usize) -> Result<()> {
    if run.plan.scenario.file.system[at].attach.is_some() {
        // The election of a cluster that was already running came before its log was followed.
        return Ok(());
    }
    let patterns = &run.plan.scenario.systems[at].spec().logs.patterns;
    let wins = || patterns.iter().filter(|pattern| pattern.means == Meaning::Won);
    let (Some(first), end) = (wins().next(), Instant::now() + LOG_PATIENCE) else { return Ok(()) };
    let clock = Timed {
        assume: Assume { zone: jiff::tz::TimeZone::UTC, now: run.recorder.origin },
        origin: 0,
    };
    loop {
        // Whether a line that fits has a time.
        let mut fitted = None;
        for server in site.servers.iter().filter(|server| server.system == at) {
            clock.each_line(&server.log(run)[..], |_, line, time, _| {
                fitted = fitted.max(
                    wins().any(|pattern| pattern.regex.is_match(line)).then_some(time.is_some()),
                );
            })?;
        }
        let why = match fitted {
            Some(true) => return Ok(()),
            Some(false) => {
                "the lines that fit this pattern have no time that keelhaul can read. Have the server log one, such as 2026-12-25T09:00:00.123Z"
            }
            None if Instant::now() < end => {
                run.pause(10 * POLL).await?;
                continue;
            }
            None => {
                "a node leads, but no line of any log fits this pattern. Correct it by the logs under nodes/ in the bundle"
            }
        };
        return Err(BadInput(format!("{}: {why}", first.place)).into());
    }
}

/// A file whose `is_member` finds nobody would confirm every removal.
pub(super) async fn test_membership(run: &Run, at: usize, service: &Service) -> Result<()> {
    let (scenario, nodes) = (&run.plan.scenario, &service.nodes);
    let system = scenario.systems[at];
    if !system.has_membership_commands() || scenario.file.system[at].attach.is_some() {
        return Ok(());
    }
    let (via, member) = (&nodes[0], &nodes[nodes.len() - 1]);
    let said = match system.membership_request(via, Request::IsMember, member).await {
        Ok(true) => return Ok(()),
        Ok(false) => format!(
            "{}: membership.is_member prints nothing for {}, which is one",
            system.label(),
            member.workspace.name()
        ),
        Err(trouble) => trouble.to_string(),
    };
    Err(BadInput(said).into())
}

pub(super) async fn test_clients(run: &Run, at: usize, service: &Service) -> Result<()> {
    let (scenario, store) = (&run.plan.scenario, service.store);
    let (system, workload) = (scenario.systems[at], &scenario.file.workload);
    let is_used = |ability: &Ability| match ability {
        Ability::Cas => true,
        Ability::Delete if workload.mix.delete > 0 => true,
        _ => workload.kind.needs().contains(ability) || (run.plan.is_trial && !scenario.attaches()),
    };
    let abilities: Vec<Ability> = store.abilities.iter().copied().filter(is_used).collect();
    let [strongest, chosen] =
        [&store.reads[0], service.mode].map(|mode| service.clients(run, at, mode));
    let test = async |node: usize| {
        let subject = self_test::NodeClients {
            strongest: &*strongest[node],
            chosen: &*chosen[node],
            abilities: &abilities,
            ttl: workload.ttl,
        };
        let (name, title) = (service.nodes[node].workspace.name(), system.spec().title);
        let tested = self_test::run(&subject, &format!("self-test{node}")).await;
        tested.with_context(|| {
            format!(
                "the client's self-test failed on {name}, so no verdict on {title} could be trusted"
            )
        })
    };
    let serves = |node: &usize| {
        !system.spec().leader_only || run.live.leaders()[at].is_none_or(|leader| leader == *node)
    };
    match try_join_all((0..service.nodes.len()).filter(serves).map(test).collect::<Vec<_>>()).await
    {
        Err(error) if system.spec().client_is_from_file => {
            let wrote = std::fs::read(run.bundle.path(&service.client_logs[0])).unwrap_or_default();
            let wrote = (!wrote.is_empty())
                .then(|| format!("\nIts standard error ends:\n{}", log_tail(&wrote)));
            Err(BadInput(format!("{error:#}{}", wrote.unwrap_or_default())).into())
        }
        tested => tested.map(drop),
    }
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
