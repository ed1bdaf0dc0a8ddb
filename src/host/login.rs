//! How to log in to a host. OpenSSH reads its own configuration, through `ssh -G`, so that
//! aliases, `Match` and `Include` mean here just what they mean to `ssh`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::HostEntry;
use super::tokens::Tokens;

#[derive(Clone, Debug, Default)]
pub(crate) struct Login {
    pub hostname: String,
    pub port: u16,
    pub user: String,
    pub keys: Vec<Key>,
    /// Keys and certificates that the configuration names and that do not exist. As with `ssh`,
    /// that is no error, but it is worth saying when the login fails.
    pub missing_files: Vec<PathBuf>,
    /// The files that `CertificateFile` names.
    pub certificates: Vec<PathBuf>,
    /// The agent's socket.
    pub agent: Option<PathBuf>,
    /// Of the agent's keys, offer only those among `keys`.
    pub identities_only: bool,
    /// A new key goes to the first.
    pub known_hosts: Vec<PathBuf>,
    /// The name under which known_hosts has it.
    pub key_alias: Option<String>,
    pub accept_new: bool,
    /// A command whose input and output are the connection.
    pub proxy: Option<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub file: PathBuf,
    pub passphrase: Option<String>,
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.file.fmt(f)
    }
}

impl Key {
    pub fn is_encrypted(&self) -> bool {
        // In OpenSSH's own format, the second is how `openssh-key-v1` and the cipher `none` begin.
        let text = std::fs::read_to_string(&self.file).unwrap_or_default();
        text.contains("ENCRYPTED")
            || (text.contains("OPENSSH PRIVATE KEY")
                && !text.contains("b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"))
    }

