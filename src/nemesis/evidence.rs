//! Seeing that a fault has its effect, and later that the effect is gone.

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};

use super::RETRY;
use super::faults::Change;
use super::injection::Injection;
use crate::words::counted;

/// A path that the fault cuts, and that a probe can try.
#[derive(Clone, Copy, PartialEq)]
struct Link {
    from: usize,
    to: usize,
    port: Option<u16>,
}

impl Injection {
    fn links(&self) -> Vec<Link> {
        let (mut links, ports) = (Vec::new(), &self.strike.ports);
        for &(from, to) in &self.plan.cuts {
            links.extend(ports.iter().map(|&port| Link { from, to, port: Some(port) }));
            // A probe tries both directions at once.
            let port = self.nemesis.members[from].probe_port;
            if ports.is_empty() && !links.contains(&Link { from: to, to: from, port }) {
                links.push(Link { from, to, port });
            }
        }
        links
    }

    /// What shows that the fault is in force, or why nothing does.
    pub(super) async fn effect(&self) -> Result<String> {
        let mut evidence = Vec::new();
        // Counted before any probe, so that only the servers' own packets count.
        let counters =
            self.plan.changes.iter().filter_map(|change| {
                Some(self.workspace(change.member).run(change.count.as_ref()?))
            });
        let counts = try_join_all(counters).await?;
        if !counts.is_empty() {
            let any = counts.iter().any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
            ensure!(any, "it dropped no packet, so the servers send none that way");
            evidence.push("it dropped the servers' packets".to_owned());
        }
        let links = if self.plan.partial { Vec::new() } else { self.links() };
        let open = try_join_all(links.iter().map(|link| self.passes(link))).await?;
        if let Some((link, _)) = links.iter().zip(open).find(|(_, open)| *open) {
            let [from, to] = [link.from, link.to].map(|member| self.workspace(member).name());
            bail!("{from} still reached {to}");
        }
        if !links.is_empty() {
            evidence
                .push(format!("no probe crossed its {}", counted(links.len(), "link", "links")));
        }
        for seen in
            try_join_all(self.plan.changes.iter().map(|change| self.witness(change))).await?
        {
            match seen {
                Some(Ok(said)) if !evidence.contains(&said) => evidence.push(said),
                Some(Err(why)) => bail!(why),
                _ => {}
            }
        }
        evidence.extend(self.errand_effect().await?);
        // Witnesses on several hosts differ only in their figures.
        evidence.truncate(2);
        Ok(evidence.join(", and "))
    }

    /// What a change's witness says, if it has one: its evidence, or why it has none.
    async fn witness(&self, change: &Change) -> Result<Option<Result<String, String>>> {
        let Some(witness) = &change.witness else { return Ok(None) };
        let workspace = self.workspace(change.member);
        let output = workspace.attempt(witness).await?;
        let unseen = format!("its effect was not seen on {} {}", workspace.name(), output.text());
        Ok(Some(if output.status == 0 { Ok(output.text()) } else { Err(unseen.trim().to_owned()) }))
    }

    async fn passes(&self, link: &Link) -> Result<bool> {
        self.nemesis.members[link.from].reaches(&self.nemesis.members[link.to], link.port).await
    }

    pub(super) async fn await_gone(&self, end: Instant) -> Result<()> {
        try_join_all(self.links().iter().map(|link| self.await_open(link, end))).await?;
        // Whether a server stays up once it has been started is for the verdict to judge.
        for change in self.plan.changes.iter().filter(|_| self.plan.witnesses_heal) {
            while let Some(Ok(said)) = self.witness(change).await? {
                ensure!(Instant::now() < end, "still, {said}");
                sleep(2 * RETRY).await;
            }
        }
        Ok(())
    }

    async fn await_open(&self, link: &Link, end: Instant) -> Result<()> {
        let (from, to) = (self.workspace(link.from).name(), self.workspace(link.to).name());
        // A link that another fault cuts is checked when that one is healed.
        while !self.nemesis.active().values().any(|effect| effect.severs(from, to, link.port)) {
            match self.passes(link).await {
                Ok(true) => break,
                Ok(false) if Instant::now() > end => bail!("{from} still cannot reach {to}"),
                Err(error) if Instant::now() > end => return Err(error),
                _ => sleep(RETRY).await,
            }
        }
        Ok(())
    }
}
