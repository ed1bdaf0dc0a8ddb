//! What Ansible's variables say about how to reach a host.

use std::num::NonZeroU16;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::entry::parse_destination;
use crate::host::HostEntry;
use crate::scenario::file::is_plain_name;

const PASSWORD_VARIABLES: [&str; 5] = [
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_pass",
    "ansible_become_password",
];

pub(super) type Variables = IndexMap<String, String>;

/// All the variables that apply to one host.
pub(super) struct HostVariables<'a> {
    /// The host as the inventory writes it, which may include a user and a port.
    pub host: &'a str,
    /// An earlier layer overrides a later one. The host's own variables come first.
    pub layers: Vec<&'a Variables>,
}

impl HostVariables<'_> {
    pub fn entry(&self) -> Result<HostEntry> {
        let written = parse_destination(self.host)?;
        let address = self.value(&["ansible_host", "ansible_ssh_host"])?;
        // A host whose address is in a variable is written by its name.
        let alias = written.address.clone().filter(|name| address.is_some() && is_plain_name(name));
        let key = self.value(&["ansible_ssh_private_key_file", "ansible_private_key_file"])?;
        let is_true = |text: String| ["true", "yes", "1"].contains(&text.to_lowercase().as_str());
        Ok(HostEntry {
            name: written.name.or(alias),
            address: address.or(written.address),
            port: written.port.or(self.port()?),
            user: written.user.or(self.value(&["ansible_user", "ansible_ssh_user"])?),
            key: key.map(Into::into),
            ssh_options: self.ssh_options()?,
            api: self.value(&["keelhaul_api"])?,
            peer: self.value(&["keelhaul_peer"])?,
            tunnel: self.value(&["keelhaul_tunnel"])?.map(is_true),
            dir: self.value(&["keelhaul_dir"])?,
            ..HostEntry::default()
        })
    }

    /// A sentence about a way of logging in that the inventory asks for and keelhaul lacks.
    pub fn unsupported_login(&self) -> Option<String> {
        let host = self.host;
        let is_ssh = |kind: &str| kind == "smart" || kind.ends_with("ssh") || kind == "paramiko";
        if let Some((name, kind)) = self.find(&["ansible_connection"])
            && !is_ssh(kind)
        {
            return Some(format!("{host} has {name}={kind}, but will be reached over SSH"));
        }
        let (name, _) = self.find(&PASSWORD_VARIABLES)?;
        Some(format!(
            "{name} of {host} is not used. The host needs a key, and sudo without a password"
        ))
    }

    fn port(&self) -> Result<Option<NonZeroU16>> {
        let Some(port) = self.value(&["ansible_port", "ansible_ssh_port"])? else {
            return Ok(None);
        };
        port.parse().ok().map(Some).with_context(|| format!("`{port}` is not a port"))
    }

    fn ssh_options(&self) -> Result<Option<Vec<String>>> {
        let mut options = None;
        for name in ["ansible_ssh_common_args", "ansible_ssh_extra_args"] {
            let Some(text) = self.value(&[name])? else { continue };
            let words =
                shlex::split(&text).with_context(|| format!("a quote in {name} is not closed"))?;
            options.get_or_insert_with(Vec::new).extend(words);
        }
        Ok(options)
    }

    /// The value of a variable that has several `names`. Fails if only Ansible could know it.
    fn value(&self, names: &[&str]) -> Result<Option<String>> {
        let Some((name, value)) = self.find(names) else { return Ok(None) };
        let host = self.host;
        ensure!(
            !value.contains("{{"),
            "{name} of {host} is a template, which only Ansible can fill; write its value"
        );
        ensure!(
            !value.contains("__ansible_vault"),
            "{name} of {host} is encrypted, and Ansible does not list its value; write it plainly"
        );
        Ok(Some(value.clone()))
    }

    /// The name and value of any of `names`, from the first layer that has one.
    fn find(&self, names: &[&str]) -> Option<(&String, &String)> {
        let mut layers = self.layers.iter();
        layers.find_map(|layer| names.iter().find_map(|name| layer.get_key_value(*name)))
    }
}
