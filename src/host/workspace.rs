//! A run's folder on a host: its lock, its processes, and how to undo each change that it made.
//!
//! Every change is preceded by a script that undoes it, stored on the host. Healing, a fault's
//! timer, tear-down and `cleanup` all run those same scripts, so none depends on the controller's
//! memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};

use super::{DEADLINE, Output, Remote, quote, write_script};

/// A lock that is not renewed for this long has expired.
const LOCK_SECONDS: u64 = 30;
const FUNCTIONS: &str = concat!(include_str!("process.sh"), include_str!("workspace.sh"));
/// A process's mark is drawn from numbers that nobody would choose as a limit. See process.sh.
const MARKS: std::ops::Range<u32> = 1 << 30..1 << 31;
const LOST: &str = "this run no longer holds the host";
/// The most that one look at a log fetches.
const LOG_CHUNK_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Workspace {
    pub remote: Remote,
    changes: Arc<AtomicUsize>,
    /// Tells our hold on the host from another run's.
    token: u64,
}

/// One look at a process.
pub(crate) struct Process {
    /// Its exit status, once it has ended.
    pub exit: Option<i32>,
    /// What its log has gained.
    pub log: Vec<u8>,
}

struct Lock {
    /// The host's uptime in seconds at the last renewal.
    renewed: u64,
    seconds_left: u64,
    holder: String,
}

impl Workspace {
    pub const RENEW_EVERY: Duration = Duration::from_secs(LOCK_SECONDS / 6);

    pub fn new(remote: Remote) -> Workspace {
        Workspace { remote, changes: Arc::default(), token: fastrand::u64(..) }
    }

    pub fn name(&self) -> &str {
        self.remote.name()
    }

    /// The folder of one process.
    pub fn folder(&self, process: &str) -> String {
        format!("{}/run/{process}", self.remote.host.dir)
    }

    fn script(&self, body: &str) -> String {
        let run = quote(&format!("{}/run", self.remote.host.dir));
        format!("run={run}\n{FUNCTIONS}\n{body}")
    }

    /// Runs a script that may use `$run` and the shell [`FUNCTIONS`], if the host is ours.
    pub async fn run(&self, body: &str) -> Result<String> {
        self.remote.run(&self.script(&self.guarded(body))).await
    }

    /// The same for a script whose failure is an answer.
    pub async fn attempt(&self, body: &str) -> Result<Output> {
        self.execute(&self.guarded(body)).await
    }

    fn guarded(&self, body: &str) -> String {
        format!("owned_by {} || {{ echo '{LOST}'; exit 126; }}\n{body}", self.token)
    }

    async fn execute(&self, body: &str) -> Result<Output> {
        self.remote.execute(&self.script(body), DEADLINE).await
    }

    /// Takes the host for one run, clearing away a run whose lock has expired.
    pub async fn claim(&self, holder: &str, cleanup: &str) -> Result<()> {
        let output = self
            .execute(&format!(
                r#"(umask 077 && mkdir -p "${{run%/*}}")
                if [ -e "$run/unhealed" ]; then cat "$run/unhealed"; exit 11; fi
                if [ -e "$run/renewed" ] && ! held {LOCK_SECONDS}; then undo_all || exit 11; fi
                if [ -e "$run" ] || ! mkdir -m 700 "$run"; then cat "$run/holder"; exit 10; fi
                renew
                mkdir "$run/undo"
                echo {} >"$run/owner"
                echo {} >"$run/holder""#,
                self.token,
                quote(holder)
            ))
            .await?;
        let (name, said) = (self.name(), output.text());
        match output.status {
            0 => Ok(()),
            10 => bail!(
                "{name} is in use by {said}. Wait for that run or, if it is dead, run: {cleanup}"
            ),
            11 => bail!("{name} may still hold a fault of an earlier run ({said}). Run: {cleanup}"),
            _ => bail!(
                "{name}: cannot use {}: {said}. Set `dir` in the hosts file",
                self.remote.host.dir
            ),
        }
    }

