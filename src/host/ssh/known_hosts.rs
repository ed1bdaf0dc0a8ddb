//! Reading known_hosts files, as sshd(8) describes them. libssh2's own reader knows neither
//! patterns nor markers, and gives up at the first line that it cannot parse.

use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;

pub(super) struct KnownHosts(Vec<KnownKey>);

/// One line of a known_hosts file.
pub(super) struct KnownKey {
    key_use: KeyUse,
    /// A list of patterns, or one hashed name.
    hosts: String,
    /// Such as `ssh-ed25519`.
    pub key_type: String,
    pub key: Vec<u8>,
    pub file: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyUse {
    HostKey,
    /// The key signs hosts' certificates.
    Authority,
    Revoked,
}

impl KnownHosts {
    /// Like `ssh`, this passes over files that do not exist and lines that make no sense.
    pub fn read(files: &[PathBuf]) -> Result<KnownHosts> {
        let mut entries = Vec::new();
        for file in files {
            let bytes = match std::fs::read(file) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
                bytes => bytes.with_context(|| format!("cannot read {}", file.display()))?,
            };
            let text = String::from_utf8_lossy(&bytes);
            entries.extend(text.lines().filter_map(|line| KnownKey::parse(line, file.clone())));
        }
        Ok(KnownHosts(entries))
    }

    /// The entries with this use that apply to the host `name`.
    pub fn find(&self, key_use: KeyUse, name: &str) -> Vec<&KnownKey> {
        self.0.iter().filter(|entry| entry.key_use == key_use && entry.applies_to(name)).collect()
    }

    /// A key that is revoked for any host is trusted for none.
    pub fn revocation(&self, key: &[u8]) -> Option<&KnownKey> {
        self.0.iter().find(|entry| entry.key_use == KeyUse::Revoked && entry.key == key)
    }
}

impl KnownKey {
    fn parse(line: &str, file: PathBuf) -> Option<KnownKey> {
        let mut words = line.split_whitespace();
        let (key_use, hosts) = match words.next()? {
            "@cert-authority" => (KeyUse::Authority, words.next()?),
            "@revoked" => (KeyUse::Revoked, words.next()?),
            word if word.starts_with(['#', '@']) => return None,
            hosts => (KeyUse::HostKey, hosts),
        };
        let key_type = words.next()?.to_owned();
        let key = BASE64_STANDARD.decode(words.next()?).ok()?;
        Some(KnownKey { key_use, hosts: hosts.to_owned(), key_type, key, file })
    }

    fn applies_to(&self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        if let Some(hashed) = self.hosts.strip_prefix("|1|") {
            return is_hash_of(hashed, &name) == Some(true);
        }
        let patterns = self.hosts.to_ascii_lowercase();
        let mut exceptions = patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!'));
        patterns.split(',').any(|pattern| matches(pattern, &name))
            && !exceptions.any(|pattern| matches(pattern, &name))
    }
}

/// `hashed` is `SALT|HMAC`, both in base64.
fn is_hash_of(hashed: &str, name: &str) -> Option<bool> {
    let (salt, hash) = hashed.split_once('|')?;
    let salt = PKey::hmac(&BASE64_STANDARD.decode(salt).ok()?).ok()?;
    let mut signer = Signer::new(MessageDigest::sha1(), &salt).ok()?;
    let digest = signer.sign_oneshot_to_vec(name.as_bytes()).ok()?;
    Some(BASE64_STANDARD.encode(digest) == hash)
}

/// In a pattern, `*` stands for any text and `?` for one character.
fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == name;
    }
    let expression = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(name))
}
