//! From a host's entry to its [`Login`]. OpenSSH reads its own configuration, through `ssh -G`, so
//! that aliases, `Match` and `Include` mean here just what they mean to `ssh`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::login::{KeyFile, Login};
use super::tokens::Tokens;
use crate::host::hosts_file::HostEntry;

impl Login {
    /// `entry.address` must be set, and must not begin with a dash.
    pub fn resolve(entry: &HostEntry, accept_new: bool) -> Result<Login> {
        let alias = entry.address.as_deref().unwrap_or_default();
        let config_arguments = config_arguments(entry);
        let settings = SshSettings::ask_ssh(alias, &config_arguments, entry)?;

        let hostname = settings.get("hostname").unwrap_or(alias);
        let configured_port = || settings.get("port")?.parse().ok();
        let port = entry.port.map(u16::from).or_else(configured_port).unwrap_or(22);
        let user = (entry.user.clone())
            .or(settings.get("user").map(String::from))
            .or_else(|| std::env::var("USER").ok())
            .unwrap_or_else(|| "root".to_owned());
        let tokens = Tokens {
            alias,
            hostname,
            port,
            user: &user,
            key_alias: settings.get("hostkeyalias"),
            jump: settings.get("proxyjump"),
            connection_hash: settings.get("controlpath"),
            home: &home(),
        };
        let proxy = match tokens.jump {
            Some(hops) => {
                let hops = tokens.expand(hops);
                Some(jump_command(&hops, &config_arguments, hostname, port, accept_new))
            }
            None => settings.get("proxycommand").map(|command| {
                vec!["sh".to_owned(), "-c".to_owned(), format!("exec {}", tokens.expand(command))]
            }),
        };
        let mut files = FileFinder { entry, settings: &settings, tokens, missing: Vec::new() };
        // Even `StrictHostKeyChecking no`, which `ssh -G` prints as `false`, admits no changed key.
        let is_lenient =
            matches!(settings.get("stricthostkeychecking"), Some("false" | "accept-new"));
        Ok(Login {
            certificates: files.existing("certificatefile")?,
            keys: files.keys()?,
            known_hosts: files.known_hosts()?,
            agent: files.agent_socket()?,
            missing_files: files.missing,
            identities_only: settings.get("identitiesonly") == Some("yes"),
            key_alias: settings.get("hostkeyalias").map(String::from),
            accept_new: accept_new || is_lenient,
            hostname: hostname.to_owned(),
            port,
            user,
            proxy,
        })
    }
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// `ssh` takes the home folder from the user database, where everything else takes $HOME.
fn ssh_home() -> Option<PathBuf> {
    nix::unistd::User::from_uid(nix::unistd::getuid()).ok()?.map(|user| user.dir)
}

/// Replaces a leading `~`.
pub(crate) fn expand_home(file: &Path) -> PathBuf {
    file.strip_prefix("~").map_or_else(|_| file.to_owned(), |rest| home().join(rest))
}

/// The arguments that name the configuration file, unless `ssh` would find it by itself.
fn config_arguments(entry: &HostEntry) -> Vec<String> {
    let in_home = home().join(".ssh/config");
    let ssh_would_miss_it = ssh_home() != Some(home()) && in_home.is_file();
    match entry.ssh_config.clone().or(ssh_would_miss_it.then_some(in_home)) {
        Some(file) => vec!["-F".to_owned(), file.display().to_string()],
        None => Vec::new(),
    }
}

/// What `ssh -G` printed: a keyword and a value on each line.
#[derive(Default)]
struct SshSettings(String);

impl SshSettings {
    /// The settings are empty if there is no `ssh`, or nothing for it to read.
    fn ask_ssh(alias: &str, config_arguments: &[String], entry: &HostEntry) -> Result<SshSettings> {
        let has_options = entry.ssh_options.is_some();
        if entry.ssh_config.as_deref() == Some(Path::new("none")) && !has_options {
            return Ok(SshSettings::default());
        }
        let mut ssh = Command::new("ssh");
        ssh.arg("-G").args(config_arguments);
        ssh.args(entry.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(entry.port.map(|port| format!("-p{port}")));
        ssh.args(entry.ssh_options.iter().flatten());
        // What goes into the hash `%C` depends on the version of `ssh`. Given as the ControlPath,
        // it comes back expanded.
        ssh.args(["-S", "%C"]);
        match ssh.arg(alias).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => {
                Ok(SshSettings(String::from_utf8_lossy(&output.stdout).into_owned()))
            }
            Ok(output) => bail!(
                "ssh cannot read its configuration for {alias}: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            ),
            Err(_) if config_arguments.is_empty() && !has_options => Ok(SshSettings::default()),
            Err(error) => {
                bail!("cannot run ssh to read its configuration: {error}. Install openssh-client")
            }
        }
    }

    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(keyword)?.strip_prefix(' '))
    }

