//! Launching a process on a host, and reading its log and its exit status.
//!
//! `process.sh` supervises it from then on, through files in the folder `$run/NAME`.

use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::folder::Workspace;
use crate::host::script::{make_private_folder, quote, write_script};

/// A process's mark is drawn from numbers that nobody would choose as a limit. See process.sh.
const MARKS: Range<u32> = 1 << 30..1 << 31;
/// The most of a log that one poll fetches.
const LOG_CHUNK_BYTES: usize = 4 << 20;

/// What one poll of a process found.
pub(crate) struct ProcessPoll {
    /// Its exit status, once it has ended.
    pub exit: Option<i32>,
    /// Its log, from the offset that was asked for.
    pub log: Vec<u8>,
}

impl Workspace {
    /// The script that sets the command which the shell function `start` runs for a process.
    pub fn define(&self, process: &str, command: &str) -> String {
        let folder = self.folder(process);
        let write_command = write_script(&format!("{folder}/command"), command);
        format!("{}{write_command}", make_private_folder(&folder))
    }

    /// The script that runs `apply` a moment after it has itself ended, for a change that cuts SSH.
    pub fn delayed(&self, process: &str, apply: &str) -> String {
        self.in_background(process, &format!("sleep 0.5\n{apply}"))
    }

    /// The script that starts `script`, which may use the shell functions, as a process of the run.
    pub fn in_background(&self, process: &str, script: &str) -> String {
        let command = format!("set -e\n{}", self.standalone(script));
        format!("{}start {process}", self.define(process, &command))
    }

    /// Writes a process's files, given as names and contents, into its folder, and starts
    /// `command` there. Tear-down kills it.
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
        let undo = format!("stop {process} KILL");
        self.change(&self.next_change(process), &script, &undo, None).await
    }

    /// The script that has `start` mark a process, so that its children are paused and killed too.
    fn mark(&self, process: &str) -> String {
        let folder = self.folder(process);
        let mark_file = quote(&format!("{folder}/mark"));
        let mark = fastrand::u32(MARKS);
        let kill_family = self.standalone(&format!("kill_family {process}"));
        let write_killer = write_script(&format!("{folder}/kill-family"), &kill_family);
        format!("[ -e {mark_file} ] || echo {mark} >{mark_file}\n{write_killer}")
    }

    /// How many bytes a process has logged.
    pub async fn log_length(&self, process: &str) -> Result<u64> {
        let script = format!(r#"wc -c 2>/dev/null <"$run/{process}/log" || echo 0"#);
        let printed = self.run_unguarded(&script).await?;
        printed.parse().with_context(|| format!("{}: {printed} is no length", self.name()))
    }

    /// A process's log from byte `offset` on, as soon as there is any, or nothing after a second.
    pub async fn await_log(&self, process: &str, offset: u64) -> Result<Vec<u8>> {
        // The first `tail` sleeps until the log grows, and ends when `head` has gone.
        let script = format!(
            r#"log="$run/{process}/log"
            timeout 1 tail -c +{first} -F -s 0.02 "$log" 2>/dev/null | head -c 1 >/dev/null
            tail -c +{first} "$log" 2>/dev/null | head -c {LOG_CHUNK_BYTES}"#,
            first = offset + 1
        );
        Ok(self.attempt_unguarded(&script).await?.bytes)
    }

    /// Asks whether a process has ended, and reads its log from byte `offset` on.
    pub async fn poll_process(&self, process: &str, offset: u64) -> Result<ProcessPoll> {
        // The status is read first, so that the log of a process known to have ended is whole.
        let script = format!(
            r#"read -r status 2>/dev/null <"$run/{process}/exit" || status=
            echo "$status"
            tail -c +{} "$run/{process}/log" 2>/dev/null | head -c {LOG_CHUNK_BYTES}"#,
            offset + 1
        );
        let output = self.attempt_unguarded(&script).await?;
        let newline = memchr::memchr(b'\n', &output.bytes).filter(|_| output.status == 0);
        let Some(newline) = newline else {
            bail!("{}: cannot read the log of {process}: {}", self.name(), output.text());
        };
        let exit = String::from_utf8_lossy(&output.bytes[..newline]).parse().ok();
        Ok(ProcessPoll { exit, log: output.bytes[newline + 1..].to_vec() })
    }
}
