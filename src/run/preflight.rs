//! Reaching the hosts, checking that they can take a run, and claiming them.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Run, Site, on_all, watch};
use crate::bundle::{HostFacts, MANIFEST};
use crate::nemesis::schedule::Move;
use crate::remote::{Host, Workspace};

/// What every run needs on a host, each with its Debian package.
const TOOLS: [(&str, &str); 4] = [
    ("ip", "iproute2"),
    ("ping", "iputils-ping"),
    ("setsid", "util-linux"),
    ("sha256sum", "coreutils"),
];

/// A host's addresses, resolved.
pub(super) struct Addresses {
    pub api: IpAddr,
    pub peer: IpAddr,
}

pub(super) async fn preflight(
    run: &Arc<Run>,
    site: &mut Site,
    workspaces: &[Workspace],
) -> Result<Vec<Addresses>> {
    site.manifest.hosts = run
        .unless_cancelled(on_all(workspaces.iter().map(|workspace| inspect(run, workspace))))
        .await?;
    run.bundle.write_json(MANIFEST, &site.manifest)?;
    let addresses = run.plan.hosts.hosts.iter().map(addresses).collect::<Result<_>>()?;

    let holder = format!(
        "the run of {} that {} started on {} at {:.0} (process {})",
        run.plan.scenario.name,
        std::env::var("USER").unwrap_or_else(|_| "a user".to_owned()),
        nix::unistd::gethostname().unwrap_or_default().to_string_lossy(),
        run.recorder.origin,
        std::process::id()
    );
    let cleanup = run.plan.hosts.cleanup_command();
    let claims = futures_util::future::join_all(
        workspaces.iter().map(|workspace| workspace.claim(&holder, &cleanup)),
    )
    .await;
    for (workspace, _) in workspaces.iter().zip(&claims).filter(|(_, claim)| claim.is_ok()) {
        site.claimed.push(workspace.clone());
        site.watchers.spawn(watch::lock(workspace.clone(), site.stop_watching.clone()));
    }
    claims.into_iter().collect::<Result<()>>()?;
    Ok(addresses)
}

async fn inspect(run: &Run, workspace: &Workspace) -> Result<HostFacts> {
    let for_faults = run.plan.moves.iter().flat_map(|step| match step {
        Move::Strike(strike) => strike.kind.tools,
        Move::Wait(_) => &[],
    });
    let mut script =
        "uname -r; uname -m\n[ -c /dev/net/tun ] || echo '/dev/net/tun (modprobe tun)'\n"
            .to_owned();
    for (tool, package) in TOOLS.iter().chain(for_faults).collect::<std::collections::BTreeSet<_>>()
    {
        script += &format!("command -v {tool} >/dev/null || echo '{tool} (package {package})'\n");
    }
    // A login shell may print something of its own first.
    let said = workspace.remote.run(&format!("echo; echo facts:; {script}")).await?;
    let lines: Vec<&str> = said.lines().skip_while(|line| *line != "facts:").skip(1).collect();
    let [kernel, architecture, missing @ ..] = &lines[..] else {
        bail!("{}: `uname` printed {said:?}", workspace.name())
    };
    if !missing.is_empty() {
        bail!("{} lacks {}. Install what is missing there", workspace.name(), missing.join(", "));
    }
    let clock = workspace.remote.read_clock().await?;
    Ok(HostFacts {
        name: workspace.name().to_owned(),
        address: workspace.remote.host.address.clone(),
        kernel: (*kernel).to_owned(),
        architecture: (*architecture).to_owned(),
        clock_offset: clock.offset,
        ssh_round_trip: clock.round_trip,
        ..HostFacts::default()
    })
}

fn addresses(host: &Host) -> Result<Addresses> {
    let resolve = |name: &str| {
        let found = (name, 0).to_socket_addrs().ok().and_then(|mut all| all.next());
        found.map(|address| address.ip()).with_context(|| {
            format!("{}: cannot resolve {name}; correct the hosts file", host.name)
        })
    };
    let (api, peer) = (resolve(&host.api)?, resolve(&host.peer)?);
    if api.is_unspecified() || (is_public(api) && !host.named_api) {
        bail!(
            "{}: its servers would listen on {api} with no authentication. Set `api` in the hosts file to a private address of this host, or to a public one to allow that",
            host.name
        );
    }
    Ok(Addresses { api, peer })
}

fn is_public(address: IpAddr) -> bool {
    match address {
        // 100.64.0.0/10 is for carriers' NAT, and is what many VPNs use.
        IpAddr::V4(v4) => {
            !(v4.is_private()
                || v4.is_loopback()
                || v4.is_link_local()
                || v4.to_bits() >> 22 == 0x191)
        }
        IpAddr::V6(v6) => !(v6.is_unique_local() || v6.is_loopback() || v6.is_unicast_link_local()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn public_addresses_are_told_from_private_ones() {
        let public = |text: &str| super::is_public(text.parse().unwrap());
        assert!(["203.0.113.7", "100.128.0.1", "2001:db8::1"].into_iter().all(public));
        assert!(
            !["10.1.2.3", "192.168.0.9", "100.64.0.1", "100.127.255.1", "fd00::1", "127.0.0.1"]
                .into_iter()
                .any(public)
        );
    }
}