    /// The first value, unless that is `none`.
    fn get(&self, keyword: &'static str) -> Option<&str> {
        self.all(keyword).next().filter(|value| *value != "none")
    }
}

/// Finds the files that a host's settings name.
struct FileFinder<'a> {
    entry: &'a HostEntry,
    settings: &'a SshSettings,
    tokens: Tokens<'a>,
    /// The files so far that were named and do not exist.
    missing: Vec<PathBuf>,
}

impl FileFinder<'_> {
    fn locate(&self, written: &str) -> Result<PathBuf> {
        let expanded = self.tokens.expand_path(written).with_context(|| {
            format!("cannot use `{written}` from the SSH configuration for {}", self.tokens.alias)
        })?;
        let file = expand_home(Path::new(&expanded));
        // `ssh` has expanded some paths with its own idea of the home folder, and $HOME wins.
        if self.entry.ssh_config.is_none()
            && let Some(ssh_home) = ssh_home()
            && let Ok(rest) = file.strip_prefix(ssh_home.join(".ssh"))
        {
            return Ok(home().join(".ssh").join(rest));
        }
        Ok(file)
    }

    fn existing(&mut self, keyword: &'static str) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for written in self.settings.all(keyword) {
            let file = self.locate(written)?;
            if file.is_file() {
                files.push(file);
            } else if !is_default_key(written) {
                self.missing.push(file);
            }
        }
        Ok(files)
    }

    fn keys(&mut self) -> Result<Vec<KeyFile>> {
        let mut files = Vec::from_iter(self.entry.key.clone());
        files.extend(self.existing("identityfile")?);
        if self.settings.0.is_empty() {
            let folder = home().join(".ssh");
            let usual = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| folder.join(name));
            files.extend(usual.into_iter().filter(|file| file.is_file()));
        }
        Ok(files.into_iter().map(|file| KeyFile { file, passphrase: None }).collect())
    }

    fn known_hosts(&self) -> Result<Vec<PathBuf>> {
        if let Some(file) = &self.entry.known_hosts {
            return Ok(vec![file.clone()]);
        }
        let of_user = self.settings.get("userknownhostsfile").unwrap_or("~/.ssh/known_hosts");
        let of_machine = self.settings.get("globalknownhostsfile").unwrap_or_default();
        let listed = of_user.split(' ').chain(of_machine.split(' '));
        listed.filter(|file| !file.is_empty()).map(|file| self.locate(file)).collect()
    }

    fn agent_socket(&self) -> Result<Option<PathBuf>> {
        let from_variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
        Ok(match self.settings.all("identityagent").next() {
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => from_variable("SSH_AUTH_SOCK"),
            Some(written) => match written.strip_prefix('$') {
                Some(variable) => from_variable(variable),
                None => Some(self.locate(written)?),
            },
        })
    }
}

/// Whether `ssh` lists this key when the configuration names none.
fn is_default_key(file: &str) -> bool {
    let kinds = ["rsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk", "xmss", "dsa"];
    file.strip_prefix("~/.ssh/id_").is_some_and(|kind| kinds.contains(&kind))
}

/// What `ssh` itself runs for a ProxyJump, less the questions that nobody could answer.
fn jump_command(
    hops: &str,
    config: &[String],
    hostname: &str,
    port: u16,
    accept_new: bool,
) -> Vec<String> {
    let (earlier, last) = match hops.rsplit_once(',') {
        Some((earlier, last)) => (Some(earlier), last),
        None => (None, hops),
    };
    let mut words = vec![
        "ssh".to_owned(),
        "-oConnectTimeout=10".to_owned(),
        "-oPasswordAuthentication=no".to_owned(),
    ];
    words.extend(accept_new.then(|| "-oStrictHostKeyChecking=accept-new".to_owned()));
    words.extend_from_slice(config);
    words.extend(earlier.map(|earlier| format!("-J{earlier}")));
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
