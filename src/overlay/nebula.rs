//! Nebula, with certificates made for one run and no lighthouse, so that dropping one node
//! cannot affect the others.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value, json};

use super::device::DEVICE;
use super::member::{Member, Switch};
use super::nebula_validity::Authority;
use super::settings::Settings;
use crate::host::{Program, Release, quote};
use crate::ids::{NodeId, PerNode};

/// The daemon's name in a host's workspace.
pub(crate) const PROCESS: &str = "nebula";

/// One member's files: names and contents.
pub(crate) type Files = Vec<(String, String)>;

/// Signs a certificate for each member's address. The authority's key never leaves the controller.
pub(crate) fn certificates(
    tool: &Path,
    settings: &Settings,
    addresses: &[IpAddr],
) -> Result<PerNode<Files>> {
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

    let read = |file: &str| std::fs::read_to_string(folder.path().join(file));
    let authority = Authority::widened(&read("ca.crt")?, &read("ca.key")?)?;
    let sign = |(number, address): (usize, &IpAddr)| {
        let name = format!("m{number}");
        let address = format!("{address}/{}", settings.network.prefix_len());
        succeed(&[&["sign", "-name", &name, "-ip", &address], version].concat())?;
        Ok(vec![
            ("ca.crt".to_owned(), authority.certificate()),
            ("host.crt".to_owned(), authority.widen(&read(&format!("{name}.crt"))?)?),
            ("host.key".to_owned(), read(&format!("{name}.key"))?),
        ])
    };
    addresses.iter().enumerate().map(sign).collect()
}

/// The configuration of one member. `underlay` has each member's address below the overlay,
/// which behind a NAT is not the one to `listen` on.
pub(crate) fn configuration(
    node: NodeId,
    members: &PerNode<Member>,
    underlay: &PerNode<SocketAddr>,
    listen: IpAddr,
) -> String {
    let entry = |other: NodeId| (members[other].address.to_string(), json!([underlay[other]]));
    let map: Map<String, Value> =
        members.keys().filter(|&other| other != node).map(entry).collect();
    let anything = json!([{"port": "any", "proto": "any", "host": "any"}]);
    // JSON is YAML.
    let config = json!({
        "pki": {"ca": "ca.crt", "cert": "host.crt", "key": "host.key"},
        "static_host_map": map,
        "lighthouse": {"am_lighthouse": false, "hosts": []},
        "listen": {"host": listen, "port": underlay[node].port()},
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

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};

    use super::*;

    #[test]
    fn nebulas_own_tool_accepts_certificates_that_cover_the_longest_clock_jump() {
        let tool = crate::scenario::programs::find("nebula-cert", "Run scripts/setup").unwrap();
        let folder = tempfile::tempdir().unwrap();
        let files = certificates(&tool, &Settings::default(), &[[198, 18, 77, 1].into()]).unwrap();
        for (name, content) in &files[NodeId::FIRST] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let run = |arguments: &[&str]| {
            let output = Command::new(&tool).args(arguments).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            output.stdout
        };
        run(&["verify", "-ca", "ca.crt", "-crt", "host.crt"]);

        let longest_jump = SignedDuration::from_hours(366 * 24);
        for file in ["ca.crt", "host.crt"] {
            let printed: Value =
                serde_json::from_slice(&run(&["print", "-json", "-path", file])).unwrap();
            // From 1.10 the tool prints a list of certificates.
            let details = &printed.get(0).unwrap_or(&printed)["details"];
            let time = |key: &str| details[key].as_str().unwrap().parse::<Timestamp>().unwrap();
            assert!(time("notBefore") < Timestamp::now() - longest_jump, "{details}");
            assert!(time("notAfter") > Timestamp::now() + longest_jump, "{details}");
        }
    }
}
