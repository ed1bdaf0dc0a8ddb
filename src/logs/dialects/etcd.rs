//! etcd's log lines, from either of its loggers. Raft's begin with the member's id.

use crate::leadership::{Basis, Fact, KnownIssues, Remedy, SystemRemedy};
use crate::logs::{Alias, Dialect, Message, Reading, Rule, Rules, word_after};
use crate::version::Version;

pub(crate) static DIALECT: Dialect = Dialect {
    system: "etcd",
    marks: &[],
    rules: &Rules { name: "etcd-raft", table: TABLE },
    known_issues,
};

const TABLE: &[Rule] = &[
    Rule(" became leader at term ", |m| at_term(m, Fact::Won, m.after)),
    Rule(" became candidate at term ", |m| at_term(m, Fact::Campaigned, m.after)),
    Rule(" became pre-candidate at term ", |m| at_term(m, Fact::Canvassed, m.after)),
    Rule(" became follower at term ", |m| at_term(m, Fact::Followed, m.after)),
    Rule(" stepped down to follower since quorum is not active", |m| raft(m, Fact::LostQuorum)),
    Rule(" message with higher term from ", |m| {
        let term = word_after(m.after, "[term: ")?;
        let from_leader =
            ["MsgApp", "MsgHeartbeat", "MsgSnap"].iter().any(|kind| m.before.ends_with(kind));
        let fact = if from_leader { Fact::SawNewerLeader } else { Fact::SawNewerTerm };
        Some(Reading { peer: member(m.after.split(' ').next()), ..at_term(m, fact, term)? })
    }),
    Rule(" elected leader ", |m| heard(m, m.after.split(' ').next())),
    Rule(" changed leader from ", |m| heard(m, word_after(m.after, " to "))),
    Rule(" starts to transfer leadership to ", |m| raft(m, Fact::Transferring)),
    Rule(" received MsgTimeoutNow from ", |m| {
        Some(Reading { peer: member(m.after.split(' ').next()), ..raft(m, Fact::Transferring)? })
    }),
    Rule("newRaft ", |m| {
        Some(Reading { own: member(m.after.split(' ').next()), ..Reading::of(Fact::Started) })
    }),
    Rule("received signal; shutting down", |_| Some(Reading::of(Fact::Stopping))),
    Rule(" signal, shutting down", |m| {
        m.before.contains("osutil").then(|| Reading::of(Fact::Stopping))
    }),
    Rule(" became inactive", |m| contact(m, Fact::LostContact)),
    Rule(" became active", |m| contact(m, Fact::RegainedContact)),
    Rule("added member", |m| {
        let id = m.field("added-peer-id").or_else(|| m.after.split(' ').nth(1));
        let peer = Alias { address: word_after(m.after, "://"), ..member(id) };
        peer.id.map(|_| Reading { others: vec![peer], ..Reading::default() })
    }),
    Rule("starting an etcd server", |m| {
        let pairs = m
            .field("initial-cluster")
            .unwrap_or_default()
            .split(',')
            .filter_map(|pair| pair.split_once('='));
        let others = pairs
            .map(|(name, url)| Alias {
                name: Some(name),
                address: word_after(url, "://"),
                id: None,
            })
            .collect();
        let own = Alias { name: m.field("name"), ..Alias::default() };
        Some(Reading {
            own,
            others,
            version: m.field("etcd-version").and_then(Version::find),
            ..Reading::default()
        })
    }),
    Rule("etcd Version: ", |m| {
        Some(Reading { version: Version::find(m.after), ..Reading::default() })
    }),
    Rule(": name = ", |m| {
        let own = Alias { name: m.after.split(' ').next(), ..Alias::default() };
        (m.before.ends_with("embed") || m.before.ends_with("etcdserver"))
            .then(|| Reading { own, ..Reading::default() })
    }),
];

fn member(id: Option<&str>) -> Alias<'_> {
    // Short enough to be a word, such as "added", is too short to be an id.
    let is_id =
        |id: &&str| (8..=16).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    Alias { id: id.filter(is_id), ..Alias::default() }
}

fn raft(message: Message, fact: Fact) -> Option<Reading> {
    let own =
        message.before.split(' ').map(|word| member(Some(word))).find(|own| own.id.is_some())?;
    (!message.before.contains('=')).then(|| Reading { own, ..Reading::of(fact) })
}

fn at_term<'a>(message: Message<'a>, fact: Fact, term: &str) -> Option<Reading<'a>> {
    // Term 0, at the very first start, is no term.
    let term = term.split([' ', ':']).next()?.parse::<u32>().ok()?.try_into().ok();
    Some(Reading { term, ..raft(message, fact)? })
}

fn heard<'a>(message: Message<'a>, leader: Option<&'a str>) -> Option<Reading<'a>> {
    let reading = at_term(message, Fact::HeardElected, word_after(message.after, " at term ")?)?;
    Some(Reading { peer: member(leader), ..reading })
}

fn contact(message: Message, fact: Fact) -> Option<Reading> {
    let peer = member(message.field("peer-id").or_else(|| word_after(message.before, "peer ")));
    peer.id.map(|_| Reading { peer, ..Reading::of(fact) })
}

fn known_issues(version: Option<Version>) -> KnownIssues {
    let pre_vote = match version {
        Some(version) if version < Version(3, 4, 0) => {
            "Upgrade to etcd 3.5 or later, where pre-vote keeps a lone member from raising its term."
        }
        _ => {
            "Start every member with --pre-vote=true (the default from etcd 3.5), which keeps a lone member from raising its term."
        }
    };
    let remedy = |causes: &[&str], basis| SystemRemedy {
        causes: causes.iter().map(ToString::to_string).collect(),
        remedy: Remedy { text: pre_vote.into(), basis },
        switch: Some("pre-vote".into()),
    };
    let remedies = vec![
        remedy(&["inflated-term", "blinking-link"], Basis::Measured),
        remedy(&["early-campaign"], Basis::Inferred),
    ];
    KnownIssues { remedies, bugs: Vec::new() }
}
