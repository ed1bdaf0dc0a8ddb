//! The log lines of hashicorp/raft, and those that Consul, Nomad and Vault put around them.

use std::ops::RangeInclusive;

use crate::leadership::{BugStatus, Fact, KnownBug, Remedy, SystemRemedy};
use crate::logs::{Alias, Message, Reading, Rule, Rules, Weight, word_after};
use crate::version::Version;

pub(super) static RULES: Rules = Rules { name: "hashicorp-raft", table: TABLE };

const TABLE: &[Rule] = &[
    Rule("entering candidate state", |m| role(m, Fact::Campaigned, Weight::Primary)),
    Rule("election won", |m| role(m, Fact::Won, Weight::Primary)),
    Rule("entering leader state", |m| role(m, Fact::Won, Weight::Repeat)),
    Rule("entering follower state", |m| role(m, Fact::Followed, Weight::Primary)),
    Rule("cluster leadership acquired", |m| role(m, Fact::Won, Weight::Fallback)),
    Rule("cluster leadership lost", |m| role(m, Fact::Followed, Weight::Fallback)),
    Rule("cluster leadership lost and gained", |m| said(m).map(|_| Reading::default())),
    Rule("has newer term, stopping replication", outranked),
    Rule("failed to contact quorum of nodes", |m| plain(m, Fact::LostQuorum)),
    Rule("failed to contact", |m| {
        about(m, Fact::LostContact, Alias { id: m.field("server-id"), ..Alias::default() })
    }),
    Rule("failed to heartbeat to", |m| about(m, Fact::LostContact, server(m.field("peer")?))),
    Rule("pipelining replication", |m| {
        said(m).map(|_| Reading {
            others: m.field("peer").map(server).into_iter().collect(),
            ..Reading::default()
        })
    }),
    Rule("vote request since node is not a voter", |m| {
        about(m, Fact::RefusedNonvoter, server(m.field("from").unwrap_or_default()))
    }),
    Rule("updating configuration", reconfigured),
    Rule("initial configuration", |m| {
        plain(m, Fact::Started).map(|reading| Reading { others: servers(m), ..reading })
    }),
    Rule("New leader elected", |m| {
        let name = m.field("payload").or_else(|| word_after(m.after, ": "));
        about(m, Fact::HeardElected, Alias { name: Some(name?), ..Alias::default() })
    }),
    Rule("Adding LAN server", |m| about(m, Fact::RegainedContact, member(m, false)?)),
    Rule("Removing LAN server", |m| about(m, Fact::LostContact, member(m, false)?)),
    Rule("nomad: adding server", |m| about(m, Fact::RegainedContact, member(m, true)?)),
    Rule("nomad: removing server", |m| about(m, Fact::LostContact, member(m, true)?)),
    Rule("shutting down server", |m| plain(m, Fact::Stopping)),
    Rule("server starting leave", |m| plain(m, Fact::Stopping)),
    Rule("marked as sealed", |m| plain(m, Fact::Stopping)),
    Rule("transferred leadership", |m| plain(m, Fact::Transferring)),
    Rule("starting leadership transfer", |m| plain(m, Fact::Transferring)),
    Rule("stepping down from active operation", |m| plain(m, Fact::Transferring)),
    // The banner at start-up, which has no times.
    Rule("Starting Consul agent", |_| Some(Reading::default())),
    Rule("Starting Nomad agent", |_| Some(Reading::default())),
    Rule("Vault server configuration", |_| Some(Reading::default())),
    Rule("Version: ", |m| {
        m.before
            .trim()
            .is_empty()
            .then(|| Reading { version: Version::find(m.after), ..Reading::default() })
    }),
    Rule("Node name: '", |m| {
        own(m, Alias { name: m.after.split_once('\'').map(|(name, _)| name), ..Alias::default() })
    }),
    Rule("Advertise Addrs: ", |m| {
        own(m, server(word_after(m.after, "RPC: ")?.trim_end_matches(';')))
    }),
    // A member's gossip tags, in some errors.
    Rule(" build:", |m| {
        Some(Reading {
            version: Some(Version::find(m.after.split(':').next()?)?),
            ..Reading::default()
        })
    }),
];

/// Refuses a phrase that is only quoted in a field of some other message.
fn said(message: Message) -> Option<Message> {
    (!message.before.contains(['=', '"'])).then_some(message)
}

fn plain(message: Message, fact: Fact) -> Option<Reading> {
    said(message).map(|_| Reading::of(fact))
}

fn about<'a>(message: Message<'a>, fact: Fact, peer: Alias<'a>) -> Option<Reading<'a>> {
    plain(message, fact).map(|reading| Reading { peer, ..reading })
}

