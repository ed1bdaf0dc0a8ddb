//! Which of a host's addresses serves what. Pure, but for resolving names.

use std::net::{IpAddr, Ipv4Addr, ToSocketAddrs};

use super::survey::Survey;
use crate::host::Host;
use crate::ids::{NodeId, PerSystem, SystemId};
use crate::overlay::Kind;
use crate::scenario::Scenario;

#[derive(Clone, Debug)]
pub(in crate::run) struct Layout {
    /// Where the other hosts reach this one, below an overlay that the run makes.
    pub peer: IpAddr,
    /// That address as the host itself knows it, which differs behind a NAT.
    pub listen: IpAddr,
    /// Where its nodes talk to the others.
    pub overlay: IpAddr,
    /// An existing overlay's device, and the ranges routed over it.
    pub device: Option<(String, Vec<String>)>,
    /// SSH to the host goes over that device.
    pub carries_ssh: bool,
    pub apis: PerSystem<ApiAddress>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::run) struct ApiAddress {
    pub address: IpAddr,
    /// None until the controller has tried to reach the address.
    pub tunnel: Option<bool>,
}

fn resolve(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}

/// An error says what to change.
pub(super) fn layout(
    scenario: &Scenario,
    host: &Host,
    node: NodeId,
    survey: &Survey,
) -> Result<Layout, String> {
    let overlay = &scenario.file.overlay;
    let known = KnownAddresses::of(scenario, host, survey)?;
    let peer = (known.chosen_peer.or(known.raft).or(known.ssh).or(survey.outward_address()))
        .ok_or("its address among the hosts is unknown; set its `peer`")?;
    let listen = Some(peer)
        .filter(|&peer| survey.is_own(peer))
        .or(survey.outward_address().filter(|_| overlay.is_ours()))
        .ok_or(format!("its `peer`, {peer}, is not one of its addresses"))?;
    let address = known.overlay_address(node, peer)?;

    let exposed = if overlay.is_ours() { listen } else { address };
    let deploys = scenario.file.system.iter().any(|system| system.attach.is_none());
    if deploys && is_public(exposed) && host.peer.is_none() && overlay.kind != Kind::Existing {
        return Err(format!(
            "the test would listen on the public address {exposed}. \
             Set its `peer` to a private address, or to this one to allow that"
        ));
    }

    let device = survey.device_of(address).filter(|_| overlay.kind == Kind::Existing);
    let ranges_over = |device: &str| {
        let routes = survey.routes().filter(|route| route.device == Some(device));
        routes.map(|route| route.range.to_string()).collect()
    };
    let ssh_device = survey.ssh_address().or(known.ssh).and_then(|ssh| survey.device_of(ssh));
    let apis = scenario.system_ids().map(|system| known.api_address(system, address));
    Ok(Layout {
        peer,
        listen,
        overlay: address,
        carries_ssh: device.is_some() && ssh_device == device,
        device: device.map(|device| (device.to_owned(), ranges_over(device))),
        apis: apis.collect::<Result<_, String>>()?,
    })
}

/// The addresses that a host is known to use, from which the others are chosen.
struct KnownAddresses<'a> {
    scenario: &'a Scenario,
    host: &'a Host,
    survey: &'a Survey,
    /// The address that SSH dials. Behind a NAT or a forwarded port it is none of the host's.
    ssh: Option<IpAddr>,
    /// Where a server that the run attaches to listens for the other nodes.
    raft: Option<IpAddr>,
    /// The host's `peer` in the hosts file.
    chosen_peer: Option<IpAddr>,
}

impl<'a> KnownAddresses<'a> {
    fn of(scenario: &'a Scenario, host: &'a Host, survey: &'a Survey) -> Result<Self, String> {
        let dialled = resolve(&host.login.hostname);
        let ssh = dialled.into_iter().find(|&ssh| survey.is_own(ssh) && !ssh.is_loopback());
        let listening = survey.listeners(scenario.raft_port(SystemId::FIRST));
        let raft = listening.into_iter().flatten().find(|raft| !raft.is_loopback());
        let raft = raft.filter(|_| scenario.attaches());
        let chosen_peer = host.peer.as_deref().map(|name| resolve_key("peer", name, survey));
        let chosen_peer = chosen_peer.transpose()?;
        Ok(KnownAddresses { scenario, host, survey, ssh, raft, chosen_peer })
    }

