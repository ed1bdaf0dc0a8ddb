//! Whether a server that starts has the address which its stored configuration gives it.

use std::net::SocketAddr;

use rustc_hash::FxHashMap;

use super::reading::{NameKind, Reading};
use crate::ids::NodeId;
use crate::leadership::Fact;

/// For each log by its index, the members' addresses as the line of its latest start listed them.
#[derive(Default)]
pub(super) struct ListedAddresses(FxHashMap<usize, Vec<SocketAddr>>);

impl ListedAddresses {
    /// Takes every reading of a log in order. Returns true for the first one after a start in which
    /// the server gives its own address, if the list lacks that address.
    pub fn is_unlisted(&mut self, log: usize, reading: &Reading) -> bool {
        if reading.fact == Some(Fact::Started) {
            // A list with DNS names cannot be compared, and so counts as empty.
            let listed =
                reading.members.iter().map(|member| member.get(NameKind::Address)?.parse().ok());
            self.0.insert(log, listed.collect::<Option<_>>().unwrap_or_default());
            return false;
        }
        let Some(own) = reading.own.get(NameKind::Address) else { return false };
        let Some(listed) = self.0.remove(&log) else { return false };
        own.parse::<SocketAddr>().is_ok_and(|own| {
            !own.ip().is_unspecified() && !listed.is_empty() && !listed.contains(&own)
        })
    }
}

/// For servers that give their own address first, and then list the members in a line each.
#[derive(Default)]
pub(super) struct AdvertisedAddresses(FxHashMap<NodeId, StartUp>);

struct StartUp {
    advertised: SocketAddr,
    /// Each member's id with an address that it has had. A DNS name is None.
    listed: Vec<(String, Option<SocketAddr>)>,
}

impl AdvertisedAddresses {
    /// Takes every reading of a server in order. Returns true for its first part in an election
    /// after a start, if the members listed until then have the server only at other addresses.
    pub fn is_unlisted(&mut self, server: NodeId, reading: &Reading) -> bool {
        if let Some(advertised) = reading.advertised {
            self.0.insert(server, StartUp { advertised, listed: Vec::new() });
            return false;
        }
        let Some(start_up) = self.0.get_mut(&server) else { return false };
        for member in &reading.members {
            if let Some((id, address)) = member.id.as_ref().zip(member.address.as_ref()) {
                start_up.listed.push((id.clone(), address.parse().ok()));
            }
        }
        if !matches!(reading.fact, Some(Fact::Campaigned | Fact::Canvassed | Fact::HeardElected)) {
            return false;
        }
        self.0.remove(&server).is_some_and(|start_up| start_up.lacks(reading.own.id.as_ref()))
    }
}

impl StartUp {
    fn lacks(&self, own_id: Option<&String>) -> bool {
        let own = self.listed.iter().filter(|(id, _)| Some(id) == own_id);
        let addresses: Option<Vec<SocketAddr>> = own.map(|(_, address)| *address).collect();
        let is_comparable = !self.advertised.ip().is_unspecified();
        is_comparable
            && addresses.is_some_and(|all| !all.is_empty() && !all.contains(&self.advertised))
    }
}
