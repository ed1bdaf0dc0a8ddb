//! Entering the lab's private namespaces, and tying their life to the calling process.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, User, getegid, geteuid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

/// sshd switches to an unprivileged user, so a lab without root needs more ids than its own.
const MAPPED_IDS: u32 = 65_535;

/// Moves this process into new namespaces. Its next child is the first of the new PID namespace.
pub(super) fn enter() -> Result<()> {
    std::fs::File::options().read(true).write(true).open("/dev/net/tun").context(
        "the lab needs /dev/net/tun. As root: modprobe tun && chmod 666 /dev/net/tun \
         (in Docker: --device /dev/net/tun)",
    )?;
    if !geteuid().is_root() {
        become_root()?;
    }
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWPID)
        .context("cannot make the lab's namespaces. In a container, start it with --privileged")?;
    // Without this, the lab's mounts would show on the machine.
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .context("cannot make the lab's mounts private")
}

/// Becomes root of a new user namespace.
fn become_root() -> Result<()> {
    let apparmor =
        std::fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    if apparmor.is_ok_and(|setting| setting.trim() == "1") {
        bail!(
            "AppArmor forbids unprivileged user namespaces. Run as root, or as root: \
             sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        );
    }
    let uid_map = format!("0 {} 1 1 {} {MAPPED_IDS}", geteuid(), subordinate_ids("/etc/subuid")?);
    let gid_map = format!("0 {} 1 1 {} {MAPPED_IDS}", getegid(), subordinate_ids("/etc/subgid")?);
    let pid = std::process::id();
    which::which("newuidmap").map_err(|_| {
        anyhow!("a lab without root needs newuidmap. As root: apt-get install uidmap")
    })?;
    // The maps can only be written from outside the namespace, so their writer starts first.
    let map = format!("read -r _ && newuidmap {pid} {uid_map} && newgidmap {pid} {gid_map}");
    let mut mapper = Command::new("sh")
        .args(["-c", &map])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    unshare(CloneFlags::CLONE_NEWUSER).context(
        "cannot make a user namespace. Run as root, or as root: \
         sysctl user.max_user_namespaces=15000",
    )?;
    mapper.stdin.take().context("the id mapper has no input")?.write_all(b"\n")?;
    let mapped = mapper.wait_with_output()?;
    if !mapped.status.success() {
        bail!("cannot map ids for the lab: {}", String::from_utf8_lossy(&mapped.stderr).trim());
    }
    Ok(())
}

/// The first id of this user's range in `file`.
fn subordinate_ids(file: &str) -> Result<u32> {
    let uid = geteuid().to_string();
    let name = User::from_uid(geteuid()).ok().flatten().map_or(uid.clone(), |user| user.name);
    let first_id = |line: &str| {
        let [owner, first, count] = line.split(':').collect::<Vec<_>>()[..] else { return None };
        let fits = (owner == name || owner == uid) && count.parse::<u32>().ok()? >= MAPPED_IDS;
        first.parse().ok().filter(|_| fits)
    };
    std::fs::read_to_string(file).unwrap_or_default().lines().find_map(first_id).with_context(
        || {
            format!(
                "a lab without root needs a range for {name} in {file}. As root: \
             usermod --add-subuids 200000-265535 --add-subgids 200000-265535 {name}"
            )
        },
    )
}

/// Has the kernel kill this process when its parent ends.
pub(crate) fn die_with(parent: u32) -> Result<()> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
    // The parent may have died just before that call. /proc shows that even from within
    // a new PID namespace.
    if !std::fs::read_to_string("/proc/self/status")?.contains(&format!("\nPPid:\t{parent}\n")) {
        bail!("the process that started the lab is gone");
    }
    Ok(())
}

/// Arranges to die with `parent`, and mounts the lab's own /proc.
pub(super) fn become_init(parent: u32) -> Result<()> {
    if std::process::id() != 1 {
        bail!("this command is started by `keelhaul lab`");
    }
    die_with(parent)?;
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, None::<&str>)
        .context("cannot mount the lab's /proc. In a container, start it with --privileged")
}

/// Runs a command, passing signals on and reaping orphans, and returns its exit code.
pub(super) fn supervise(command: &mut Command) -> Result<u8> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGCHLD])?;
    let started =
        command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let child = Pid::from_raw(i32::try_from(started.id())?);
    for signal in signals.forever() {
        if signal != SIGCHLD {
            kill(child, Signal::try_from(signal)?)?;
        }
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG))? {
                WaitStatus::Exited(pid, code) if pid == child => return Ok(code as u8),
                WaitStatus::Signaled(pid, signal, _) if pid == child => {
                    return Ok(128 + signal as u8);
                }
                WaitStatus::StillAlive => break,
                _ => {}
            }
        }
    }
    bail!("the lab stopped receiving signals")
}
