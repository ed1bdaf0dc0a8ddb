//! One fault's life: injected, confirmed by its effect, healed, and seen to be healed.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep, sleep_until};

use super::Nemesis;
use super::faults::{Aim, Plan};
use super::schedule::Strike;
use crate::history::event::counted;
use crate::history::fault::FaultEvent;
use crate::remote::Workspace;

/// How long after its due time a host heals a fault by itself.
const LEASE_GRACE: Duration = Duration::from_secs(15);
/// How long a heal may take, up to packets passing again.
const HEAL_PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(100);

pub(super) struct Injection {
    nemesis: Arc<Nemesis>,
    id: usize,
    plan: Plan,
    /// Each change's name on its host.
    changes: Vec<String>,
    links: Vec<Link>,
}

/// A path that the fault cuts, and that a probe can try.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    from: usize,
    to: usize,
    port: Option<u16>,
}

fn links(plan: &Plan, ports: &[u16], port: Option<u16>) -> Vec<Link> {
    let mut links = Vec::new();
    for &(from, to) in &plan.cuts {
        links.extend(ports.iter().map(|&port| Link { from, to, port: Some(port) }));
        // A probe tries both directions at once.
        if ports.is_empty() && !links.contains(&Link { from: to, to: from, port }) {
            links.push(Link { from, to, port });
        }
    }
    links
}

impl Injection {
    /// Injects the fault. If that fails on any host, what was done is undone.
    pub async fn inject(
        nemesis: Arc<Nemesis>,
        id: usize,
        strike: &Strike,
        target: usize,
    ) -> Result<Injection> {
        let aim = Aim { id, strike, target, members: &nemesis.members };
        let plan = (strike.kind.plan)(&aim);
        let (kind, effect, description) =
            (strike.kind.name.to_owned(), aim.effect(&plan), plan.description.clone());
        nemesis.active.lock().unwrap_or_else(PoisonError::into_inner).insert(id, effect.clone());
        let nodes = vec![nemesis.members[target].name().to_owned()];
        (nemesis.record)(FaultEvent::Start { id, kind, nodes, description, effect });

        let name = |member: usize| nemesis.members[member].workspace.next_change(strike.kind.name);
        let changes = plan.changes.iter().map(|change| name(change.member)).collect();
        let fault = Injection {
            links: links(&plan, &strike.ports, nemesis.members[target].probe_port),
            nemesis,
            id,
            plan,
            changes,
        };
        let lease =
            Some(if fault.plan.cuts_ssh { strike.duration } else { strike.duration + LEASE_GRACE });
        let applied = fault.plan.changes.iter().zip(&fault.changes).map(|(change, name)| {
            fault.workspace(change.member).change(name, &change.apply, &change.undo, lease)
        });
        match join_all(applied).await.into_iter().collect::<Result<()>>() {
            Ok(()) => Ok(fault),
            Err(error) => {
                fault.problem(format!("it could not be injected: {error:#}"));
                fault.heal(Instant::now() + strike.duration).await?;
                Err(error
                    .context(format!("cannot inject the fault \"{}\"", fault.plan.description)))
            }
        }
    }

    /// Confirms the fault, keeps it until `due`, and heals it.
    pub async fn hold(self, due: Instant) -> Result<()> {
        let cancel = &self.nemesis.cancel;
        cancel.run_until_cancelled(self.confirm(due)).await;
        cancel.run_until_cancelled(sleep_until(due)).await;
        self.heal(due).await.inspect_err(|_| cancel.cancel())
    }

    fn workspace(&self, member: usize) -> &Workspace {
        &self.nemesis.members[member].workspace
    }

    fn problem(&self, problem: String) {
        (self.nemesis.record)(FaultEvent::Problem { id: self.id, problem });
    }

    /// Keeps trying: a cut drops nothing while another fault has the same link down.
    async fn confirm(&self, due: Instant) {
        loop {
            match self.effect().await {
                Ok(evidence) => {
                    return (self.nemesis.record)(FaultEvent::Confirmed { id: self.id, evidence });
                }
                Err(why) if Instant::now() >= due => return self.problem(format!("{why:#}")),
                Err(_) => sleep(2 * RETRY).await,
            }
        }
    }

    async fn effect(&self) -> Result<String> {
        // Counted before any probe, so that only the servers' own packets count.
        let counters = self
            .plan
            .changes
            .iter()
            .filter_map(|change| Some((change.member, change.count.as_ref()?)));
        let counts =
            try_join_all(counters.map(|(member, count)| self.workspace(member).run(count))).await?;
        let dropped: usize = counts.iter().filter_map(|count| count.parse::<usize>().ok()).sum();
        if !counts.is_empty() && dropped == 0 {
            bail!("it dropped no packet, so the servers send none that way");
        }
        let open = try_join_all(self.links.iter().map(|link| self.passes(link))).await?;
        if let Some((link, _)) = self.links.iter().zip(open).find(|(_, open)| *open) {
            bail!(
                "{} still reached {}",
                self.workspace(link.from).name(),
                self.workspace(link.to).name()
            );
        }
        let probes = format!("no probe crossed its {}", counted(self.links.len(), "link", "links"));
        Ok(if dropped > 0 {
            format!("it dropped the servers' packets, and {probes}")
        } else {
            probes
        })
    }

    async fn passes(&self, link: &Link) -> Result<bool> {
        self.nemesis.members[link.from].reaches(&self.nemesis.members[link.to], link.port).await
    }

    async fn heal(&self, due: Instant) -> Result<()> {
        if self.plan.cuts_ssh {
            // Nothing reaches the host before its timer has run.
            sleep_until(due).await;
        }
        (self.nemesis.record)(FaultEvent::Heal { id: self.id });
        let end = Instant::now() + HEAL_PATIENCE;
        let undo = async |member: usize, name: &str| loop {
            match self.workspace(member).undo(name).await {
                Err(_) if Instant::now() < end => sleep(5 * RETRY).await,
                outcome => return outcome,
            }
        };
        let undone = self
            .plan
            .changes
            .iter()
            .zip(&self.changes)
            .map(|(change, name)| undo(change.member, name));
        let mut outcome: Result<()> = join_all(undone).await.into_iter().collect();
        self.nemesis.active.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.id);
        if outcome.is_ok() {
            outcome = try_join_all(self.links.iter().map(|link| self.await_open(link, end)))
                .await
                .map(drop);
        }
        match outcome {
            Ok(()) => (self.nemesis.record)(FaultEvent::Healed { id: self.id }),
            Err(ref error) => self.problem(format!("it could not be healed: {error:#}")),
        }
        outcome.map_err(|error| {
            error.context(format!("cannot heal the fault \"{}\"", self.plan.description))
        })
    }

    async fn await_open(&self, link: &Link, end: Instant) -> Result<()> {
        let (from, to) = (self.workspace(link.from).name(), self.workspace(link.to).name());
        // A link that another fault cuts is checked when that one is healed.
        let cut_by_another = || {
            let active = self.nemesis.active.lock().unwrap_or_else(PoisonError::into_inner);
            active.values().any(|effect| effect.severs(from, to, link.port))
        };
        while !cut_by_another() {
            match self.passes(link).await {
                Ok(true) => break,
                Ok(false) if Instant::now() > end => {
                    return Err(anyhow!("{from} still cannot reach {to}"));
                }
                Err(error) if Instant::now() > end => return Err(error),
                _ => sleep(RETRY).await,
            }
        }
        Ok(())
    }
}
