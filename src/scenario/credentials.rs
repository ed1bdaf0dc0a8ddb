//! Reads the tokens and certificates of the running clusters that a scenario attaches to.

use anyhow::{Error, Result};

use super::Scenario;
use super::attach::{Secret, TlsSection};
use super::sources::path;
use crate::ids::{PerSystem, SystemId};
use crate::systems::{Credentials, Tls};

impl Scenario {
    /// The credentials for each system. Those for a deployed system are empty.
    pub fn credentials(&self) -> Result<PerSystem<Credentials>> {
        self.system_ids().map(|system| self.credentials_of(system)).collect()
    }

    fn credentials_of(&self, system: SystemId) -> Result<Credentials> {
        let Some(attach) = &self.section(system).attach else {
            return Ok(Credentials::default());
        };
        let error_at = |key: &str, error: Error| {
            let key = path(&[&"system", &usize::from(system), &"attach", &key]);
            self.sources.error(&key, &format!("{error:#}"))
        };
        let token = attach.token.as_ref().map(Secret::read).transpose();
        let token = token.map_err(|error| error_at("token", error))?;
        let token = token.map(|token| token.trim().to_owned());
        let tls = attach.tls.as_ref().map(read_tls).transpose();
        let tls = tls.map_err(|error| error_at("tls", error))?;
        let header = self.system(system).spec().token_header;
        Credentials::new(header, token, tls).map_err(|error| error_at("token", error))
    }
}

fn read_tls(section: &TlsSection) -> Result<Tls> {
    let read = |secret: &Option<Secret>| secret.as_ref().map(Secret::read_pem).transpose();
    let ca = read(&section.ca)?;
    let cert = read(&section.cert)?;
    let key = read(&section.key)?;
    Tls::new(ca.as_deref(), cert.as_deref(), key.as_deref(), section.server_name.clone())
}
