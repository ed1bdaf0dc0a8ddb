//! A process outside the lab that removes the lab's cgroups once the lab has ended.
//!
//! A cgroup is the one thing that a lab's hosts make which no namespace holds. If the lab is
//! killed, its hosts' timers die with it, and the kernel would keep the cgroup for ever.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::host::{LAB_VARIABLE, REMOVE_LAB_CPU_LIMITS};

pub(super) struct Sweeper(Child);

impl Sweeper {
    /// Must be called before this process enters the lab's namespaces.
    pub fn start(lab_name: &str) -> Result<Sweeper> {
        // Its input closes when this process ends, however that comes about.
        let script = format!("trap '' HUP INT TERM\nread -r _\n{REMOVE_LAB_CPU_LIMITS}");
        let child = Command::new("setsid")
            .args(["sh", "-c", "eval \"$script\"", "keelhaul-lab-sweeper"])
            .env("script", script)
            .env(LAB_VARIABLE, lab_name)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run setsid, which is in the package util-linux")?;
        Ok(Sweeper(child))
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        // Waiting closes its input first. It fails only if the sweeper has already been reaped.
        let _ = self.0.wait();
    }
}
