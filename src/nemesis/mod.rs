//! The nemesis: follows a schedule, choosing each fault's target as its time comes.

pub(crate) mod faults;
mod injection;
pub(crate) mod schedule;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::history::fault::{Effect, FaultEvent};
use crate::overlay::Member;
use injection::Injection;
use schedule::{Move, Strike, Target};

/// How long a step waits for there to be a leader before it is skipped.
const TARGET_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Nemesis {
    pub members: Vec<Member>,
    /// Each system's leader right now, as a place in `members`.
    pub leaders: Box<dyn Fn() -> Vec<Option<usize>> + Send + Sync>,
    pub record: Box<dyn Fn(FaultEvent) + Send + Sync>,
    /// Heals every fault at once and ends the schedule. The run may go on.
    pub cancel: CancellationToken,
    /// The faults in force, by id.
    pub active: Mutex<BTreeMap<usize, Effect>>,
}

/// The state of one pass through a schedule.
struct Progress {
    rng: fastrand::Rng,
    struck: Vec<Option<usize>>,
    faults: usize,
    /// The latest fault and when it is due to be healed, unless it has been waited for.
    latest: Option<(JoinHandle<Result<()>>, Instant)>,
    overlapped: Vec<JoinHandle<Result<()>>>,
}

impl Nemesis {
    /// Returns once every fault has been healed. Fails if one could not be injected or healed.
    pub async fn run(self: Arc<Self>, moves: &[Move], passes: u16, seed: u64) -> Result<()> {
        let rng = fastrand::Rng::with_seed(seed);
        let mut progress = Progress {
            rng,
            struck: vec![None; moves.len()],
            faults: 0,
            latest: None,
            overlapped: Vec::new(),
        };
        let mut outcome = Ok(());
        for (at, step) in (0..passes).flat_map(|_| moves.iter().enumerate()) {
            outcome = match step {
                Move::Wait(wait) => self.rest(&mut progress, *wait).await,
                Move::Strike(strike) => self.strike(&mut progress, at, strike).await,
            };
            if outcome.is_err() {
                self.cancel.cancel();
            }
            if self.cancel.is_cancelled() {
                break;
            }
        }
        for fault in progress.overlapped.into_iter().chain(progress.latest.map(|(fault, _)| fault))
        {
            outcome = outcome.and(fault.await.unwrap_or_else(|panic| Err(panic.into())));
        }
        outcome
    }

    /// Waits for the latest fault to be healed, and then for `pause`.
    async fn rest(&self, progress: &mut Progress, pause: Duration) -> Result<()> {
        if let Some((fault, _)) = progress.latest.take() {
            fault.await??;
        }
        self.cancel.run_until_cancelled(tokio::time::sleep(pause)).await;
        Ok(())
    }

    async fn strike(
        self: &Arc<Self>,
        progress: &mut Progress,
        at: usize,
        strike: &Strike,
    ) -> Result<()> {
        match progress.latest.take_if(|_| !strike.overlap.is_zero()) {
            Some((fault, due)) => {
                progress.overlapped.push(fault);
                self.cancel
                    .run_until_cancelled(tokio::time::sleep_until(due - strike.overlap))
                    .await;
            }
            None => self.rest(progress, Duration::ZERO).await?,
        }
        progress.struck[at] = self.choose(progress, strike).await;
        let Some(target) = progress.struck[at] else { return Ok(()) };
        for nth in 0..strike.repeat {
            if nth > 0 {
                self.rest(progress, strike.pause).await?;
            }
            if self.cancel.is_cancelled() {
                break;
            }
            progress.faults += 1;
            let injection =
                Injection::inject(self.clone(), progress.faults, strike, target).await?;
            let due = Instant::now() + strike.duration;
            progress.latest = Some((tokio::spawn(injection.hold(due)), due));
        }
        Ok(())
    }

    async fn choose(&self, progress: &mut Progress, strike: &Strike) -> Option<usize> {
        let end = Instant::now() + TARGET_PATIENCE;
        // Drawn once a step, so that a seed's later choices do not depend on this one's waiting.
        let draw = progress.rng.usize(..);
        loop {
            let candidates =
                strike.target.candidates(self.members.len(), &(self.leaders)(), &progress.struck);
            if !candidates.is_empty() {
                return Some(candidates[draw % candidates.len()]);
            }
            let reason = match strike.target {
                Target::Same(_) => "the step whose node it takes was skipped".to_owned(),
                _ if Instant::now() > end => {
                    format!("no node fitted its target for {} s", TARGET_PATIENCE.as_secs())
                }
                _ => {
                    self.cancel
                        .run_until_cancelled(tokio::time::sleep(Duration::from_millis(100)))
                        .await?;
                    continue;
                }
            };
            (self.record)(FaultEvent::Skipped { kind: strike.kind.name.to_owned(), reason });
            return None;
        }
    }
}
