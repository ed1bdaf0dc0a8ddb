//! Building the lab's network and hosts, inside its namespaces.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::mount::{MsFlags, mount};

use crate::host::{HostEntry, HostsFile, LAB_VARIABLE};

/// This is on the lab's private /run, so nothing in it reaches the machine's disk.
const FOLDER: &str = "/run/keelhaul-lab";
const BOOT_TIMEOUT: Duration = Duration::from_secs(20);
/// Far above the ids of the machine's own users, whose files a lab's user is not to own.
const FIRST_USER_ID: u32 = 60_100;

fn address(host: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, 0, host)
}

/// Starts the hosts and returns the path of their hosts file.
pub(super) fn build(count: u8, sshd: &Path, users: &BTreeSet<String>) -> Result<PathBuf> {
    mount(Some("tmpfs"), "/run", Some("tmpfs"), MsFlags::empty(), Some("mode=755"))
        .context("cannot mount the lab's /run")?;
    for folder in ["/run/sshd", &format!("{FOLDER}/bin"), &format!("{FOLDER}/home")] {
        fs::create_dir_all(folder)?;
    }
    configure_sshd(sshd)?;
    write_accounts(users)?;
    shell(&format!(
        "ip link set lo up
        ip link add lab type bridge
        ip address add {}/24 dev lab
        ip link set lab up
        ssh-keygen -q -t ed25519 -N '' -C lab -f client.key",
        address(254)
    ))?;
    for host in 1..=count {
        start_host(host)?;
    }
    for host in 1..=count {
        await_sshd(host)?;
    }
    let entry = |host| HostEntry {
        name: Some(format!("n{host}")),
        address: Some(address(host).to_string()),
        ..HostEntry::default()
    };
    let file = HostsFile {
        lab: true,
        defaults: HostEntry {
            ssh_config: Some("none".into()),
            user: Some("root".to_owned()),
            key: Some(format!("{FOLDER}/client.key").into()),
            known_hosts: Some(format!("{FOLDER}/known_hosts").into()),
            ..HostEntry::default()
        },
        hosts: (1..=count).map(entry).collect(),
    };
    let path = Path::new(FOLDER).join("hosts.toml");
    fs::write(&path, toml::to_string(&file)?)?;
    Ok(path)
}

fn search_path() -> OsString {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/sbin:/sbin:/usr/bin:/bin");
    path
}

fn shell(script: &str) -> Result<()> {
    // The shell gets its own process group, so that Ctrl-C is not mistaken for a broken machine.
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(FOLDER).env("PATH", search_path()).process_group(0);
    let output = command.output().context("cannot run sh")?;
    if !output.status.success() {
        bail!(
            "cannot build the lab, which needs the kernel's bridge and veth devices: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(())
}

fn configure_sshd(sshd: &Path) -> Result<()> {
    let folder = Path::new(FOLDER);
    // sshd is copied, because a host's own mounts may hide the original.
    let sshd = sshd.canonicalize()?;
    fs::copy(&sshd, folder.join("bin/sshd"))?;
    let mut config = format!(
        "AuthorizedKeysFile {FOLDER}/client.key.pub\nStrictModes no\nUsePAM no\n\
         PasswordAuthentication no\nPermitRootLogin prohibit-password\n\
         MaxStartups 100\nSetEnv \"PATH={}\" {LAB_VARIABLE}={}\n",
        search_path().to_string_lossy().replace(['"', '\n'], ""),
        std::env::var(LAB_VARIABLE)?
    );
    // From OpenSSH 9.8 sshd is several programs, which an unpacked copy must be told the way to.
    for (helper, option) in [("sshd-session", "SshdSessionPath"), ("sshd-auth", "SshdAuthPath")] {
        let beside = sshd.with_file_name("../lib/openssh").join(helper);
        if beside.exists() {
            fs::copy(beside, folder.join("bin").join(helper))?;
            config += &format!("{option} {FOLDER}/bin/{helper}\n");
        }
    }
    fs::write(folder.join("sshd_config"), config)?;
    Ok(fs::write(folder.join("host.sh"), include_str!("host.sh"))?)
}

/// Writes the files that stand in for /etc/passwd and /etc/shadow on every host.
fn write_accounts(users: &BTreeSet<String>) -> Result<()> {
    let mut passwd =
        format!("root:x:0:0::{FOLDER}/home:/bin/sh\nsshd:x:100:100::/run/sshd:/bin/false\n");
    let others = users.iter().filter(|user| !["root", "sshd"].contains(&user.as_str()));
    for (id, user) in (FIRST_USER_ID..).zip(others) {
        passwd += &format!("{user}:x:{id}:{id}::/nonexistent:/bin/sh\n");
    }
    fs::write(format!("{FOLDER}/passwd"), passwd)?;
    Ok(fs::write(format!("{FOLDER}/shadow"), "root:*:::::::\n")?)
}

fn start_host(host: u8) -> Result<()> {
    let name = format!("n{host}");
    let address = address(host).to_string();
    shell(&format!(
        "ip netns add {name}
        ip link add {name} master lab up type veth peer name eth0 netns {name}
        ssh-keygen -q -t ed25519 -N '' -C {name} -f {name}.key
        echo {address} $(cat {name}.key.pub) >>known_hosts"
    ))?;
    let log = fs::File::create(format!("{FOLDER}/{name}.log"))?;
    // The host leaves the terminal's session, since Ctrl-C must leave it up for the heal.
    Command::new("setsid")
        .args(["nsenter", &format!("--net=/run/netns/{name}")])
        .args(["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"])
        .args(["sh", "host.sh", &name, &address, FOLDER])
        .current_dir(FOLDER)
        .env_clear()
        .env("PATH", search_path())
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .context("cannot run setsid, which is in the package util-linux")?;
    Ok(())
}

fn await_sshd(host: u8) -> Result<()> {
    let end = Instant::now() + BOOT_TIMEOUT;
    // Dialling before the host has its address would leave a failed ARP entry, and cost a second.
    let listening = || Path::new(&format!("{FOLDER}/n{host}.pid")).exists();
    let greets = || -> std::io::Result<()> {
        let mut stream = TcpStream::connect_timeout(&(address(host), 22).into(), BOOT_TIMEOUT)?;
        stream.set_read_timeout(Some(BOOT_TIMEOUT))?;
        stream.read_exact(&mut [0; 4])
    };
    while !(listening() && greets().is_ok()) {
        if Instant::now() > end {
            let log = fs::read_to_string(format!("{FOLDER}/n{host}.log")).unwrap_or_default();
            bail!(
                "sshd did not start on lab host n{host}: {}",
                log.lines().next().unwrap_or("it said nothing")
            );
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
