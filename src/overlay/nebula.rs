//! Nebula, with certificates made for one run and no lighthouse, so that dropping one node
//! cannot affect the others.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::{DEVICE, Member, Settings, Switch};
use crate::remote::{Program, Release, quote};

/// The daemon's name in a host's workspace.
pub(crate) const PROCESS: &str = "nebula";

/// One member's files: names and contents.
pub(crate) type Files = Vec<(String, String)>;

/// Signs a certificate for each member. The authority's key never leaves the controller.
pub(crate) fn certificates(
    tool: &Path,
    settings: &Settings,
    members: &[Member],
) -> Result<Vec<Files>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let run = |arguments: &[&str]| {
        let output = Command::new(tool).args(arguments).current_dir(folder.path()).output();
        output.with_context(|| format!("cannot run {}", tool.display()))
    };
    let succeed = |arguments: &[&str]| {
        let output = run(arguments)?;
        if !output.status.success() {
            bail!("{} failed: {}", tool.display(), String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(())
    };
    // From 1.10 the tool makes certificates that older daemons reject, unless told otherwise.
    let help = run(&["ca", "-h"])?;
    let versioned =
        String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("-version");
    let version: &[&str] = if versioned { &["-version", "1"] } else { &[] };
    succeed(&[&["ca", "-name", "keelhaul"], version].concat())?;

    let sign = |(number, member): (usize, &Member)| {
        let (name, address) =
            (format!("m{number}"), format!("{}/{}", member.address, settings.network.prefix_len()));
        succeed(&[&["sign", "-name", &name, "-ip", &address], version].concat())?;
        let files = [
            ("ca.crt", "ca.crt"),
            ("host.crt", &format!("{name}.crt")),
            ("host.key", &format!("{name}.key")),
        ];
        let read = |(name, file): (&str, &str)| {
            Ok((name.to_owned(), std::fs::read_to_string(folder.path().join(file))?))
        };
        files.into_iter().map(read).collect()
    };
    members.iter().enumerate().map(sign).collect()
}

/// The configuration of member `index`. `underlay` has each member's address below the overlay,
/// which behind a NAT is not the one to `listen` on.
pub(crate) fn configuration(
    index: usize,
    members: &[Member],
    underlay: &[SocketAddr],
    listen: IpAddr,
) -> String {
    let others = members.iter().zip(underlay).enumerate().filter(|(other, _)| *other != index);
    let map: Map<String, Value> =
        others.map(|(_, (member, under))| (member.address.to_string(), json!([under]))).collect();
    let anything = json!([{"port": "any", "proto": "any", "host": "any"}]);
    // JSON is YAML.
    let config = json!({
        "pki": {"ca": "ca.crt", "cert": "host.crt", "key": "host.key"},
        "static_host_map": map,
        "lighthouse": {"am_lighthouse": false, "hosts": []},
        "listen": {"host": listen, "port": underlay[index].port()},
        "tun": {"dev": DEVICE},
        "firewall": {"outbound": anything, "inbound": anything},
    });
    format!("{config:#}\n")
}

pub(crate) async fn start(member: &Member, daemon: &Program, files: &Files) -> Result<()> {
    let daemon = quote(&member.workspace.remote.path_of(daemon));
    member
        .workspace
        .launch(PROCESS, &format!("TZ=UTC exec {daemon} -config config.yml"), files)
        .await
}

pub(crate) fn switch() -> Switch {
    Switch { down: format!("stop {PROCESS} TERM"), up: format!("start {PROCESS}") }
}

pub(crate) fn release(version: &str, architecture: &str) -> Release {
    Release {
        site: "https://github.com/slackhq/nebula/releases/download".to_owned(),
        folder: format!("v{version}"),
        archive: format!(
            "nebula-linux-{}.tar.gz",
            if architecture == "arm" { "arm-7" } else { architecture }
        ),
        sums: "SHASUM256.txt".to_owned(),
    }
}
