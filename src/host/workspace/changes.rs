//! Changes to a host that can be undone.
//!
//! Every change is preceded by a script that undoes it, stored on the host. Healing, a fault's
//! timer, tear-down and `cleanup` all run those same scripts, so none of them depends on the
//! controller's memory.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::folder::Workspace;
use crate::host::script::{quote, write_script};
use crate::host::transport::SCRIPT_DEADLINE;

impl Workspace {
    /// Names a change, for [`Workspace::change`] and [`Workspace::undo`]. The names sort in the
    /// order in which they were given out, and tear-down undoes the last first.
    pub fn next_change(&self, label: &str) -> String {
        format!("{:06}-{label}", self.change_count.fetch_add(1, Ordering::Relaxed))
    }

    /// Stores `undo`, then runs `apply`. With a lease, the host undoes the change by itself
    /// after that long. `undo` must be safe to run twice, and when `apply` never ran.
    pub async fn change(
        &self,
        name: &str,
        apply: &str,
        undo: &str,
        lease: Option<Duration>,
    ) -> Result<()> {
        let script = self.store_undo(name, undo, lease) + &start_lease_on_exit(name) + apply;
        self.run(&script).await.map(drop)
    }

    /// The first half of [`Workspace::change`], for a change that several hosts make at once.
    pub async fn prepare_change(
        &self,
        name: &str,
        undo: &str,
        lease: Option<Duration>,
    ) -> Result<()> {
        self.run(&self.store_undo(name, undo, lease)).await.map(drop)
    }

    /// The second half of [`Workspace::change`]. It refuses a change that was undone meanwhile.
    pub async fn apply_change(&self, name: &str, apply: &str) -> Result<()> {
        let guard =
            format!("[ -e \"$run/undo/{name}\" ] || {{ echo 'it has expired'; exit 1; }}\n");
        self.run(&(guard + &start_lease_on_exit(name) + apply)).await.map(drop)
    }

    fn store_undo(&self, name: &str, undo: &str, lease: Option<Duration>) -> String {
        let undo_file = self.folder(&format!("undo/{name}"));
        let undo_once = format!("set -e\n{}\nrm -f {}\n", self.standalone(undo), quote(&undo_file));
        let mut script = write_script(&undo_file, &undo_once);
        if let Some(lease) = lease {
            script += &self.start_timer(name, &undo_file, lease);
        }
        script
    }

    pub async fn undo(&self, name: &str) -> Result<()> {
        self.run(&format!("undo {name}")).await.map(drop)
    }

    /// The script that starts a process which runs `undo_file`, until that succeeds, once the lease
    /// is over. The lease begins when the file `applied` appears.
    fn start_timer(&self, change: &str, undo_file: &str, lease: Duration) -> String {
        let timer = format!("timer-{change}");
        let command = format!(
            "for _ in $(seq {longest_apply}); do [ -e applied ] || sleep 1; done\n\
             sleep {lease}\n\
             until [ ! -e {undo_file} ] || sh {undo_file}; do sleep 5; done",
            longest_apply = SCRIPT_DEADLINE.as_secs() + 2,
            lease = lease.as_secs() + 1,
            undo_file = quote(undo_file)
        );
        let define = self.define(&timer, &command);
        format!("{define}start {timer}\n")
    }
}

/// The line that begins a change's lease, if it has one, when the script ends. So a slow `apply` is
/// never undone while it is still running.
fn start_lease_on_exit(change: &str) -> String {
    let timer = format!("\"$run/timer-{change}\"");
    format!("trap '[ ! -d {timer} ] || : >{timer}/applied' EXIT\n")
}
