//! Lists the programs that a scenario needs, and finds each one on the controller.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

use super::installed::reported_version;
use super::wanted::{MIRROR_VARIABLE, Purpose, UploadKind, Wanted};
use crate::ids::{PerSystem, SystemId};
use crate::overlay::{Kind, nebula};
use crate::scenario::Scenario;
use crate::scenario::definition::Definition;
use crate::scenario::program_search::{anchored, copies, find, is_bare};
use crate::scenario::sources::{KeyPath, path};
use crate::version::Version;

const SERVER_REMEDY: &str =
    "Run `keelhaul setup --servers`, or give system.version to download it, or system.binary";
const NEBULA_REMEDY: &str = "Run `keelhaul setup`, or install Nebula";

/// Everything that a scenario runs.
#[derive(Default)]
pub(crate) struct Programs {
    /// What goes to the hosts: the uploads of the deployed systems, and the overlay's daemon.
    pub wanted: Vec<Wanted>,
    pub cert_tool: Option<PathBuf>,
    /// The command of each system's client. It is empty unless that client is a program.
    pub clients: PerSystem<Vec<OsString>>,
}

/// What a scenario says about one program. With no `binary` and no `version`, any copy will do.
struct ProgramChoice<'a> {
    name: &'static str,
    kind: UploadKind,
    binary: Option<&'a Path>,
    /// The scenario's key for `binary`, which an error points at.
    binary_key: KeyPath,
    version: Option<&'a str>,
    mirror: Option<&'a String>,
    /// How to get the program if there is no copy.
    remedy: &'a str,
}