    fn overlay_address(&self, node: NodeId, peer: IpAddr) -> Result<IpAddr, String> {
        let overlay = &self.scenario.file.overlay;
        let address = match (overlay.kind, &overlay.interface) {
            (Kind::Nebula | Kind::Wireguard, _) => {
                let address = overlay.network.hosts().nth(node.index());
                address.ok_or("overlay.network is too small for so many hosts")?.into()
            }
            (Kind::Existing, Some(interface)) => self.address_on(interface)?,
            (Kind::Existing, None) => self.chosen_peer.or(self.raft).ok_or(
                "its address on the overlay is unknown; set overlay.interface, or its `peer`",
            )?,
            (Kind::None, _) => peer,
        };
        match self.raft.filter(|&raft| raft != address) {
            Some(raft) => Err(format!(
                "its server talks to the others from {raft}, not {address}, so a fault would miss \
                 it. Correct overlay.interface or its `peer`"
            )),
            None => Ok(address),
        }
    }

    /// Of several addresses on the interface, the one that the running server uses is taken.
    fn address_on(&self, interface: &str) -> Result<IpAddr, String> {
        let used = self.raft.filter(|&raft| self.survey.device_of(raft) == Some(interface));
        let first = self.survey.addresses().find(|&(device, _)| device == interface);
        used.or(first.map(|(_, address)| address)).ok_or(format!(
            "it has no address on {interface}; start the overlay, or correct overlay.interface"
        ))
    }

    /// `overlay` is the host's address on the overlay.
    fn api_address(&self, system: SystemId, overlay: IpAddr) -> Result<ApiAddress, String> {
        let is_attached = self.scenario.section(system).attach.is_some();
        let listening = self.survey.listeners(self.scenario.api_port(system));
        let listens_where_ssh_is = listening.contains(&None) || listening.contains(&self.ssh);
        let api = match self.host.api.as_deref() {
            Some("overlay") => overlay,
            Some(name) => resolve_key("api", name, self.survey)?,
            None if is_attached && !listens_where_ssh_is => {
                let loopback_first = |address: &IpAddr| !address.is_loopback();
                listening.into_iter().flatten().min_by_key(loopback_first).unwrap_or(overlay)
            }
            None => self.ssh.filter(|&ssh| !is_public(ssh)).unwrap_or(Ipv4Addr::LOCALHOST.into()),
        };
        if api.is_unspecified() {
            return Err("a server must not listen on all addresses; name one in `api`".to_owned());
        }
        let can_bind = self.survey.is_own(api) || api.is_loopback() || api == overlay;
        if !is_attached && !can_bind {
            return Err(format!("its `api`, {api}, is not one of its addresses"));
        }
        // For the controller, an address on the host's loopback or overlay is another machine's.
        let has_overlay = self.scenario.file.overlay.kind != Kind::None;
        let is_only_on_overlay = has_overlay && api == overlay && Some(api) != self.ssh;
        let is_hidden = api.is_loopback() || is_only_on_overlay || self.host.login.proxy.is_some();
        Ok(ApiAddress { address: api, tunnel: self.host.tunnel.or(is_hidden.then_some(true)) })
    }
}

/// Resolves the value of a key of the hosts file, to one of the host's own addresses if possible.
fn resolve_key(key: &str, name: &str, survey: &Survey) -> Result<IpAddr, String> {
    let found = resolve(name);
    let own = found.iter().find(|&&address| survey.is_own(address));
    let address = own.or(found.first()).copied();
    address.ok_or(format!("its `{key}`, {name}, cannot be resolved; correct it"))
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
            NodeId::FIRST,
            &Survey::of(CLOUD_VM),
        )?;
        let api = &layout.apis[SystemId::FIRST];
        Ok((layout.peer.to_string(), api.address.to_string(), api.tunnel))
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
