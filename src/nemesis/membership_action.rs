//! The part of a fault that goes through the cluster's own API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep};

use super::faults::MembershipAction;
use super::injection::Injection;
use super::{RETRY, Request};

/// etcd refuses a change until every member has been connected for 5 s, and Consul until gossip
/// has seen the server go.
const PATIENCE: Duration = Duration::from_secs(90);

impl Injection {
    fn target(&self) -> usize {
        self.plan.targets[0]
    }

    /// A node other than the target that answers, by preference the leader.
    fn other(&self) -> Result<usize> {
        let (stage, system) = (&self.nemesis.stage, self.strike.system);
        let mut nodes = stage.leaders()[system].into_iter().chain(stage.voters(system));
        nodes
            .find(|&node| node != self.target() && stage.answers(system, node))
            .context("no other node answers")
    }

    async fn ask(&self, request: Request) -> Result<bool> {
        self.nemesis.stage.ask(self.strike.system, self.other()?, request, self.target()).await
    }

    /// Makes the target a member, or none.
    async fn settle(&self, is_member: bool) -> Result<()> {
        if self.ask(Request::IsMember).await? != is_member {
            self.ask(if is_member { Request::Add } else { Request::Remove }).await?;
            // A cluster that needs no `Add` takes the server in when it starts.
            ensure!(is_member || !self.ask(Request::IsMember).await?, "it is still a member");
        }
        Ok(())
    }

    /// Removes a member while it still serves. If that is refused, confirming tries again.
    pub(super) async fn begin_errand(&self) {
        if let Some(MembershipAction::Remove { .. }) = self.plan.errand {
            self.nemesis.cancel.run_until_cancelled(self.ask(Request::Remove)).await;
        }
    }

    pub(super) async fn errand_effect(&self) -> Result<Option<String>> {
        let (stage, system) = (&self.nemesis.stage, self.strike.system);
        match self.plan.errand {
            Some(MembershipAction::Remove { .. }) => {
                self.settle(false).await?;
                Ok(Some("the others no longer list it as a member".to_owned()))
            }
            Some(MembershipAction::Transfer) => {
                if stage.leaders()[system] == Some(self.target()) {
                    stage.ask(system, self.target(), Request::TransferTo, self.other()?).await?;
                }
                let successor = || stage.leaders()[system].filter(|&node| node != self.target());
                self.nemesis.wait_for(20 * RETRY, || successor().is_some()).await;
                let name =
                    self.workspace(successor().context("no other node took the lead")?).name();
                Ok(Some(format!("{name} took the lead")))
            }
            Some(MembershipAction::Replace) | None => Ok(None),
        }
    }

    /// Leaves the target ready to start as a new member.
    pub(super) async fn finish_errand(&self) -> Result<()> {
        let wipe = match self.plan.errand {
            Some(MembershipAction::Remove { wipe }) => wipe,
            Some(MembershipAction::Replace) => true,
            Some(MembershipAction::Transfer) | None => return Ok(()),
        };
        let (stage, system) = (&self.nemesis.stage, self.strike.system);
        let (server, workspace) =
            (&stage.servers(system)[self.target()], self.workspace(self.target()));
        let process = server.process;
        workspace.run(&format!("stop {process} TERM")).await?;
        stage.note_stopped(system, self.target());
        let end = Instant::now() + PATIENCE;
        for is_member in
            [false, true].into_iter().filter(|_| self.nemesis.systems[system].has_membership)
        {
            while let Err(error) = self.settle(is_member).await {
                ensure!(
                    Instant::now() < end,
                    "the cluster would not change its members: {error:#}"
                );
                sleep(5 * RETRY).await;
            }
        }
        let wipe = if wipe {
            format!("find \"$run/{process}/data\" -mindepth 1 -delete\n")
        } else {
            String::new()
        };
        workspace.run(&(wipe + &server.join)).await.map(drop)
    }
}
