//! The keys of a declared request or command, which say what to send and how to read the reply.

use reqwest::Method;
use serde::Deserialize;
use toml::Spanned;

use super::error::{FileError, Text, require};
use super::one_or_many::{Listable, OneOrMany};

/// Each use, such as `[role]` or `[client.read]`, takes only some of these keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exchange {
    pub request: Option<Text>,
    pub body: Option<Text>,
    pub command: Option<Text>,
    /// A statement or a command in the protocol of the file's driver.
    pub query: Option<Text>,
    #[serde(default)]
    pub ok: Replies,
    #[serde(default)]
    pub absent: Replies,
    #[serde(default)]
    pub mismatch: Replies,
    pub decode: Option<Encoding>,
    // The rest are JSON pointers into the reply.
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
pub(crate) enum Encoding {
    Base64,
}

/// A reply has this shape if every condition that is given holds.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a reply such as { status = 404 }")]
pub(crate) struct ReplyShape {
    pub status: u16,
    pub text: Option<String>,
    pub header: Option<String>,
    pub has: Option<Text>,
    pub lacks: Option<Text>,
}

impl Listable for ReplyShape {
    const EXAMPLE: &str = "a reply such as { status = 404 }";
}

pub(crate) type Replies = OneOrMany<ReplyShape>;

/// Splits a line such as `GET /v1/key` into its method and its path.
pub(crate) fn request_line(line: &str) -> Option<(Method, &str)> {
    let (method, path) = line.trim().split_once(' ')?;
    let path = path.trim_start();
    if !method.bytes().all(|byte| byte.is_ascii_uppercase()) || !path.starts_with('/') {
        return None;
    }
    Some((method.parse().ok()?, path))
}

impl Exchange {
    fn pointers(&self) -> [(&'static str, Option<&Text>); 9] {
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

    /// The keys that are given, among those which only some uses take.
    pub fn given_keys(&self) -> Vec<&'static str> {
        let pointers = self.pointers().map(|(key, pointer)| (key, pointer.is_some()));
        let others = [
            ("command", self.command.is_some()),
            ("query", self.query.is_some()),
            ("absent", !self.absent.is_empty()),
            ("mismatch", !self.mismatch.is_empty()),
        ];
        let given = pointers.into_iter().chain(others).filter(|&(_, is_given)| is_given);
        given.map(|(key, _)| key).collect()
    }

    /// `allowed` are the keys that this use takes, beside those of a request.
    pub fn validate(declared: &Spanned<Exchange>, allowed: &[&str]) -> Result<(), FileError> {
        let exchange = declared.get_ref();
        for key in exchange.given_keys() {
            let why = format!("`{key}` has no meaning here; remove it");
            require(allowed.contains(&key), declared, &why)?;
        }
        let why = match allowed.contains(&"command") {
            true => "give either a `request` or a `command`, or with a wire driver a `query`",
            false => "give a `request`",
        };
        let ways = [&exchange.request, &exchange.command, &exchange.query];
        require(ways.into_iter().flatten().count() == 1, declared, why)?;
        if let Some(request) = &exchange.request {
            let why = "write a method and a path, such as \"GET /v1/{{ key }}\"";
            require(request_line(request.get_ref()).is_some(), request, why)?;
        }
        for pointer in exchange.pointers().into_iter().filter_map(|(_, pointer)| pointer) {
            validate_pointer(pointer)?;
        }
        for replies in [&exchange.ok, &exchange.absent, &exchange.mismatch] {
            validate_replies(replies)?;
        }
        Ok(())
    }
}

pub(super) fn validate_replies(replies: &Replies) -> Result<(), FileError> {
    let mut pointers = replies.0.iter().flat_map(|shape| shape.has.iter().chain(&shape.lacks));
    pointers.try_for_each(validate_pointer)
}

fn validate_pointer(text: &Text) -> Result<(), FileError> {
    let pointer = text.get_ref();
    let starts_well = pointer.is_empty() || pointer.starts_with('/');
    let escapes_well = pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
    let why = "this is not a JSON pointer. Write it as \"/data/0/value\", with ~1 for a slash and \
               ~0 for a tilde";
    require(starts_well && escapes_well, text, why)
}
