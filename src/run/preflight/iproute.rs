//! Reading what `ip` prints about addresses and routes.
//!
//! The survey asks for JSON (`ip -j`). Before version 4.17 iproute2 has none for routes, and
//! before 4.14 none at all, so each function also takes one line of the text of `ip -o`.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub(super) struct DeviceAddress {
    pub device: String,
    pub address: IpAddr,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Route {
    /// A range, one address, or `default`.
    #[serde(rename = "dst", default)]
    destination: String,
    #[serde(rename = "dev")]
    pub device: Option<String>,
    /// The address that packets on this route are sent from.
    #[serde(rename = "prefsrc")]
    pub source: Option<IpAddr>,
    pub table: Option<String>,
}

/// Some versions print an empty object for each device that a filter left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Device {
    ifname: String,
    addr_info: Vec<AddressInfo>,
}

#[derive(Deserialize)]
struct AddressInfo {
    local: Option<IpAddr>,
    scope: Option<String>,
}

impl Route {
    /// None for the default route.
    pub fn range(&self) -> Option<IpNet> {
        parse_range(&self.destination)
    }
}

/// The addresses in a line of `ip address`, less the link-local ones.
pub(super) fn addresses(line: &str) -> Vec<DeviceAddress> {
    let Ok(devices) = serde_json::from_str::<Vec<Device>>(line) else {
        return Vec::from_iter(address_in_text(line));
    };
    let mut addresses = Vec::new();
    for device in devices {
        for info in device.addr_info {
            if let Some(address) = info.local
                && info.scope.as_deref() != Some("link")
            {
                addresses.push(DeviceAddress { device: device.ifname.clone(), address });
            }
        }
    }
    addresses
}

/// The routes in a line of `ip route`.
pub(super) fn routes(line: &str) -> Vec<Route> {
    serde_json::from_str(line).unwrap_or_else(|_| vec![route_in_text(line)])
}

/// Reads `2: eth0 inet 10.1.0.5/24 scope global`.
fn address_in_text(line: &str) -> Option<DeviceAddress> {
    if word_after(line, "scope") == Some("link") {
        return None;
    }
    let words: Vec<&str> = line.split_whitespace().collect();
    let address = words.get(3)?.split('/').next()?.parse().ok()?;
    Some(DeviceAddress { device: words[1].to_owned(), address })
}

/// Reads `10.1.0.0/24 dev eth0 src 10.1.0.5`, which may begin with a type such as `unreachable`.
fn route_in_text(line: &str) -> Route {
    let destination = line.split_whitespace().take(2).find(|word| parse_range(word).is_some());
    Route {
        destination: destination.unwrap_or("default").to_owned(),
        device: word_after(line, "dev").map(String::from),
        source: word_after(line, "src").and_then(|source| source.parse().ok()),
        table: word_after(line, "table").map(String::from),
    }
}

fn parse_range(word: &str) -> Option<IpNet> {
    word.parse().ok().or_else(|| word.parse::<IpAddr>().ok().map(IpNet::from))
}

fn word_after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != keyword).nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_and_text_give_the_same_addresses() {
        let json = r#"[{}, {"ifname": "eth0", "addr_info": [
            {"local": "10.1.0.5", "scope": "global"}, {"local": "fe80::1", "scope": "link"}]}]"#;
        let text = ["2: eth0 inet 10.1.0.5/24 scope global", "2: eth0 inet6 fe80::1/64 scope link"];
        let expected = [DeviceAddress { device: "eth0".into(), address: [10, 1, 0, 5].into() }];
        assert_eq!(addresses(json), expected);
        assert_eq!(Vec::from_iter(text.into_iter().flat_map(addresses)), expected);
    }

    #[test]
    fn json_and_text_give_the_same_routes() {
        let json = r#"[{"dst": "default", "gateway": "10.1.0.1", "dev": "eth0"},
            {"type": "unreachable", "dst": "10.2.0.0/16"},
            {"dst": "10.1.0.5", "dev": "eth0", "table": "local", "prefsrc": "10.1.0.5"}]"#;
        let text = [
            "default via 10.1.0.1 dev eth0",
            "unreachable 10.2.0.0/16",
            "local 10.1.0.5 dev eth0 table local src 10.1.0.5",
        ];
        assert_eq!(routes(json), Vec::from_iter(text.into_iter().flat_map(routes)));
        let ranges: Vec<_> = routes(json).iter().map(Route::range).collect();
        assert_eq!(ranges, [None, "10.2.0.0/16".parse().ok(), "10.1.0.5/32".parse().ok()]);
    }
}
