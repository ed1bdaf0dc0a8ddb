//! Taking a host for one run, giving it up, and cleaning up after a run that could not.

use std::time::Duration;

use anyhow::{Result, bail};

use super::folder::Workspace;
use crate::host::remote::BUILD_FOLDER_DIGITS;
use crate::host::script::quote;

/// A lock that is not renewed for this long has expired.
const LOCK_SECONDS: u64 = 30;

// The exit statuses by which the scripts below answer.
const HELD_BY_ANOTHER: i32 = 10;
const UNHEALED: i32 = 11;
const NOTHING_TO_CLEAN: i32 = 12;

/// A lock that has not expired.
struct HostLock {
    /// The host's uptime in seconds at the last renewal.
    renewed_at: u64,
    seconds_left: u64,
    holder: String,
}

impl Workspace {
    pub const LOCK_LIFETIME: Duration = Duration::from_secs(LOCK_SECONDS);
    pub const RENEW_EVERY: Duration = Duration::from_secs(LOCK_SECONDS / 6);

    /// Takes the host for one run, clearing away a run whose lock has expired. `holder` describes
    /// this run to others, and `cleanup` is the command to suggest if the host cannot be had.
    pub async fn claim(&self, holder: &str, cleanup: &str) -> Result<()> {
        let script = format!(
            r#"(umask 077 && mkdir -p "${{run%/*}}")
            if [ -e "$run/unhealed" ]; then cat "$run/unhealed"; exit {UNHEALED}; fi
            if [ -e "$run/renewed" ] && ! held {LOCK_SECONDS}; then undo_all || exit {UNHEALED}; fi
            if [ -e "$run" ] || ! mkdir -m 700 "$run"; then
                cat "$run/holder"
                exit {HELD_BY_ANOTHER}
            fi
            renew
            mkdir "$run/undo"
            echo {token} >"$run/owner"
            echo {holder} >"$run/holder""#,
            token = self.lock_token,
            holder = quote(holder)
        );
        let output = self.attempt_unguarded(&script).await?;
        let name = self.name();
        let printed = output.text();
        match output.status {
            0 => Ok(()),
            HELD_BY_ANOTHER => bail!(
                "{name} is in use by {printed}. \
                 Wait for that run or, if it is dead, run: {cleanup}"
            ),
            UNHEALED => {
                bail!("{name} may still hold a fault of an earlier run ({printed}). Run: {cleanup}")
            }
            _ => bail!(
                "{name}: cannot use {}: {printed}. Set `dir` in the hosts file",
                self.remote.host.dir
            ),
        }
    }

    /// Who has the host or left it unhealed, if anyone.
    pub async fn occupant(&self) -> Result<Option<String>> {
        let script = format!(
            r#"[ -e "$run" ] || exit 0
            cat "$run/unhealed" 2>/dev/null || cat "$run/holder"
            exit {HELD_BY_ANOTHER}"#
        );
        let output = self.attempt_unguarded(&script).await?;
        Ok((output.status != 0).then(|| output.text()))
    }

    /// Renews the lock, and returns whether the host is still this run's.
    pub async fn renew(&self) -> Result<bool> {
        let script = format!("owned_by {} || exit {HELD_BY_ANOTHER}; renew", self.lock_token);
        Ok(self.attempt_unguarded(&script).await?.status != HELD_BY_ANOTHER)
    }

    /// Keeps later runs off this host until it has been cleaned up. They are shown `reason`.
    pub async fn mark_unhealed(&self, reason: &str) -> Result<()> {
        let script = format!(
            r#"[ ! -e "$run/owner" ] || owned_by {token} || exit 0
            mkdir -p "$run"
            rm -f "$run/renewed"
            echo {reason} >"$run/unhealed""#,
            token = self.lock_token,
            reason = quote(reason)
        );
        self.run_unguarded(&script).await.map(drop)
    }

    /// Undoes everything and gives the host up. Uploaded programs stay, for the next run.
    pub async fn release(&self) -> Result<()> {
        let script = format!(
            r#"owned_by {} || exit 0
            undo_all
            rmdir "${{run%/*}}" 2>/dev/null || true"#,
            self.lock_token
        );
        self.run_unguarded(&script).await.map(drop)
    }

    /// Waits until the lock of a dead run expires, or until a renewal shows that the run is alive.
    /// `announce` is given the holder and the seconds that are left, if there is a wait.
    pub async fn wait_for_lock(&self, announce: impl FnOnce(&str, u64)) -> Result<()> {
        let Some(first) = self.read_lock().await? else { return Ok(()) };
        announce(&first.holder, first.seconds_left);
        while self.read_lock().await?.is_some_and(|lock| lock.renewed_at == first.renewed_at) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// The host's lock, unless it is free or has expired.
    async fn read_lock(&self) -> Result<Option<HostLock>> {
        let script = format!(
            r#"held {LOCK_SECONDS} || exit 0
            echo "$renewed $(({LOCK_SECONDS} - age)) $(cat "$run/holder" 2>&1)""#
        );
        let printed = self.run_unguarded(&script).await?;
        let mut words = printed.splitn(3, ' ');
        let mut parse = || {
            Some(HostLock {
                renewed_at: words.next()?.parse().ok()?,
                seconds_left: words.next()?.parse().ok()?,
                holder: words.next()?.to_owned(),
            })
        };
        Ok(parse())
    }

    /// Removes all that any run left, uploaded programs included, and returns whether there was
    /// anything. Only with `force` does it break the lock of a run that is alive.
    pub async fn clean_up(&self, force: bool) -> Result<bool> {
        let any_build = "[0-9a-f]".repeat(BUILD_FOLDER_DIGITS);
        let script = format!(
            r#"dir=${{run%/*}}
            [ -e "$run" ] || [ -e "$dir/bin" ] || exit {NOTHING_TO_CLEAN}
            if ! {force} && held {LOCK_SECONDS}; then cat "$run/holder"; exit {HELD_BY_ANOTHER}; fi
            undo_all
            rm -rf "$dir"/bin/{any_build}
            rmdir "$dir/bin" "$dir" 2>/dev/null || true"#
        );
        let output = self.attempt_unguarded(&script).await?;
        let name = self.name();
        let printed = output.text();
        match output.status {
            0 => Ok(true),
            NOTHING_TO_CLEAN => Ok(false),
            HELD_BY_ANOTHER => bail!(
                "{name} is in use by {printed}, which is still running. \
                 Stop that run, or break it with --force"
            ),
            _ => bail!("{name}: {printed}. The scripts that failed are in {}", self.folder("undo")),
        }
    }
}
