//! The kernel's WireGuard. Each host makes its own key, which never leaves it.

use std::net::SocketAddr;

use anyhow::Result;

use super::device::DEVICE;
use super::member::{Member, Switch};
use super::settings::Settings;
use crate::host::{Workspace, write_script};
use crate::ids::{NodeId, PerNode};

const FOLDER: &str = "wireguard";

/// Going down deletes the device with its address and route, as `wg-quick` does.
pub(crate) fn switch(address: std::net::IpAddr, settings: &Settings) -> Switch {
    let up = format!(
        r#"ip link show {DEVICE} >/dev/null 2>&1 || ip link add {DEVICE} type wireguard
        wg setconf {DEVICE} "$run/{FOLDER}/config"
        wg set {DEVICE} private-key "$run/{FOLDER}/key"
        ip address replace {address}/{} dev {DEVICE}
        ip link set {DEVICE} up"#,
        settings.network.prefix_len()
    );
    Switch { down: format!("! ip link show {DEVICE} >/dev/null 2>&1 || ip link del {DEVICE}"), up }
}

/// Returns the public key.
pub(crate) async fn make_key(workspace: &Workspace) -> Result<String> {
    let script = format!(
        r#"umask 077; mkdir -p "$run/{FOLDER}"; wg genkey | tee "$run/{FOLDER}/key" | wg pubkey"#
    );
    Ok(workspace.run(&script).await?.lines().last().unwrap_or_default().to_owned())
}

/// The configuration of one member. `underlay` has each member's address below the overlay.
pub(crate) fn configuration(
    node: NodeId,
    members: &PerNode<Member>,
    underlay: &PerNode<SocketAddr>,
    keys: &PerNode<String>,
) -> String {
    let peer = |other: NodeId| {
        // A keepalive makes a member that returns greet its peers at once.
        let key = &keys[other];
        let address = members[other].address;
        let endpoint = underlay[other];
        format!(
            "\n[Peer]\nPublicKey = {key}\nAllowedIPs = {address}/32\n\
             Endpoint = {endpoint}\nPersistentKeepalive = 25\n"
        )
    };
    format!(
        "[Interface]\nListenPort = {}\n{}",
        underlay[node].port(),
        members.keys().filter(|&other| other != node).map(peer).collect::<String>()
    )
}

pub(crate) async fn start(member: &Member, configuration: &str) -> Result<()> {
    let Member { workspace, switch, .. } = member;
    let apply =
        write_script(&workspace.folder(&format!("{FOLDER}/config")), configuration) + &switch.up;
    workspace.change(&workspace.next_change(FOLDER), &apply, &switch.down, None).await
}
