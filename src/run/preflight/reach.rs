//! Whether the controller can reach a host's APIs, and the host can reach the other hosts.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::time::Duration;

use super::check::Check;
use crate::host::{Remote, Workspace};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Nothing listens at the address yet. A refusal comes from the host, and so shows an open way.
pub(super) async fn is_reachable(address: SocketAddr) -> bool {
    let dial = move || match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::ConnectionRefused,
    };
    tokio::task::spawn_blocking(dial).await.unwrap_or(false)
}

pub(super) async fn check_api(remote: &Remote, address: SocketAddr, needs_tunnel: bool) -> Check {
    if !needs_tunnel {
        return Check::ok("api", format!("{address}, reached directly"));
    }
    // Any address shows whether sshd forwards, and an overlay that the run makes has no route yet.
    let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    if remote.permits_route_to(loopback).await.unwrap_or(true) {
        return Check::ok("api", format!("{address}, through an SSH tunnel"));
    }
    let text = format!(
        "{address} needs a tunnel, which its sshd forbids. \
         Set AllowTcpForwarding there, or the host's `api`"
    );
    Check::failed("api", text)
}

/// Many networks drop pings, so silence is only a warning. A run proves its links as it starts.
pub(super) async fn check_peers(workspace: &Workspace, peers: &[(String, IpAddr)]) -> Check {
    let mut script = String::new();
    for (name, address) in peers.iter().filter(|(name, _)| name != workspace.name()) {
        script += &format!(
            "{{ ping -n -c 1 -w 2 {address} >/dev/null 2>&1 || echo '{name} at {address}'; }} &\n"
        );
    }
    match workspace.remote.run(&(script + "wait")).await {
        Ok(silent) if silent.is_empty() => Check::ok("peers", "it reaches the other hosts"),
        Ok(silent) => {
            let text = format!(
                "no ping came back from {}. \
                 Unless a firewall drops only pings, set the hosts' `peer`",
                silent.replace('\n', ", ")
            );
            Check::warning("peers", text)
        }
        Err(error) => Check::failed("peers", format!("{error:#}")),
    }
}
