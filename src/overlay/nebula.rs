//! Nebula, with certificates made for one run and no lighthouse, so that dropping one node
//! cannot affect the others.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::{Member, Settings};
use crate::remote::Program;

/// The daemon's name in a host's workspace.
pub(crate) const PROCESS: &str = "nebula";
const DEVICE: &str = "keelhaul0";
/// Worse than any real route, so it takes effect only while the device is gone.
const FALLBACK_METRIC: u32 = 4277;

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

/// The configuration of member `index`. `underlay` has each member's address below the overlay.
pub(crate) fn configuration(index: usize, members: &[Member], underlay: &[SocketAddr]) -> String {
    let others = members.iter().zip(underlay).enumerate().filter(|(other, _)| *other != index);
    let map: Map<String, Value> =
        others.map(|(_, (member, under))| (member.address.to_string(), json!([under]))).collect();
    let anything = json!([{"port": "any", "proto": "any", "host": "any"}]);
    // JSON is YAML.
    let config = json!({
        "pki": {"ca": "ca.crt", "cert": "host.crt", "key": "host.key"},
        "static_host_map": map,
        "lighthouse": {"am_lighthouse": false, "hosts": []},
        "listen": {"host": underlay[index].ip(), "port": underlay[index].port()},
        "tun": {"dev": DEVICE},
        "firewall": {"outbound": anything, "inbound": anything},
    });
    format!("{config:#}\n")
}

pub(crate) async fn start(
    member: &Member,
    settings: &Settings,
    daemon: &Program,
    files: &Files,
) -> Result<()> {
    let (workspace, network) = (&member.workspace, settings.network.trunc());
    let taken = workspace
        .run(&format!("ip -4 route show root {network}; ip -4 route show match {network}"))
        .await?;
    // A default route, or the halves with which a VPN replaces it, covers every range.
    let catch_all = |route: &&str| route.contains("default") || route.contains("/1 ");
    if let Some(route) = taken.lines().find(|route| !catch_all(route)) {
        bail!(
            "{}: {network} is in use here ({route}). Set overlay.network to a free range",
            member.name()
        );
    }
    // While the daemon is down, the overlay's traffic would otherwise leave by the default route.
    let route = format!("unreachable {network} metric {FALLBACK_METRIC}");
    let undo = format!(
        "! ip route show {network} | grep -q 'metric {FALLBACK_METRIC}' || ip route del {route}"
    );
    workspace
        .change(&workspace.next_change("route"), &format!("ip route add {route}"), &undo, None)
        .await?;
    let command = [workspace.remote.path_of(daemon), "-config".to_owned(), "config.yml".to_owned()];
    workspace.launch(PROCESS, &command, files).await
}

/// The scripts that take the overlay down on a host and bring it back. Faults may overlap, so
/// each leaves a mark, and the last one to end starts the daemon.
pub(crate) fn down_and_up(fault: &str) -> (String, String) {
    let marks = format!("\"$run/{PROCESS}\"/down");
    let down = format!("touch {marks}-{fault}\nstop {PROCESS} TERM");
    let up = format!("rm -f {marks}-{fault}\nset -- {marks}-*\n[ -e \"$1\" ] || start {PROCESS}");
    (down, up)
}
