//! All that is needed to log in to one host.

use std::path::{Path, PathBuf};

/// The passphrase of encrypted keys, where there is no terminal to ask at.
pub(crate) const PASSPHRASE_VARIABLE: &str = "KEELHAUL_SSH_PASSPHRASE";

#[derive(Clone, Debug, Default)]
pub(crate) struct Login {
    pub hostname: String,
    pub port: u16,
    pub user: String,
    pub keys: Vec<KeyFile>,
    /// Keys and certificates that the configuration names and that do not exist. As with `ssh`,
    /// that is no error, but it is worth saying when the login fails.
    pub missing_files: Vec<PathBuf>,
    /// The files that `CertificateFile` names.
    pub certificates: Vec<PathBuf>,
    /// The agent's socket.
    pub agent: Option<PathBuf>,
    /// Of the agent's keys, offer only those among `keys`.
    pub identities_only: bool,
    /// The files of trusted host keys. A new key is added to the first of them.
    pub known_hosts: Vec<PathBuf>,
    /// The name under which known_hosts lists the host, if not its own.
    pub key_alias: Option<String>,
    pub accept_new: bool,
    /// A command whose input and output are the connection.
    pub proxy: Option<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct KeyFile {
    pub file: PathBuf,
    pub passphrase: Option<String>,
}

/// Leaves the passphrase out.
impl std::fmt::Debug for KeyFile {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.file.fmt(f)
    }
}

impl KeyFile {
    pub fn is_encrypted(&self) -> bool {
        /// How a key in OpenSSH's own format begins if its cipher is `none`, in base64.
        const UNENCRYPTED: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU";
        let text = std::fs::read_to_string(&self.file).unwrap_or_default();
        text.contains("ENCRYPTED")
            || (text.contains("OPENSSH PRIVATE KEY") && !text.contains(UNENCRYPTED))
    }

    /// The key's public half in base64, if its `.pub` file is there.
    pub(super) fn public_half(&self) -> Option<String> {
        read_public_key(&self.file.with_added_extension("pub"))
            .or_else(|| read_public_key(&self.file))
    }

    /// The certificates to offer with this key: those that the configuration names, and
    /// `KEY-cert.pub`, which `ssh` also finds by itself.
    pub(super) fn certificates(&self, login: &Login) -> Vec<PathBuf> {
        let mut beside = self.file.clone().into_os_string();
        beside.push("-cert.pub");
        let beside = PathBuf::from(beside);
        let mut certificates = login.certificates.clone();
        if beside.is_file() && !certificates.contains(&beside) {
            certificates.push(beside);
        }
        certificates
    }
}

/// The public key or certificate in a file, in base64.
pub(super) fn read_public_key(file: &Path) -> Option<String> {
    std::fs::read_to_string(file).ok()?.split_whitespace().nth(1).map(String::from)
}