    /// The key's public half in base64, if its `.pub` file is there.
    pub(super) fn public(&self) -> Option<String> {
        encoded(&self.file.with_added_extension("pub")).or_else(|| encoded(&self.file))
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
pub(super) fn encoded(file: &Path) -> Option<String> {
    std::fs::read_to_string(file).ok()?.split_whitespace().nth(1).map(String::from)
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// `ssh` takes the home folder from the user database, where everything else takes $HOME.
fn ssh_home() -> Option<PathBuf> {
    nix::unistd::User::from_uid(nix::unistd::getuid()).ok()?.map(|user| user.dir)
}

pub(crate) fn expand_home(file: &Path) -> PathBuf {
    file.strip_prefix("~").map_or_else(|_| file.to_owned(), |rest| home().join(rest))
}

impl Login {
    /// `entry.address` must be set, and must not begin with a dash.
    pub fn resolve(entry: &HostEntry, accept_new: bool) -> Result<Login> {
        let alias = entry.address.as_deref().unwrap_or_default();
        let own_config = Some(home().join(".ssh/config"))
            .filter(|file| ssh_home() != Some(home()) && file.is_file());
        let config: Vec<String> = entry
            .ssh_config
            .clone()
            .or(own_config)
            .into_iter()
            .flat_map(|file| ["-F".to_owned(), file.display().to_string()])
            .collect();
        let said = ask_ssh(alias, &config, entry)?;
        let all = |key: &'static str| {
            said.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '))
        };
        let one = |key: &'static str| all(key).next().filter(|value| *value != "none");

        let hostname = one("hostname").unwrap_or(alias).to_owned();
        let port = entry.port.map(u16::from).or_else(|| one("port")?.parse().ok()).unwrap_or(22);
        let user = entry
            .user
            .clone()
            .or(one("user").map(String::from))
            .or_else(|| std::env::var("USER").ok())
            .unwrap_or_else(|| "root".to_owned());
        let tokens = Tokens {
            alias,
            hostname: &hostname,
            port,
            user: &user,
            key_alias: one("hostkeyalias"),
            jump: one("proxyjump"),
            connection_hash: one("controlpath"),
            home: &home(),
        };
        let locate = |text: &str| {
            let file = expand_home(Path::new(text));
            let usual = ssh_home()
                .and_then(|home| file.strip_prefix(home.join(".ssh")).ok().map(Path::to_owned));
            usual
                .filter(|_| entry.ssh_config.is_none())
                .map_or(file, |rest| home().join(".ssh").join(rest))
        };

        let path = |text: &str| {
            let expanded = tokens.expand_path(text);
            expanded.map(|text| locate(&text)).with_context(|| {
                format!("cannot use `{text}` from the SSH configuration for {alias}")
            })
        };
        let mut missing_files = Vec::new();
        let mut existing = |setting: &'static str| {
            let mut files = Vec::new();
            for text in all(setting) {
                let file = path(text)?;
                if file.is_file() {
                    files.push(file);
                } else if !is_default_key(text) {
                    missing_files.push(file);
                }
            }
            anyhow::Ok(files)
        };

        let certificates = existing("certificatefile")?;
        let mut files = Vec::from_iter(entry.key.clone());
        files.extend(existing("identityfile")?);
        if said.is_empty() {
            files.extend(
                ["id_ed25519", "id_ecdsa", "id_rsa"]
                    .map(|name| home().join(".ssh").join(name))
                    .into_iter()
                    .filter(|file| file.is_file()),
            );
        }
        let listed = one("userknownhostsfile")
            .unwrap_or("~/.ssh/known_hosts")
            .split(' ')
            .chain(one("globalknownhostsfile").unwrap_or_default().split(' '));
        let known_hosts = match &entry.known_hosts {
            Some(file) => vec![file.clone()],
            None => listed.filter(|file| !file.is_empty()).map(path).collect::<Result<_>>()?,
        };
        let agent = match all("identityagent").next() {
            Some("none") => None,
            Some(socket) if socket != "SSH_AUTH_SOCK" && !socket.starts_with('$') => {
                Some(path(socket)?)
            }
            variable => {
                std::env::var_os(variable.unwrap_or("SSH_AUTH_SOCK").trim_start_matches('$'))
                    .map(PathBuf::from)
            }
        };
        let command = one("proxycommand").map(|command| {
            ["sh", "-c", &format!("exec {}", tokens.expand(command))].map(String::from).into()
        });
        Ok(Login {
            proxy: one("proxyjump")
                .map(|hops| jump(&tokens.expand(hops), &config, &hostname, port, accept_new))
                .or(command),
            keys: files.into_iter().map(|file| Key { file, passphrase: None }).collect(),
            certificates,
            missing_files,
            identities_only: one("identitiesonly") == Some("yes"),
            key_alias: one("hostkeyalias").map(String::from),
            // Even `StrictHostKeyChecking no` does not let a changed key in.
            accept_new: accept_new
                || matches!(one("stricthostkeychecking"), Some("false" | "accept-new")),
            hostname,
            port,
            user,
            agent,
            known_hosts,
        })
    }
}

/// The settings that `ssh` would use, or nothing if there is no `ssh` or nothing for it to read.
fn ask_ssh(alias: &str, config: &[String], entry: &HostEntry) -> Result<String> {
    if entry.ssh_config.as_deref() == Some(Path::new("none")) && entry.ssh_options.is_none() {
        return Ok(String::new());
    }
    let mut ssh = Command::new("ssh");
    ssh.arg("-G")
        .args(config)
        .args(entry.user.iter().flat_map(|user| ["-l", user]))
        .args(entry.port.map(|port| format!("-p{port}")));
    ssh.args(entry.ssh_options.iter().flatten());
    // What goes into the hash `%C` depends on the version of `ssh`, which expands it in ControlPath.
    ssh.args(["-S", "%C"]);
    match ssh.arg(alias).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => bail!(
            "ssh cannot read its configuration for {alias}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ),
        Err(_) if config.is_empty() && entry.ssh_options.is_none() => Ok(String::new()),
        Err(error) => {
            bail!("cannot run ssh to read its configuration: {error}. Install openssh-client")
        }
    }
}

/// Whether `ssh` lists this key when the configuration names none.
fn is_default_key(file: &str) -> bool {
    let kinds = ["rsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk", "xmss", "dsa"];
    file.strip_prefix("~/.ssh/id_").is_some_and(|kind| kinds.contains(&kind))
}

/// What `ssh` itself runs for a ProxyJump, less the questions that nobody could answer.
fn jump(hops: &str, config: &[String], hostname: &str, port: u16, accept_new: bool) -> Vec<String> {
    let (earlier, last) =
        hops.rsplit_once(',').map_or((None, hops), |(earlier, last)| (Some(earlier), last));
    let mut words = vec![
        "ssh".to_owned(),
        "-oConnectTimeout=10".to_owned(),
        "-oPasswordAuthentication=no".to_owned(),
    ];
    words.extend(accept_new.then(|| "-oStrictHostKeyChecking=accept-new".to_owned()));
    words.extend(config.iter().cloned().chain(earlier.map(|earlier| format!("-J{earlier}"))));
    words.push(format!("-W[{hostname}]:{port}"));
    words.extend(hop_arguments(last));
    words
}

/// `ssh -G` prints a hop as `[USER@]HOST[:PORT]`, with any numeric address in brackets. As a
/// destination `ssh` takes neither the brackets nor the port, so the parts are given separately.
fn hop_arguments(hop: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut host = hop;
    if let Some((user, rest)) = host.rsplit_once('@') {
        words.extend(["-l", user]);
        host = rest;
    }
    if let Some((rest, port)) = host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
        words.extend(["-p", port]);
        host = rest;
    }
    words.extend(["--", host.trim_matches(['[', ']'])]);
    words.into_iter().map(String::from).collect()
}
