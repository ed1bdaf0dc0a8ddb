//! Proving, before any server starts, that every pair of hosts can talk over the overlay.

use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::context::Run;
use super::log_excerpt::log_tail;
use crate::bundle::Manifest;
use crate::ids::{NodeId, PerNode};
use crate::overlay::{Member, nebula};
use crate::time::Nanos;

const LINK_TIMEOUT: Duration = Duration::from_secs(30);

/// Also adds the time of each round trip to the manifest.
pub(super) async fn prove_links(
    run: &Run,
    manifest: &mut Manifest,
    members: &PerNode<Member>,
) -> Result<()> {
    let deadline = Instant::now() + LINK_TIMEOUT;
    let proofs = members.keys().map(|from| prove_links_from(run, members, from, deadline));
    let round_trips = run.unless_cancelled(try_join_all(proofs)).await?;
    for (from, round_trips) in members.keys().zip(round_trips) {
        for (to, time) in round_trips {
            for (one, other) in [(from, to), (to, from)] {
                let other = members[other].name().to_owned();
                manifest.hosts[one.index()].round_trips.insert(other, time);
            }
        }
    }
    Ok(())
}

/// Returns the round trip to each host that answers pings.
async fn prove_links_from(
    run: &Run,
    members: &PerNode<Member>,
    from: NodeId,
    deadline: Instant,
) -> Result<Vec<(NodeId, Nanos)>> {
    let sender = &members[from];
    let targets = links_started_by(from, members.len());
    let others: Vec<&Member> = targets.iter().map(|&target| &members[target]).collect();
    loop {
        let times = sender.round_trips(&others).await?;
        let Some(silent) = first_silent(sender, &others, &times).await? else {
            let timed = targets.iter().zip(times).filter_map(|(&to, time)| Some((to, time?)));
            return Ok(timed.collect());
        };
        let is_late = Instant::now() > deadline;
        require_nebula_not_exited(sender).await?;
        require_nebula_not_exited(silent).await?;
        if is_late {
            return Err(unreachable_error(run, sender, silent));
        }
    }
}

/// Only one end of each pair starts, since Nebula is slow to settle handshakes that cross. With
/// the nodes in a ring, each takes the half that follows it.
fn links_started_by(from: NodeId, node_count: usize) -> Vec<NodeId> {
    let from = from.index();
    let is_ours = |distance: &usize| 2 * distance < node_count || from < *distance;
    let distances = (1..=node_count / 2).filter(is_ours);
    distances.map(|distance| NodeId::from((from + distance) % node_count)).collect()
}

/// `ping_times` has an entry for each of `others`. A member with a `probe_port` is dialled instead.
async fn first_silent<'a>(
    sender: &Member,
    others: &[&'a Member],
    ping_times: &[Option<Nanos>],
) -> Result<Option<&'a Member>> {
    for (&other, ping_time) in others.iter().zip(ping_times) {
        let answers = match other.probe_port {
            Some(port) => sender.reaches(other, Some(port)).await?,
            None => ping_time.is_some(),
        };
        if !answers {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

async fn require_nebula_not_exited(member: &Member) -> Result<()> {
    let process = member.workspace.poll_process(nebula::PROCESS, 0).await?;
    let Some(status) = process.exit else { return Ok(()) };
    let tail = log_tail(&process.log);
    bail!("nebula exited on {} with status {status}. Its log ends:\n{tail}", member.name())
}

fn unreachable_error(run: &Run, from: &Member, to: &Member) -> Error {
    let problem = format!("{} cannot reach {}", from.name(), to.name());
    match to.probe_port {
        Some(port) => anyhow!(
            "{problem} at {} port {port}. Check that the network is up, and their firewalls",
            to.address
        ),
        None => anyhow!(
            "{problem} over the overlay. \
             Check that UDP port {} is open between their `peer` addresses",
            run.plan.scenario.file.overlay.port
        ),
    }
}