fn own<'a>(message: Message<'a>, own: Alias<'a>) -> Option<Reading<'a>> {
    message.before.trim().is_empty().then(|| Reading { own, ..Reading::default() })
}

/// Old versions put "Node at ADDRESS [Candidate]" before the phrase, and "in term N" after it.
fn role(message: Message, fact: Fact, weight: Weight) -> Option<Reading> {
    let node = [message.after, message.before]
        .into_iter()
        .find_map(|text| text.split_once("Node at ")?.1.split_once(" ["));
    let term = message.field("term").or_else(|| word_after(message.after, " in term "));
    let own = node.map(|(node, _)| server(node)).unwrap_or_default();
    Some(Reading {
        weight,
        own,
        term: term.and_then(|term| term.parse().ok()),
        ..plain(message, fact)?
    })
}

/// `{Voter ID ADDRESS}`, an address, or (from Vault) an id.
fn server(text: &str) -> Alias<'_> {
    let is_address =
        |word: &&str| word.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let mut words = text.trim_matches(['{', '}']).rsplit(' ').filter(|word| !word.is_empty());
    match (words.next(), words.next()) {
        (Some(last), id) if is_address(&last) => {
            Alias { address: Some(last), id: id.filter(|_| words.next().is_some()), name: None }
        }
        (Some(id), None) if !id.contains([':', '=']) => Alias { id: Some(id), ..Alias::default() },
        _ => Alias::default(),
    }
}

fn outranked(message: Message) -> Option<Reading> {
    let braced = || message.before.split_once("peer {")?.1.split_once('}').map(|(peer, _)| peer);
    let peer = message.field("peer").or_else(braced).unwrap_or_default();
    let fact = if peer.contains("Nonvoter") { Fact::OutrankedByNonvoter } else { Fact::Outranked };
    about(message, fact, server(peer))
}

/// `server="NAME (Addr: tcp/ADDRESS) (DC: dc1)"`. Nomad's names end in their region.
fn member(message: Message, has_region: bool) -> Option<Alias> {
    let (before, after) = message.after.split_once(" (Addr: ")?;
    let name = before.rsplit([' ', '"']).next()?;
    let name = name.rsplit_once('.').filter(|_| has_region).map_or(name, |(name, _)| name);
    Some(Alias { name: Some(name), ..server(after.split_once(')')?.0.trim_start_matches("tcp/")) })
}

/// `servers="[{Suffrage:Voter ID:… Address:…} …]"`
fn servers(message: Message) -> Vec<Alias> {
    let entry = |text| Alias {
        id: word_after(text, " ID:"),
        address: server(word_after(text, " Address:").unwrap_or_default()).address,
        name: None,
    };
    message.after.split("{Suffrage:").skip(1).map(entry).collect()
}

/// The new list of servers says what became of one, whatever the command was called.
fn reconfigured(message: Message) -> Option<Reading> {
    let id = message.field("server-id")?;
    let list = message.field("servers").filter(|list| list.contains("{Suffrage:"))?;
    let fact = match list.split("{Suffrage:").find(|entry| word_after(entry, " ID:") == Some(id)) {
        None => Fact::Removed,
        Some(entry) if entry.starts_with("Voter") => Fact::Promoted,
        Some(_) => Fact::AddedNonvoter,
    };
    let peer = Alias { id: Some(id), ..server(message.field("server-addr").unwrap_or_default()) };
    Some(Reading { others: servers(message), ..about(message, fact, peer)? })
}
/// The losses that come from a node raising its term alone, which pre-vote prevents.
pub(super) const TERM_PATTERNS: &[&str] =
    &["inflated-term", "non-voter-loop", "blinking-link", "early-campaign"];
pub(super) fn rejoin_bug(
    title: &str,
    version: Option<Version>,
    ranges: &[RangeInclusive<Version>],
    affected: &'static str,
    upgrade: &'static str,
) -> KnownBug {
    let status = version.map_or(BugStatus::VersionUnknown, |version| {
        let build = format!("{title} {version}");
        match ranges.iter().any(|range| range.contains(&version)) {
            true => BugStatus::Present { build },
            false => BugStatus::Absent { build },
        }
    });
    KnownBug {
        name: "hashicorp/raft#524".into(),
        cause: "non-voter-loop".into(),
        status,
        affected: affected.into(),
        remedy: upgrade.into(),
    }
}

pub(super) fn inferred(patterns: &[&str], text: &str) -> SystemRemedy {
    let causes = patterns.iter().map(ToString::to_string).collect();
    SystemRemedy { causes, remedy: Remedy::inferred(text), switch: None }
}
