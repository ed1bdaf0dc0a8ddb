//! Which of a host's addresses serves what. Pure, but for resolving names.

use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};

use super::survey::Survey;
use crate::host::Host;
use crate::overlay::Kind;
use crate::scenario::Scenario;

#[derive(Clone, Debug)]
pub(in crate::run) struct Layout {
    /// Where the other hosts reach this one, below an overlay of ours.
    pub peer: IpAddr,
    /// The same as the host knows it, which differs behind a NAT.
    pub listen: IpAddr,
    /// Where its nodes talk to the others.
    pub overlay: IpAddr,
    /// An existing overlay's device, and the ranges routed over it.
    pub device: Option<(String, Vec<String>)>,
    pub carries_ssh: bool,
    /// One for each system.
    pub apis: Vec<ApiPlace>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::run) struct ApiPlace {
    pub address: IpAddr,
    /// None until the controller has tried to reach it.
    pub tunnel: Option<bool>,
}

fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

/// `place` is the host's among the hosts. An error says what to change.
pub(super) fn layout(
    scenario: &Scenario,
    host: &Host,
    place: usize,
    survey: &Survey,
) -> Result<Layout, String> {
    let overlay = &scenario.file.overlay;
    let is_own = |address: &IpAddr| survey.device_of(*address).is_some();
    let named = |key: &str, name: &str| {
        let found = resolve(name);
        found
            .iter()
            .copied()
            .find(is_own)
            .or(found.first().copied())
            .ok_or(format!("its `{key}`, {name}, cannot be resolved; correct it"))
    };
    // Behind a NAT or a forwarded port, the address that SSH dials is not one of the host's.
    let ssh = resolve(&host.login.hostname)
        .into_iter()
        .find(|address| is_own(address) && !address.is_loopback());
    let raft = survey
        .listeners(scenario.raft_port(0))
        .into_iter()
        .flatten()
        .find(|address| scenario.attaches() && !address.is_loopback());
    let chosen_peer = host.peer.as_deref().map(|name| named("peer", name)).transpose()?;
    let peer = chosen_peer
        .or(raft)
        .or(ssh)
        .or(survey.outward_address())
        .ok_or("its address among the hosts is unknown; set its `peer`")?;
    let listen = Some(peer)
        .filter(is_own)
        .or(survey.outward_address().filter(|_| overlay.is_ours()))
        .ok_or(format!("its `peer`, {peer}, is not one of its addresses"))?;

    let on_interface = |interface: &String| {
        let own = |&(device, address): &(&str, IpAddr)| {
            device == interface
                && raft.is_none_or(|raft| raft == address || survey.device_of(raft) != Some(device))
        };
        survey.addresses().find(own).map(|(_, address)| address).ok_or(format!(
            "it has no address on {interface}; start the overlay, or correct overlay.interface"
        ))
    };
    let address = match (overlay.kind, &overlay.interface) {
        (Kind::Nebula | Kind::Wireguard, _) => overlay
            .network
            .hosts()
            .nth(place)
            .ok_or("overlay.network is too small for so many hosts")?
            .into(),
        (Kind::Existing, Some(interface)) => on_interface(interface)?,
        (Kind::Existing, None) => chosen_peer
            .or(raft)
            .ok_or("its address on the overlay is unknown; set overlay.interface, or its `peer`")?,
        (Kind::None, _) => peer,
    };
    if let Some(raft) = raft.filter(|&raft| raft != address) {
        return Err(format!(
            "its server talks to the others from {raft}, not {address}, so a fault would miss it. Correct overlay.interface or its `peer`"
        ));
    }
    let exposed = if overlay.is_ours() { listen } else { address };
    let deploys = scenario.file.system.iter().any(|system| system.attach.is_none());
    if deploys && is_public(exposed) && host.peer.is_none() && overlay.kind != Kind::Existing {
        return Err(format!(
            "the test would listen on the public address {exposed}. Set its `peer` to a private address, or to this one to allow that"
        ));
    }

    let device = survey.device_of(address).filter(|_| overlay.kind == Kind::Existing);
    let routed = |device: &str| {
        survey
            .routes()
            .filter(|route| route.device == Some(device))
            .map(|route| route.range.to_string())
            .collect()
    };
    let api = |at: usize| {
        let listening = survey.listeners(scenario.ports(at).0);
        let api = match host.api.as_deref() {
            Some("overlay") => address,
            Some(name) => Some(named("api", name)?)
                .filter(|api| !api.is_unspecified())
                .ok_or("a server must not listen on all addresses; name one in `api`")?,
            None if scenario.file.system[at].attach.is_some()
                && !listening.contains(&None)
                && !listening.contains(&ssh) =>
            {
                listening
                    .iter()
                    .flatten()
                    .copied()
                    .min_by_key(|address| !address.is_loopback())
                    .unwrap_or(address)
            }
            None => ssh.filter(|&ssh| !is_public(ssh)).unwrap_or(Ipv4Addr::LOCALHOST.into()),
        };
        if scenario.file.system[at].attach.is_none()
            && !is_own(&api)
            && !api.is_loopback()
            && api != address
        {
            return Err(format!("its `api`, {api}, is not one of its addresses"));
        }
        // From here, an address on the host's loopback or overlay would be some other machine's.
        let hidden = api.is_loopback()
            || (api == address && overlay.kind != Kind::None && Some(api) != ssh)
            || host.login.proxy.is_some();
        Ok(ApiPlace { address: api, tunnel: host.tunnel.or(hidden.then_some(true)) })
    };
    Ok(Layout {
        peer,
        listen,
        overlay: address,
        carries_ssh: device.is_some()
            && survey.ssh_address().or(ssh).and_then(|ssh| survey.device_of(ssh)) == device,
        device: device.map(|device| (device.to_owned(), routed(device))),
        apis: (0..scenario.systems.len()).map(api).collect::<Result<_, String>>()?,
    })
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
    use super::*;
    use crate::host::Login;

    const CLOUD_VM: &str = "address 2: eth0 inet 10.1.0.5/24 scope global
        address 3: eth1 inet 203.0.113.7/24 scope global
        outward 192.0.2.1 via 10.1.0.1 dev eth0 src 10.1.0.5";

    /// The peer and API addresses, and whether to tunnel.
    fn lay_out(
        ssh: &str,
        api: Option<&str>,
        peer: Option<&str>,
    ) -> Result<(String, String, Option<bool>), String> {
        let login = Login { hostname: ssh.into(), ..Login::default() };
        let host = Host {
            name: "h".into(),
            login,
            api: api.map(Into::into),
            peer: peer.map(Into::into),
            tunnel: None,
            dir: String::new(),
            allow_clock_jumps: false,
        };
        let layout = layout(
            &Scenario::load("etcd-follower-outage", &[]).unwrap(),
            &host,
            0,
            &Survey::of(CLOUD_VM),
        )?;
        Ok((layout.peer.to_string(), layout.apis[0].address.to_string(), layout.apis[0].tunnel))
    }

    #[test]
    fn a_server_listens_on_a_public_address_only_if_told_to() {
        let is = |peer: &str, api: &str, tunnel| Ok((peer.to_owned(), api.to_owned(), tunnel));
        assert_eq!(lay_out("10.1.0.5", None, None), is("10.1.0.5", "10.1.0.5", None));
        assert_eq!(lay_out("198.51.100.1", None, None), is("10.1.0.5", "127.0.0.1", Some(true)));
        assert_eq!(
            lay_out("203.0.113.7", None, Some("10.1.0.5")),
            is("10.1.0.5", "127.0.0.1", Some(true))
        );
        assert_eq!(
            lay_out("203.0.113.7", Some("203.0.113.7"), Some("203.0.113.7")),
            is("203.0.113.7", "203.0.113.7", None)
        );
        assert_eq!(
            lay_out("10.1.0.5", Some("overlay"), None),
            is("10.1.0.5", "198.18.77.1", Some(true))
        );
        assert!(
            lay_out("203.0.113.7", None, None).unwrap_err().contains("public address 203.0.113.7")
        );
        assert!(lay_out("10.1.0.5", Some("0.0.0.0"), None).unwrap_err().contains("all addresses"));
        assert!(
            lay_out("10.1.0.5", Some("10.9.9.9"), None)
                .unwrap_err()
                .contains("not one of its addresses")
        );
    }
}
