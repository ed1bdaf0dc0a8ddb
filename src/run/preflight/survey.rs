//! What a host says of itself, parsed.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;

use super::iproute::{self, DeviceAddress, Route};
use crate::host::{Remote, quote};

pub(super) struct Survey {
    /// What survey.sh printed: on each line the name of a fact, and its value.
    facts: String,
    addresses: Vec<DeviceAddress>,
    routes: Vec<Route>,
}

pub(super) struct Socket {
    pub is_tcp: bool,
    /// None for every address.
    pub address: Option<IpAddr>,
    pub port: u16,
}

pub(super) struct RoutedRange<'a> {
    pub range: IpNet,
    pub device: Option<&'a str>,
}

impl Survey {
    /// `more` is a script that adds facts of its own, with the shell function `say`.
    pub async fn take(remote: &Remote, tools: &[&str], more: &str) -> Result<Survey> {
        let script = format!(
            "dir={} tools='{}'\n{}\n{more}",
            quote(&remote.host.dir),
            tools.join(" "),
            include_str!("survey.sh")
        );
        Ok(Survey::parse(remote.run(&script).await?))
    }

    fn parse(facts: String) -> Survey {
        let survey = Survey { facts, addresses: Vec::new(), routes: Vec::new() };
        let addresses = survey.all("address").flat_map(iproute::addresses).collect();
        let routes = survey.all("route").flat_map(iproute::routes).collect();
        Survey { addresses, routes, ..survey }
    }

    pub fn all(&self, fact: &'static str) -> impl Iterator<Item = &str> {
        self.facts.lines().filter_map(move |line| line.strip_prefix(fact)?.strip_prefix(' '))
    }

    pub fn one(&self, fact: &'static str) -> &str {
        self.all(fact).last().unwrap_or_default()
    }

    pub fn has(&self, fact: &'static str, value: &str) -> bool {
        self.all(fact).any(|known| known == value)
    }

    /// Each device with one of its addresses, IPv4 first.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, IpAddr)> {
        self.addresses.iter().map(|own| (own.device.as_str(), own.address))
    }

    pub fn device_of(&self, address: IpAddr) -> Option<&str> {
        self.addresses().find(|&(_, own)| own == address).map(|(device, _)| device)
    }

    pub fn is_own(&self, address: IpAddr) -> bool {
        self.device_of(address).is_some()
    }

    /// The address at which our SSH connection arrived, whatever name or proxy led there.
    pub fn ssh_address(&self) -> Option<IpAddr> {
        self.one("connection")
            .split(' ')
            .nth(2)?
            .parse::<IpAddr>()
            .ok()
            .map(|address| address.to_canonical())
    }

    /// The address that its default route sends from.
    pub fn outward_address(&self) -> Option<IpAddr> {
        iproute::routes(self.one("outward")).first()?.source
    }

    /// The ranges that have a route, less link-local ones and the host's own addresses.
    pub fn routes(&self) -> impl Iterator<Item = RoutedRange<'_>> {
        self.routes.iter().filter_map(|route| {
            let range = route.range()?;
            // A VPN replaces the default route with one for each half of all addresses.
            let is_default = range.prefix_len() <= 1;
            let is_link_local = matches!(range, IpNet::V6(v6) if v6.addr().is_unicast_link_local());
            let is_own_address = route.table.as_deref() == Some("local");
            let routed = RoutedRange { range, device: route.device.as_deref() };
            (!is_default && !is_link_local && !is_own_address).then_some(routed)
        })
    }

    pub fn sockets(&self) -> impl Iterator<Item = Socket> {
        self.all("socket").filter_map(|line| {
            let (host, port) = line.split_whitespace().nth(4)?.rsplit_once(':')?;
            let address = host
                .split('%')
                .next()?
                .trim_matches(['[', ']'])
                .parse::<IpAddr>()
                .ok()
                .map(|address| address.to_canonical());
            Some(Socket {
                is_tcp: line.starts_with("tcp"),
                address: address.filter(|address| !address.is_unspecified()),
                port: port.parse().ok()?,
            })
        })
    }

    /// The addresses on which something takes TCP connections at `port`. None is all of them.
    pub fn listeners(&self, port: u16) -> Vec<Option<IpAddr>> {
        self.sockets()
            .filter(|socket| socket.is_tcp && socket.port == port)
            .map(|socket| socket.address)
            .collect()
    }

    pub fn free_megabytes(&self) -> u64 {
        self.one("disk")
            .split_whitespace()
            .nth(3)
            .and_then(|kilobytes| kilobytes.parse::<u64>().ok())
            .unwrap_or(0)
            / 1024
    }

    pub fn utc_offset(&self) -> i32 {
        let zone: i32 = self.one("zone").parse().unwrap_or(0);
        zone / 100 * 3600 + zone % 100 * 60
    }
}

#[cfg(test)]
impl Survey {
    pub fn of(text: &str) -> Survey {
        Survey::parse(text.lines().map(str::trim).collect::<Vec<_>>().join("\n"))
    }
}
