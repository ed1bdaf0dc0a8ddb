//! Following the log of a server that keelhaul did not start.

use anyhow::Result;

use crate::host::{Workspace, newest_file, quote};
use crate::scenario::Attach;

/// Starts a process that copies what the server logs from now on. The run then watches that
/// process in place of the server.
pub(in crate::run) async fn follow_log(
    workspace: &Workspace,
    process: &str,
    attach: &Attach,
) -> Result<()> {
    let follow = match &attach.log {
        Some(log) => format!("exec tail -n 0 -F -- \"$({})\"", newest_file(&[log])),
        None => format!(
            "exec journalctl --follow --lines 0 --all --output short-iso-precise --unit {}",
            quote(attach.unit.as_deref().unwrap_or_default())
        ),
    };
    workspace.launch(process, &format!("cd /; {follow}"), &[]).await
}
