//! A system's file, as written. docs/your-own-system.md has each key's meaning.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use toml::Spanned;

use crate::systems::Config;
use crate::workload::Ability;

pub(super) type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub name: Text,
    pub title: Option<String>,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub on: Option<Text>,
    pub api_port: NonZeroU16,
    #[serde(default)]
    pub peer_ports: IndexMap<String, NonZeroU16>,
    #[serde(default, with = "humantime_serde")]
    pub election_timeout: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    pub ready_within: Option<Duration>,
    pub write_ahead_log: Option<String>,
    #[serde(default)]
    pub logs: Vec<String>,
    #[serde(default)]
    pub secrets: Vec<Text>,
    #[serde(default)]
    pub config: Config,
    #[serde(default)]
    pub upload: IndexMap<String, Text>,
    #[serde(default)]
    pub files: IndexMap<String, Text>,
    pub commands: Commands,
    pub ready: Option<Spanned<Exchange>>,
    pub role: Option<Spanned<Exchange>>,
    pub membership: Option<Membership>,
    pub client: Spanned<Client>,
    // `LogFormat::parse` reads these from the same text.
    #[serde(rename = "log")]
    _log: Option<IgnoredAny>,
    #[serde(rename = "log_rules")]
    _log_rules: Option<IgnoredAny>,
    #[serde(rename = "log_marks")]
    _log_marks: Option<IgnoredAny>,
    #[serde(rename = "log_time")]
    _log_time: Option<IgnoredAny>,
    #[serde(rename = "remedy")]
    _remedy: Option<IgnoredAny>,
    #[serde(rename = "known_bug")]
    _known_bug: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Commands {
    pub prepare: Option<Text>,
    pub start: Text,
    pub initialise: Option<Text>,
    pub after_start: Option<Text>,
    pub version: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Membership {
    pub is_member: Text,
    pub remove: Text,
    pub add: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Client {
    pub program: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    pub files: Vec<Text>,
    pub abilities: Option<Spanned<Vec<Ability>>>,
    #[serde(default)]
    pub leader_only: bool,
    pub stale_reads: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Text>,
    #[serde(default)]
    pub failed: Replies,
    pub read: Option<Spanned<Exchange>>,
    pub write: Option<Spanned<Exchange>>,
    pub cas: Option<Spanned<Exchange>>,
    pub delete: Option<Spanned<Exchange>>,
    pub list: Option<Spanned<Exchange>>,
}

/// A request or a command, and how to read what comes back. Each use takes only some of the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exchange {
    pub request: Option<Text>,
    pub body: Option<Text>,
    pub command: Option<Text>,
    #[serde(default)]
    pub ok: Replies,
    #[serde(default)]
    pub absent: Replies,
    #[serde(default)]
    pub mismatch: Replies,
    pub decode: Option<Encoding>,
    pub value: Option<Text>,
    pub version: Option<Text>,
    pub keys: Option<Text>,
    pub key: Option<Text>,
    pub index: Option<Text>,
    pub leads: Option<Text>,
    pub id: Option<Text>,
    pub leader: Option<Text>,
    pub term: Option<Text>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Encoding {
    Base64,
}

/// A reply fits if all that is given holds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Shape {
    pub status: u16,
    pub text: Option<String>,
    pub header: Option<String>,
    pub has: Option<Text>,
    pub lacks: Option<Text>,
}

/// One shape, or a list.
#[derive(Default)]
pub(super) struct Replies(pub Vec<Shape>);

// An untagged enum would lose the places of errors.
impl<'de> Deserialize<'de> for Replies {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Replies, D::Error> {
        deserializer.deserialize_any(Replies::default())
    }
}

impl<'de> Visitor<'de> for Replies {
    type Value = Replies;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a reply such as { status = 404 }, or a list of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Replies, A::Error> {
        Shape::deserialize(MapAccessDeserializer::new(map)).map(|shape| Replies(vec![shape]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Replies, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Replies)
    }
}

/// Its name, its declaration, and what it lets the store do.
type Operation<'a> = (&'static str, Option<&'a Spanned<Exchange>>, Option<Ability>);

impl Client {
    pub fn operations(&self) -> [Operation<'_>; 5] {
        [
            ("read", self.read.as_ref(), None),
            ("write", self.write.as_ref(), None),
            ("cas", self.cas.as_ref(), Some(Ability::Cas)),
            ("delete", self.delete.as_ref(), Some(Ability::Delete)),
            ("list", self.list.as_ref(), Some(Ability::List)),
        ]
    }
}

impl Exchange {
    pub fn pointers(&self) -> [(&'static str, Option<&Text>); 9] {
        [
            ("value", self.value.as_ref()),
            ("version", self.version.as_ref()),
            ("keys", self.keys.as_ref()),
            ("key", self.key.as_ref()),
            ("index", self.index.as_ref()),
            ("leads", self.leads.as_ref()),
            ("id", self.id.as_ref()),
            ("leader", self.leader.as_ref()),
            ("term", self.term.as_ref()),
        ]
    }
}
