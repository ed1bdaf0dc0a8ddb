//! Seeing that a fault has its effect, and later that the effect is gone.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::active_fault::ActiveFault;
use super::cluster::POLL_EVERY;
use super::membership;
use crate::ids::NodeId;
use crate::nemesis::plan::{HostChange, Magnitude};
use crate::words::counted;

/// How often the hosts are asked about an effect that has yet to show, or yet to go.
pub(super) const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(200);
/// More would repeat themselves: what several hosts report differs only in its figures.
const MOST_PIECES_OF_EVIDENCE: usize = 2;

/// A path that the fault affects, and that can be tried with a ping or a connection to `port`.
#[derive(Clone, Copy, PartialEq)]
struct LinkProbe {
    from: NodeId,
    to: NodeId,
    port: Option<u16>,
}

/// The result of a change's `confirm` script.
enum Confirmation {
    /// The effect is there, and this is what the script saw.
    Seen(String),
    /// The effect is not there, and this says so.
    NotSeen(String),
    NoScript,
}

/// Describes what shows the fault to be in force. The error says why nothing does.
pub(super) async fn find(fault: &ActiveFault) -> Result<String> {
    let mut evidence = Vec::new();
    // The drops are counted before any probe is sent, so that only the servers' own packets count.
    evidence.extend(dropped_packets(fault).await?);
    evidence.extend(blocked_probes(fault).await?);
    let scripts = fault.plan.changes.iter().map(|change| run_confirm_script(fault, change));
    let confirmations = try_join_all(scripts).await?;
    let is_seen = |confirmation: &Confirmation| matches!(confirmation, Confirmation::Seen(_));
    let has_enough = fault.plan.is_confirmed_by_any_host && confirmations.iter().any(is_seen);
    for confirmation in confirmations {
        match confirmation {
            Confirmation::Seen(text) if !evidence.contains(&text) => evidence.push(text),
            Confirmation::Seen(_) | Confirmation::NoScript => {}
            Confirmation::NotSeen(_) if has_enough => {}
            Confirmation::NotSeen(why) => bail!(why),
        }
    }
    evidence.extend(membership::confirm(fault).await?);
    evidence.truncate(MOST_PIECES_OF_EVIDENCE);
    Ok(evidence.join(", and "))
}

/// Waits until the links of a healed fault carry packets, and its effect no longer shows.
pub(super) async fn await_gone(fault: &ActiveFault, deadline: Instant) -> Result<()> {
    let probes = link_probes(fault).into_iter();
    try_join_all(probes.map(|probe| await_open(fault, probe, deadline))).await?;
    if !fault.plan.confirm_fails_once_healed {
        // Whether a server stays up once it has been started is for the verdict to judge.
        return Ok(());
    }
    for change in &fault.plan.changes {
        while let Confirmation::Seen(text) = run_confirm_script(fault, change).await? {
            ensure!(Instant::now() < deadline, "still, {text}");
            sleep(LOOK_AGAIN_AFTER).await;
        }
    }
    Ok(())
}

async fn dropped_packets(fault: &ActiveFault) -> Result<Option<String>> {
    let counters = fault.plan.changes.iter().filter_map(|change| {
        let script = change.count_drops.as_ref()?;
        Some(fault.workspace(change.node).run(script))
    });
    let counts = try_join_all(counters).await?;
    if counts.is_empty() {
        return Ok(None);
    }
    let any_dropped = counts.iter().any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
    ensure!(any_dropped, "it dropped no packet, so the servers send none that way");
    Ok(Some("it dropped the servers' packets".to_owned()))
}

async fn blocked_probes(fault: &ActiveFault) -> Result<Option<String>> {
    let probes = link_probes(fault);
    // A probe may well cross a link that is only lossy or slow.
    if probes.is_empty() || fault.plan.network.magnitude != Magnitude::Cut {
        return Ok(None);
    }
    let crossed = try_join_all(probes.iter().map(|&probe| crosses(fault, probe))).await?;
    if let Some((probe, _)) = probes.iter().zip(crossed).find(|&(_, crossed)| crossed) {
        bail!("{} still reached {}", fault.cluster.name(probe.from), fault.cluster.name(probe.to));
    }
    Ok(Some(format!("no probe crossed its {}", counted(probes.len(), "link", "links"))))
}

fn link_probes(fault: &ActiveFault) -> Vec<LinkProbe> {
    let network = &fault.plan.network;
    let mut probes = Vec::new();
    for &(from, to) in &network.links {
        if network.ports.is_empty() {
            // A probe needs a reply, so it tries both directions of a link at once.
            let port = fault.cluster.members[from].probe_port;
            if !probes.contains(&LinkProbe { from: to, to: from, port }) {
                probes.push(LinkProbe { from, to, port });
            }
        } else {
            let to_port = |&port: &u16| LinkProbe { from, to, port: Some(port) };
            probes.extend(network.ports.iter().map(to_port));
        }
    }
    probes
}

async fn crosses(fault: &ActiveFault, probe: LinkProbe) -> Result<bool> {
    let members = &fault.cluster.members;
    members[probe.from].reaches(&members[probe.to], probe.port).await
}

async fn run_confirm_script(fault: &ActiveFault, change: &HostChange) -> Result<Confirmation> {
    let Some(script) = &change.confirm else { return Ok(Confirmation::NoScript) };
    let output = fault.workspace(change.node).attempt(script).await?;
    if output.status == 0 {
        return Ok(Confirmation::Seen(output.text()));
    }
    let host = fault.cluster.name(change.node);
    let why = format!("its effect was not seen on {host} {}", output.text());
    Ok(Confirmation::NotSeen(why.trim().to_owned()))
}

async fn await_open(fault: &ActiveFault, probe: LinkProbe, deadline: Instant) -> Result<()> {
    let from = fault.cluster.name(probe.from);
    let to = fault.cluster.name(probe.to);
    // A link that another fault still cuts is checked when that fault is healed.
    let is_cut_by_another =
        || fault.cluster.effects.lock().values().any(|effect| effect.severs(from, to, probe.port));
    while !is_cut_by_another() {
        let outcome = crosses(fault, probe).await;
        if matches!(outcome, Ok(true)) {
            break;
        }
        if Instant::now() > deadline {
            outcome?;
            bail!("{from} still cannot reach {to}");
        }
        sleep(POLL_EVERY).await;
    }
    Ok(())
}
