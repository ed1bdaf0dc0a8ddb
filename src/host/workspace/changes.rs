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
        let undo_file = self.folder(&format!("undo/{name}"));
        let undo_once = format!("set -e\n{}\nrm -f {}\n", self.standalone(undo), quote(&undo_file));
        let mut script = write_script(&undo_file, &undo_once);
        if let Some(lease) = lease {
            script += &self.start_timer(name, &undo_file, lease);
        }
        script += apply;
        self.run(&script).await.map(drop)
    }

    pub async fn undo(&self, name: &str) -> Result<()> {
        self.run(&format!("undo {name}")).await.map(drop)
    }

    /// The script that starts a process which runs `undo_file`, until that succeeds, once the lease
    /// is over. The lease begins when the calling script ends, so that a slow `apply` is never
    /// undone while it is still running.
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
        format!("{define}trap ': >\"$run/{timer}/applied\"' EXIT\nstart {timer}\n")
    }
}
