//! What a host says of itself, parsed.

use std::net::IpAddr;

use anyhow::Result;
use ipnet::IpNet;

use crate::host::{Remote, quote};

pub(super) struct Survey(String);

pub(super) struct Socket {
    pub is_tcp: bool,
    /// None for every address.
    pub address: Option<IpAddr>,
    pub port: u16,
}

pub(super) struct Route<'a> {
    pub range: IpNet,
    pub device: Option<&'a str>,
}

impl Survey {
    /// `more` adds facts of its own, with `say`.
    pub async fn take(remote: &Remote, tools: &[&str], more: &str) -> Result<Survey> {
        let script = format!(
            "dir={} tools='{}'\n{}\n{more}",
            quote(&remote.host.dir),
            tools.join(" "),
            include_str!("survey.sh")
        );
        Ok(Survey(remote.run(&script).await?))
    }

    pub fn all(&self, fact: &'static str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(fact)?.strip_prefix(' '))
    }

    pub fn one(&self, fact: &'static str) -> &str {
        self.all(fact).last().unwrap_or_default()
    }

    pub fn has(&self, fact: &'static str, value: &str) -> bool {
        self.all(fact).any(|known| known == value)
    }

    /// Each device with one of its addresses, IPv4 first.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, IpAddr)> {
        self.all("address").filter(|line| !line.contains("scope link")).filter_map(|line| {
            let words: Vec<&str> = line.split_whitespace().collect();
            Some((*words.get(1)?, words.get(3)?.split('/').next()?.parse().ok()?))
        })
    }

    pub fn device_of(&self, address: IpAddr) -> Option<&str> {
        self.addresses().find(|&(_, own)| own == address).map(|(device, _)| device)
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
        after(self.one("outward"), "src")?.parse().ok()
    }

    /// Less the default route, the halves with which a VPN replaces it, and link-local ranges.
    pub fn routes(&self) -> impl Iterator<Item = Route<'_>> {
        self.all("route").filter_map(|line| {
            let parse = |word: &str| {
                word.parse::<IpNet>().ok().or_else(|| word.parse::<IpAddr>().ok().map(IpNet::from))
            };
            let range = line
                .split(' ')
                .take(2)
                .find_map(parse)
                .filter(|range| range.prefix_len() > 1 && !line.starts_with("fe80"))?;
            Some(Route { range, device: after(line, "dev") })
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

fn after<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.split(' ').skip_while(|other| *other != word).nth(1)
}

#[cfg(test)]
impl Survey {
    pub fn of(text: &str) -> Survey {
        Survey(text.lines().map(str::trim).collect::<Vec<_>>().join("\n"))
    }
}
