//! Local test hosts: each is a set of namespaces, with its own OpenSSH server.
//!
//! The lab itself sits in private network, mount and PID namespaces. Its first process dies with
//! the one that started it, and the kernel then removes everything else.

#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod isolate;
#[cfg(target_os = "linux")]
mod sweeper;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use isolate::die_with;

/// Names the hosts file to the command that runs in a lab.
pub(crate) const HOSTS_VARIABLE: &str = "KEELHAUL_HOSTS";
/// The hidden command that is a lab's first process.
pub(crate) const INIT_COMMAND: &str = "lab-init";
pub(crate) const MAX_HOSTS: u8 = 64;

/// Programs that a lab needs on PATH, each with its Debian package.
pub(crate) const TOOLS: [(&str, &str); 7] = [
    ("ip", "iproute2"),
    ("nft", "nftables"),
    ("ping", "iputils-ping"),
    ("ssh-keygen", "openssh-client"),
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("mount", "mount"),
];

#[derive(Serialize, Deserialize)]
pub(crate) struct Lab {
    pub hosts: u8,
    pub sshd: PathBuf,
    /// The users that every host has beside root.
    pub users: BTreeSet<String>,
    pub command: Vec<OsString>,
}

#[cfg(target_os = "linux")]
impl Lab {
    /// Runs the command in a new lab and returns its exit code. No thread may have been started.
    pub fn run(&self) -> Result<u8> {
        let name = format!("lab{:08x}", fastrand::u32(..));
        let _sweeper = sweeper::Sweeper::start(&name)?;
        isolate::enter()?;
        let mut init = std::process::Command::new("/proc/self/exe");
        init.env(crate::host::LAB_VARIABLE, name);
        init.args([INIT_COMMAND, &std::process::id().to_string(), &serde_json::to_string(self)?]);
        isolate::supervise(&mut init)
    }

    /// The lab's first process: builds the hosts, then runs the command.
    pub fn init(&self, parent: u32) -> Result<u8> {
        isolate::become_init(parent)?;
        let hosts_file = hosts::build(self.hosts, &self.sshd, &self.users)?;
        let Some((program, arguments)) = self.command.split_first() else { return Ok(0) };
        let mut command = std::process::Command::new(program);
        isolate::supervise(command.args(arguments).env(HOSTS_VARIABLE, hosts_file))
    }
}

#[cfg(not(target_os = "linux"))]
impl Lab {
    pub fn run(&self) -> Result<u8> {
        anyhow::bail!("the lab needs Linux. Name Linux hosts with --hosts FILE")
    }

    pub fn init(&self, _parent: u32) -> Result<u8> {
        self.run()
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn die_with(_parent: u32) -> Result<()> {
    Ok(())
}
