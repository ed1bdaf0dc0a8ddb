//! The tokens of ssh_config(5), such as `%h`, and its `${VARIABLES}`. `ssh -G` prints most settings
//! without expanding them.

use std::path::Path;

use anyhow::{Context, Result};
use nix::unistd::{User, gethostname, getuid};

pub(super) struct Tokens<'a> {
    /// The host as the user wrote it.
    pub alias: &'a str,
    pub hostname: &'a str,
    pub port: u16,
    /// The user on the host.
    pub user: &'a str,
    pub key_alias: Option<&'a str>,
    pub jump: Option<&'a str>,
    pub connection_hash: Option<&'a str>,
    pub home: &'a Path,
}

impl Tokens<'_> {
    /// Expands tokens only. In a command, the variables are for the shell.
    pub fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            let token = letters.peek().filter(|_| letter == '%');
            match token.and_then(|&token| self.value(token)) {
                Some(value) => {
                    expanded += &value;
                    letters.next();
                }
                None => expanded.push(letter),
            }
        }
        expanded
    }

    /// Expands tokens and variables. As in `ssh`, a variable's value is not expanded again.
    pub fn expand_path(&self, text: &str) -> Result<String> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, variable)) = rest.split_once("${") {
            let (name, after) = variable.split_once('}').context("a `${` is not closed")?;
            expanded += &self.expand(before);
            expanded += &std::env::var(name)
                .ok()
                .with_context(|| format!("the variable {name} is not set. Export it"))?;
            rest = after;
        }
        Ok(expanded + &self.expand(rest))
    }

    fn value(&self, token: char) -> Option<String> {
        let local_host = || gethostname().ok()?.into_string().ok();
        Some(match token {
            '%' => "%".to_owned(),
            'C' => self.connection_hash?.to_owned(),
            'd' => self.home.display().to_string(),
            'h' => self.hostname.to_owned(),
            'i' => getuid().to_string(),
            'j' => self.last_jump_host().to_owned(),
            'k' => self.key_alias.unwrap_or(self.alias).to_owned(),
            'L' => local_host()?.split('.').next()?.to_owned(),
            'l' => local_host()?,
            'n' => self.alias.to_owned(),
            'p' => self.port.to_string(),
            'r' => self.user.to_owned(),
            'u' => User::from_uid(getuid()).ok()??.name,
            _ => return None,
        })
    }

    /// The last hop of ProxyJump, without its user and port.
    fn last_jump_host(&self) -> &str {
        let hop = self.jump.unwrap_or_default().rsplit([',', '@']).next().unwrap_or_default();
        let host = match hop.strip_prefix('[') {
            Some(address) => address.split(']').next(),
            None => hop.split(':').next(),
        };
        host.unwrap_or_default()
    }
}
