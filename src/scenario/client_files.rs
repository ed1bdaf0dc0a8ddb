//! The files of a client that is a program: which go into the bundle, and finding them there again.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::definition::{Definition, FOLDER};

const SCRIPT_EXTENSIONS: [&str; 14] =
    ["py", "sh", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua", "clj", "exs", "go", "jar"];

/// A file to copy into the bundle.
pub(crate) struct ClientFile {
    pub source: PathBuf,
    /// Its path within the bundle.
    pub bundled: PathBuf,
}

impl Definition {
    /// The client's code, and what `client.files` lists. Any other file that its command names
    /// stays out of the bundle, since it may hold credentials.
    pub fn client_files(&self) -> Result<Vec<ClientFile>> {
        let Some(words) = self.system.client_program() else { return Ok(Vec::new()) };
        let words = words.get_ref();
        let names_a_script =
            |word: &&String| self.client_file(word).is_some_and(|file| is_script(&file));
        let mut code: Vec<&String> = words.iter().filter(names_a_script).collect();
        if code.is_empty() {
            // With no script to interpret, the first word is a compiled client.
            code.extend(words.first());
        }
        let mut files: Vec<ClientFile> =
            code.into_iter().filter_map(|word| self.to_bundle(word)).collect();
        for name in self.system.client_files() {
            let missing = || self.error(name.span(), &Definition::no_such_file(name.get_ref()));
            files.push(self.to_bundle(name.get_ref()).ok_or_else(missing)?);
        }
        Ok(files)
    }

    /// The file that a word of the client's command names, if it names one.
    pub fn client_file(&self, word: &str) -> Option<PathBuf> {
        let copy = self.copies_in_use().map(|folder| folder.join(path_among_copies(word)));
        copy.filter(|copy| copy.is_file()).or_else(|| self.beside(word))
    }

    /// Where the client runs.
    pub fn client_folder(&self) -> Option<PathBuf> {
        self.copies_in_use().or_else(|| self.folders.first().cloned())
    }

    fn to_bundle(&self, word: &str) -> Option<ClientFile> {
        Some(ClientFile {
            source: self.client_file(word)?,
            bundled: Path::new(FOLDER).join(self.folder_of_copies()).join(path_among_copies(word)),
        })
    }

    /// The name of the folder, beside the system's file in a bundle, that holds the copies.
    fn folder_of_copies(&self) -> String {
        format!("{}.client", self.system.spec().name)
    }

    /// The folder of copies, when a run is repeated from a bundle. Originals that are still there
    /// and unchanged are used instead, because they may import files that were not copied.
    fn copies_in_use(&self) -> Option<PathBuf> {
        let folder = self.folders.first()?.join(self.folder_of_copies());
        let words = self.system.client_program()?.get_ref();
        let listed = self.system.client_files().iter().map(|name| name.get_ref().as_str());
        let differs_from_original = |word: &str| {
            let Ok(copy) = std::fs::read(folder.join(path_among_copies(word))) else {
                return false;
            };
            self.beside(word).and_then(|file| std::fs::read(file).ok()) != Some(copy)
        };
        let is_needed = words.iter().map(String::as_str).chain(listed).any(differs_from_original);
        is_needed.then_some(folder)
    }
}

/// Where in the folder of copies a file goes. A path that would lead out of that folder, such as
/// `../a.py` or `/opt/a.py`, is rewritten to stay inside.
fn path_among_copies(word: &str) -> PathBuf {
    let inside = |part| match part {
        Component::Normal(name) => Some(name),
        Component::ParentDir => Some("_parent".as_ref()),
        Component::RootDir => Some("_root".as_ref()),
        Component::CurDir | Component::Prefix(_) => None,
    };
    Path::new(word).components().filter_map(inside).collect()
}

fn is_script(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let mut start = [0; 2];
    let read = std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start));
    SCRIPT_EXTENSIONS.contains(&extension.as_ref()) || (read.is_ok() && start == *b"#!")
}
