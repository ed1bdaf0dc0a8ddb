//! One run in a process of its own. A lab needs that, since it moves its process into new
//! namespaces. Both sides are here: what the parent starts, and what the child learns from it.

use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::trial::Trial;
use crate::scenario::Override;

/// Holds the parent's process id, so that a lab ends with the parent even if that is killed.
const PARENT_VARIABLE: &str = "KEELHAUL_PARENT";
/// Says that the parent has asked the user about the risks. It allows less than `--yes` does.
const AGREED_VARIABLE: &str = "KEELHAUL_AGREED";

/// The command that makes one run, with the arguments that all of a campaign's runs share.
pub(crate) struct RunCommand {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// Keep the run's output off the terminal, as runs side by side must.
    pub captures_output: bool,
    /// The user has already agreed to the risks, so the run need not ask.
    pub risks_agreed: bool,
}

impl RunCommand {
    /// `keelhaul run FLAGS`, with this very program.
    pub fn keelhaul_run(flags: impl IntoIterator<Item = String>) -> std::io::Result<RunCommand> {
        let mut arguments = vec!["run".to_owned()];
        arguments.extend(flags);
        Ok(RunCommand {
            program: std::env::current_exe()?,
            arguments,
            captures_output: false,
            risks_agreed: false,
        })
    }

    /// Starts a trial. The kernel ends a lab when the *thread* that started it ends, so call this
    /// from a thread that outlives the run.
    pub(super) fn spawn(&self, trial: &Trial, bundle: &Path) -> Result<Child> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command.arg("--out").arg(bundle);
        command.args(trial.overrides.iter().map(Override::as_flag));
        command.args(trial.seed.map(|seed| format!("--seed={seed}")));
        command.args(["--", &trial.scenario]);
        command.env(PARENT_VARIABLE, std::process::id().to_string());
        command.stdin(Stdio::null());
        if self.risks_agreed {
            command.env(AGREED_VARIABLE, "1");
        }
        if self.captures_output {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        Ok(command.spawn()?)
    }
}

/// Waits for a run to end. Once `stop` is cancelled, asks the run to heal its faults and end.
pub(super) async fn wait(child: Child, stop: &CancellationToken) -> Result<Output> {
    let id = child.id().and_then(|id| i32::try_from(id).ok()).context("a run has no process id")?;
    let mut ended = std::pin::pin!(child.wait_with_output());
    if let Some(output) = stop.run_until_cancelled(&mut ended).await {
        return Ok(output?);
    }
    kill(Pid::from_raw(id), Signal::SIGTERM)?;
    Ok(ended.await?)
}

/// The process id of the campaign that started this process, if one did.
pub(crate) fn parent_id() -> Option<u32> {
    std::env::var(PARENT_VARIABLE).ok()?.parse().ok()
}

/// Whether the campaign that started this process has asked the user about the risks.
pub(crate) fn parent_has_agreement() -> bool {
    std::env::var_os(AGREED_VARIABLE).is_some()
}
