//! One run in a process of its own, since a lab needs one.

use std::path::Path;
use std::process::{Output, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::limits::CheckLimits;
use super::plan::Common;
use crate::scenario::{Override, SEED_LIMIT};

/// Holds the parent's process id, so that a lab ends with it even if it is killed.
pub(super) const PARENT_VARIABLE: &str = "KEELHAUL_PARENT";

/// Says that the parent has asked about the risks, which is less than `--yes` allows.
pub(super) const AGREED_VARIABLE: &str = "KEELHAUL_AGREED";

/// Repeats count from 1, and each takes the next seed.
pub(super) fn command(
    scenario: &str,
    bundle: &Path,
    common: &Common,
    limits: &CheckLimits,
    more: &[Override],
    repeat: usize,
) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("run").arg("--out").arg(bundle).args(limits.flags());
    command
        .args(common.set.iter().chain(more).map(|set| format!("--set={}={}", set.path, set.value)));
    command.args(common.hosts.flags()).args(common.yes.then_some("--yes"));
    command.args(
        common.seed.map(|seed| format!("--seed={}", (seed + repeat as u64 - 1) % SEED_LIMIT)),
    );
    command
        .args(["--", scenario])
        .env(PARENT_VARIABLE, std::process::id().to_string())
        .stdin(Stdio::null());
    Ok(command)
}

/// When interrupted, it lets the run heal and end.
pub(super) async fn finish(command: &mut Command, interrupt: &CancellationToken) -> Result<Output> {
    let child = command.spawn()?;
    let id = child.id().and_then(|id| i32::try_from(id).ok()).context("a run has no process id")?;
    let mut ended = std::pin::pin!(child.wait_with_output());
    if let Some(output) = interrupt.run_until_cancelled(&mut ended).await {
        return Ok(output?);
    }
    kill(Pid::from_raw(id), Signal::SIGTERM)?;
    Ok(ended.await?)
}
