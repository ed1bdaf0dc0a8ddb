//! `[system.attach]`: a cluster that is already running, and the credentials for it.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::Scenario;
use super::sources::path;
use crate::host::expand_home;
use crate::ids::PerSystem;
use crate::systems::{Credentials, Tls};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attach {
    /// The server's systemd unit. Its journal is the log, unless `log` is given.
    pub unit: Option<String>,
    /// The log file on each host. With a `*`, the newest that matches.
    pub log: Option<String>,
    /// For the fault `restart`, where there is no unit.
    pub stop: Option<String>,
    pub start: Option<String>,
    pub api_port: Option<NonZeroU16>,
    pub raft_port: Option<NonZeroU16>,
    /// The verdict's times grow with it.
    #[serde(default, with = "humantime_serde")]
    pub election_timeout: Option<std::time::Duration>,
    pub token: Option<Secret>,
    pub tls: Option<TlsSection>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsSection {
    pub ca: Option<Secret>,
    pub cert: Option<Secret>,
    pub key: Option<Secret>,
    /// The name in the servers' certificates, if they do not hold their addresses.
    pub server_name: Option<String>,
}

/// Where on the controller a secret is. A scenario never holds one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write { env = \"NAME\" } or { file = \"PATH\" }; a scenario holds no secret"
)]
pub(crate) enum Secret {
    Env { env: String },
    File { file: PathBuf },
}

impl Secret {
    fn read(&self) -> Result<String> {
        let from_file = |file: &Path| {
            super::text_file::read(&expand_home(file))
                .with_context(|| format!("cannot read {}", file.display()))
        };
        match self {
            Secret::File { file } => from_file(file),
            Secret::Env { env } => std::env::var(env)
                .ok()
                .filter(|value| !value.is_empty())
                .ok_or_else(|| anyhow!("the variable {env} is not set; export it")),
        }
    }

    /// Variables such as CONSUL_CACERT name a file, where CI systems hold the text itself.
    fn read_pem(&self) -> Result<String> {
        match (self, self.read()?) {
            (Secret::Env { env }, value) if !value.contains("-----BEGIN") => {
                super::text_file::read(Path::new(&value)).with_context(|| {
                    format!("{env} holds neither PEM nor the path of a file that can be read")
                })
            }
            (_, text) => Ok(text),
        }
    }
}

impl Attach {
    pub(super) fn secrets_mut(&mut self) -> impl Iterator<Item = &mut Secret> {
        let tls = self.tls.iter_mut().flat_map(|tls| [&mut tls.ca, &mut tls.cert, &mut tls.key]);
        tls.chain([&mut self.token]).flatten()
    }
}

impl Scenario {
    /// For each system. A deployed one needs none.
    pub fn credentials(&self) -> Result<PerSystem<Credentials>> {
        let of_system = |(at, section): (usize, &super::SystemSection)| {
            let Some(attach) = &section.attach else { return Ok(Credentials::default()) };
            let located = |key: &'static str| {
                move |error: anyhow::Error| {
                    self.sources
                        .error(&path(&[&"system", &at, &"attach", &key]), &format!("{error:#}"))
                }
            };
            let token = attach
                .token
                .as_ref()
                .map(Secret::read)
                .transpose()
                .map_err(located("token"))?
                .map(|token| token.trim().to_owned());
            let tls = |tls: &TlsSection| {
                let [ca, cert, key] = [&tls.ca, &tls.cert, &tls.key]
                    .map(|secret| secret.as_ref().map(Secret::read_pem).transpose());
                Tls::new(ca?.as_deref(), cert?.as_deref(), key?.as_deref(), tls.server_name.clone())
            };
            let tls = attach.tls.as_ref().map(tls).transpose().map_err(located("tls"))?;
            Credentials::new(self.systems[at].spec().token_header, token, tls)
                .map_err(located("token"))
        };
        self.file.system.iter().enumerate().map(of_system).collect()
    }
}
