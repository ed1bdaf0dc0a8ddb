//! How to log in to a host. OpenSSH reads its own configuration, through `ssh -G`, so that
//! aliases, `Match` and `Include` mean here just what they mean to `ssh`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

use super::HostEntry;

#[derive(Clone, Debug, Default)]
pub(crate) struct Login {
    pub hostname: String,
    pub port: u16,
    pub user: String,
    pub keys: Vec<Key>,
    /// Those that the configuration names. One beside a key needs no naming.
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

    /// The certificates to try it with.
    pub(super) fn certificates(&self, login: &Login) -> impl Iterator<Item = PathBuf> {
        let mut beside = self.file.clone().into_os_string();
        beside.push("-cert.pub");
        let mut all = login.certificates.clone();
        all.extend(Some(beside.into()).filter(|beside| !all.contains(beside)));
        all.into_iter().filter(|file| file.is_file())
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
        let tokens = [
            ('h', hostname.clone()),
            ('p', port.to_string()),
            ('r', user.clone()),
            ('n', alias.to_owned()),
            ('d', home().display().to_string()),
        ];
        let path = |text: &str| {
            let file = expand_home(Path::new(&expand_tokens(text, &tokens)));
            let usual = ssh_home()
                .and_then(|home| file.strip_prefix(home.join(".ssh")).ok().map(Path::to_owned));
            usual
                .filter(|_| entry.ssh_config.is_none())
                .map_or(file, |rest| home().join(".ssh").join(rest))
        };

        let mut files: Vec<PathBuf> = entry
            .key
            .iter()
            .cloned()
            .chain(all("identityfile").map(path).filter(|file| file.is_file()))
            .collect();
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
        let known_hosts = entry.known_hosts.clone().map_or_else(
            || listed.filter(|file| !file.is_empty()).map(path).collect(),
            |file| vec![file],
        );
        let agent = match all("identityagent").next() {
            Some("none") => None,
            Some(socket) if socket != "SSH_AUTH_SOCK" && !socket.starts_with('$') => {
                Some(path(socket))
            }
            variable => {
                std::env::var_os(variable.unwrap_or("SSH_AUTH_SOCK").trim_start_matches('$'))
                    .map(PathBuf::from)
            }
        };
        let command = one("proxycommand").map(|command| {
            ["sh", "-c", &format!("exec {}", expand_tokens(command, &tokens))]
                .map(String::from)
                .into()
        });
        Ok(Login {
            proxy: one("proxyjump")
                .map(|hops| jump(hops, &config, &hostname, port, accept_new))
                .or(command),
            keys: files.into_iter().map(|file| Key { file, passphrase: None }).collect(),
            certificates: all("certificatefile").map(path).collect(),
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
    match ssh.args(entry.ssh_options.iter().flatten()).arg(alias).stdin(Stdio::null()).output() {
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

fn expand_tokens(text: &str, tokens: &[(char, String)]) -> String {
    let expand = |part: &str| {
        tokens
            .iter()
            .fold(part.to_owned(), |part, (token, value)| part.replace(&format!("%{token}"), value))
    };
    text.split("%%").map(expand).collect::<Vec<_>>().join("%")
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
    // Only the URI form takes a port.
    let destination = if last.contains(':') && !last.starts_with("ssh://") {
        format!("ssh://{last}")
    } else {
        last.to_owned()
    };
    words.extend([format!("-W[{hostname}]:{port}"), destination]);
    words
}