impl Scenario {
    /// Fails with a list of all the programs that are missing.
    pub fn programs(&self) -> Result<Programs> {
        let mut programs = Programs::default();
        let mut searches = Vec::new();
        let mut errors = Vec::new();
        for (system, definition) in self.definitions.iter_enumerated() {
            if self.section(system).attach.is_none() {
                searches.extend(self.system_programs(system));
            }
            let command = client_command(definition).map_err(|error| errors.push(error));
            programs.clients.push(command.unwrap_or_default());
        }
        if self.file.overlay.kind == Kind::Nebula {
            let [daemon, cert_tool] = self.nebula_programs();
            searches.push(daemon);
            match cert_tool {
                Ok(tool) => programs.cert_tool = tool.local,
                Err(error) => errors.push(error),
            }
        }
        for search in searches {
            match search {
                Ok(wanted) => programs.wanted.push(wanted),
                Err(error) => errors.push(error),
            }
        }
        if !errors.is_empty() {
            bail!(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\nerror: "));
        }
        Ok(programs)
    }

    /// Nebula's daemon, and its tool for certificates.
    fn nebula_programs(&self) -> [Result<Wanted>; 2] {
        let overlay = &self.file.overlay;
        let daemon = ProgramChoice {
            name: nebula::PROCESS,
            kind: UploadKind::Nebula,
            binary: overlay.binary.as_deref(),
            binary_key: path(&[&"overlay", &"binary"]),
            version: overlay.version.as_deref(),
            mirror: overlay.mirror.as_ref(),
            remedy: NEBULA_REMEDY,
        };
        let cert_tool = ProgramChoice {
            name: "nebula-cert",
            binary: overlay.cert_binary.as_deref(),
            binary_key: path(&[&"overlay", &"cert_binary"]),
            version: None,
            ..daemon
        };
        [daemon, cert_tool].map(|choice| self.locate(&choice, Purpose::Overlay))
    }

    /// A system's uploads, with the server's program first, and then the program to upgrade to.
    fn system_programs(&self, id: SystemId) -> Vec<Result<Wanted>> {
        let position = usize::from(id);
        let section = self.section(id);
        let definition = &self.definitions[id];
        let system = definition.system;
        let server = ProgramChoice {
            name: system.program_name(),
            kind: UploadKind::Server(system),
            binary: section.binary.as_deref(),
            binary_key: path(&[&"system", &position, &"binary"]),
            version: section.version.as_deref(),
            mirror: section.mirror.as_ref(),
            remedy: SERVER_REMEDY,
        };

        let mut wanted = Vec::new();
        let mut uploads = system.uploads();
        if server.binary.is_some() || server.version.is_some() {
            // The scenario's choice replaces the first upload.
            uploads.next();
            wanted.push(self.locate(&server, Purpose::System(id)));
        }
        for (name, file) in uploads {
            let is_server = wanted.is_empty();
            let found = find_for_definition(definition, file.get_ref(), is_server);
            let found = found.map_err(|error| definition.error(file.span(), &error.to_string()));
            wanted.push(found.map(|local| Wanted {
                name: if is_server { server.name } else { name },
                purpose: Purpose::System(id),
                kind: if is_server { server.kind } else { UploadKind::Other },
                local: Some(local),
                version: None,
                mirror: None,
            }));
        }
        if let Some(upgrade) = &section.upgrade {
            let choice = ProgramChoice {
                binary: upgrade.binary.as_deref(),
                binary_key: path(&[&"system", &position, &"upgrade", &"binary"]),
                version: upgrade.version.as_deref(),
                ..server
            };
            wanted.push(self.locate(&choice, Purpose::Upgrade(id)));
        }
        wanted
    }

    fn locate(&self, choice: &ProgramChoice, purpose: Purpose) -> Result<Wanted> {
        let mut version = None;
        let local = if let Some(binary) = choice.binary {
            let located =
                |error: anyhow::Error| self.sources.error(&choice.binary_key, &error.to_string());
            Some(find_binary(&anchored(binary)).map_err(located)?)
        } else if let Some(written) = choice.version {
            // This drops what surrounds the numbers, as in "v3.5.21".
            let numbers =
                Version::find(written).map_or(written.to_owned(), |found| found.to_string());
            find_version(choice, version.insert(numbers))
        } else {
            Some(find(choice.name, choice.remedy)?)
        };
        let from_environment = || std::env::var(MIRROR_VARIABLE).ok().filter(|url| !url.is_empty());
        let mirror = choice.mirror.cloned().or_else(from_environment);
        Ok(Wanted { name: choice.name, purpose, kind: choice.kind, local, version, mirror })
    }
}

fn find_binary(binary: &Path) -> Result<PathBuf> {
    if is_bare(binary) {
        return find(&binary.to_string_lossy(), "Give its path");
    }
    if !binary.is_file() {
        let binary = binary.display();
        bail!("the binary {binary} does not exist. Correct the path, or leave `binary` out");
    }
    Ok(binary.to_owned())
}

/// A copy with the version in its name, or else one that reports that version.
fn find_version(choice: &ProgramChoice, version: &str) -> Option<PathBuf> {
    let by_name = copies(&format!("{}-{version}", choice.name)).into_iter().next();
    by_name.or_else(|| {
        let mut copies = copies(choice.name).into_iter();
        copies.find(|file| reported_version(choice.kind, file).as_deref() == Some(version))
    })
}

/// Looks beside a system's file, and then, for a bare name, wherever programs are looked for.
fn find_for_definition(definition: &Definition, name: &str, is_server: bool) -> Result<PathBuf> {
    if let Some(file) = definition.beside(name) {
        return Ok(file);
    }
    if !is_bare(Path::new(name)) {
        return Err(anyhow!(Definition::no_such_file(name)));
    }
    let can_download = is_server && definition.system.has_releases();
    let remedy = match (definition.is_built_in(), can_download) {
        (true, true) => SERVER_REMEDY,
        (true, false) => "Run `keelhaul setup --servers`",
        (false, true) => "Put it there or beside this file, or give system.version to download it",
        (false, false) => "Put it there or beside this file",
    };
    find(name, remedy)
}

/// The client's command, in which each word that names a file beside the system's has become that
/// file's path.
fn client_command(definition: &Definition) -> Result<Vec<OsString>> {
    let Some(words) = definition.system.client_program() else { return Ok(Vec::new()) };
    // The files are copied only once the run has begun, so a missing one is reported here.
    definition.client_files()?;
    let mut command = Vec::new();
    for word in words.get_ref() {
        let file = match definition.client_file(word) {
            Some(file) => file,
            None if command.is_empty() => find_for_definition(definition, word, false)
                .map_err(|error| definition.error(words.span(), &error.to_string()))?,
            None => PathBuf::from(word),
        };
        command.push(file.into_os_string());
    }
    Ok(command)
}