    /// Who has the host or left it unhealed, if anyone.
    pub async fn occupant(&self) -> Result<Option<String>> {
        let output = self.execute(r#"[ -e "$run" ] || exit 0; cat "$run/unhealed" 2>/dev/null || cat "$run/holder"; exit 10"#).await?;
        Ok((output.status != 0).then(|| output.text()))
    }

    /// Says whether the host is still ours.
    pub async fn renew(&self) -> Result<bool> {
        Ok(self.execute(&format!("owned_by {} || exit 10; renew", self.token)).await?.status != 10)
    }

    /// Names a change, for [`Workspace::change`] and [`Workspace::undo`].
    pub fn next_change(&self, label: &str) -> String {
        format!("{:06}-{label}", self.changes.fetch_add(1, Ordering::Relaxed))
    }

    /// Stores `undo`, then runs `apply`. With a lease, the host undoes the change by itself
    /// after that long. `undo` must be safe to run twice, and when `apply` never ran.
    pub async fn change(
        &self,
        id: &str,
        apply: &str,
        undo: &str,
        lease: Option<Duration>,
    ) -> Result<()> {
        let file = self.folder(&format!("undo/{id}"));
        let undo = format!("set -e\n{}\nrm -f {}\n", self.script(undo), quote(&file));
        let mut script = write_script(&file, &undo);
        if let Some(lease) = lease {
            let timer = format!("timer-{id}");
            let command = format!(
                "for _ in $(seq {}); do [ -e applied ] || sleep 1; done\nsleep {}\nuntil [ ! -e {2} ] || sh {2}; do sleep 5; done",
                DEADLINE.as_secs() + 2,
                lease.as_secs() + 1,
                quote(&file)
            );
            script += &self.define(&timer, &command);
            // The lease runs from the end of `apply`, which must not outlast its own undoing.
            script += &format!("trap ': >\"$run/{timer}/applied\"' EXIT\nstart {timer}\n");
        }
        self.run(&(script + apply)).await.map(drop)
    }

    pub async fn undo(&self, id: &str) -> Result<()> {
        self.run(&format!("undo {id}")).await.map(drop)
    }

    /// The script that sets what `start` runs for a process.
    pub fn define(&self, process: &str, command: &str) -> String {
        let folder = self.folder(process);
        format!(
            "mkdir -p {}\n{}",
            quote(&folder),
            write_script(&format!("{folder}/command"), command)
        )
    }

    /// Starts `apply` a moment after this returns, for a change that cuts SSH itself.
    pub fn delayed(&self, process: &str, apply: &str) -> String {
        self.define(process, &format!("set -e\nsleep 0.5\n{}", self.script(apply)))
            + &format!("start {process}")
    }

    /// Writes a process's files into its folder, and starts `command` there.
    pub async fn launch(
        &self,
        process: &str,
        command: &str,
        files: &[(String, String)],
    ) -> Result<()> {
        let mut script = self.define(process, command);
        for (name, content) in files {
            script += &write_script(&format!("{}/{name}", self.folder(process)), content);
        }
        script += &self.mark(process);
        script += &format!("start {process}");
        self.change(&self.next_change(process), &script, &format!("stop {process} KILL"), None)
            .await
    }

    /// The script that has `start` mark a process, so that its children are paused and killed too.
    fn mark(&self, process: &str) -> String {
        let folder = self.folder(process);
        let file = quote(&format!("{folder}/mark"));
        let kill_family = self.script(&format!("kill_family {process}"));
        format!(
            "[ -e {file} ] || echo {} >{file}\n{}",
            fastrand::u32(MARKS),
            write_script(&format!("{folder}/kill-family"), &kill_family)
        )
    }

    /// Looks at a process, and reads its log from byte `offset` on.
    pub async fn look(&self, process: &str, offset: u64) -> Result<Process> {
        // The status comes first: the log of a process known to have ended is then whole.
        let output = self
            .execute(&format!(
                r#"if read -r status 2>/dev/null <"$run/{process}/exit"; then echo "$status"; else echo; fi
                tail -c +{} "$run/{process}/log" 2>/dev/null | head -c {LOG_CHUNK_BYTES}"#,
                offset + 1
            ))
            .await?;
        let (0, Some(at)) = (output.status, memchr::memchr(b'\n', &output.bytes)) else {
            bail!("{}: cannot read the log of {process}: {}", self.name(), output.text());
        };
        let exit = String::from_utf8_lossy(&output.bytes[..at]).parse().ok();
        Ok(Process { exit, log: output.bytes[at + 1..].to_vec() })
    }

    /// Keeps later runs off this host until it has been cleaned up.
    pub async fn mark_unhealed(&self, what: &str) -> Result<()> {
        let mark = format!(
            r#"[ ! -e "$run/owner" ] || owned_by {} || exit 0; mkdir -p "$run"; rm -f "$run/renewed"; echo {} >"$run/unhealed""#,
            self.token,
            quote(what)
        );
        self.remote.run(&self.script(&mark)).await.map(drop)
    }

    /// Undoes everything and gives the host up. Uploaded programs stay, for the next run.
    pub async fn release(&self) -> Result<()> {
        let release = format!(
            r#"owned_by {} || exit 0; undo_all; rmdir "${{run%/*}}" 2>/dev/null || true"#,
            self.token
        );
        self.remote.run(&self.script(&release)).await.map(drop)
    }

    /// Waits until the lock of a dead run expires, or until a renewal shows that the run is alive.
    /// `announce` is given the holder and the seconds that are left, if there is a wait.
    pub async fn wait_for_lock(&self, announce: impl FnOnce(&str, u64)) -> Result<()> {
        let Some(first) = self.lock().await? else { return Ok(()) };
        announce(&first.holder, first.seconds_left);
        while self.lock().await?.is_some_and(|lock| lock.renewed == first.renewed) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// The host's lock, unless it is free or has expired.
    async fn lock(&self) -> Result<Option<Lock>> {
        let look = format!(
            r#"held {LOCK_SECONDS} || exit 0
            echo "$renewed $(({LOCK_SECONDS} - age)) $(cat "$run/holder" 2>&1)""#
        );
        let said = self.remote.run(&self.script(&look)).await?;
        let parse = || {
            let mut words = said.splitn(3, ' ');
            Some(Lock {
                renewed: words.next()?.parse().ok()?,
                seconds_left: words.next()?.parse().ok()?,
                holder: words.next()?.to_owned(),
            })
        };
        Ok(parse())
    }

    /// Removes all that any run left, uploaded programs included, and says whether there was any.
    pub async fn clean_up(&self, force: bool) -> Result<bool> {
        let output = self
            .execute(&format!(
                r#"dir=${{run%/*}}
                [ -e "$run" ] || [ -e "$dir/bin" ] || exit 12
                if ! {force} && held {LOCK_SECONDS}; then cat "$run/holder"; exit 10; fi
                undo_all
                rm -rf "$dir"/bin/{}
                rmdir "$dir/bin" "$dir" 2>/dev/null || true"#,
                "[0-9a-f]".repeat(16)
            ))
            .await?;
        let (name, said) = (self.name(), output.text());
        match output.status {
            0 => Ok(true),
            12 => Ok(false),
            10 => bail!(
                "{name} is in use by {said}, which is still running. Stop that run, or break it with --force"
            ),
            _ => bail!("{name}: {said}. The scripts that failed are in {}", self.folder("undo")),
        }
    }
}
