//! The text that a name on the command line or after `use` stands for: a file, or a built-in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::builtin::Catalog;
use super::messages::unknown;
use super::sources::{KeyPath, Sources};
use super::text_file;

pub(super) struct NamedText {
    /// What messages call the text.
    pub label: String,
    pub text: String,
    /// The folder from which relative paths in the text start.
    pub folder: PathBuf,
    pub is_built_in: bool,
}

impl NamedText {
    /// A built-in name is taken as such, unless a file in `folder` has that very name.
    pub fn read(catalog: Catalog, name: &str, folder: &Path) -> Result<NamedText> {
        let file = folder.join(name);
        if !file.is_file() {
            if let Some(text) = NamedText::built_in(catalog, name) {
                return Ok(text);
            }
            if !name.contains(['/', '.']) {
                bail!("{}; or give a file", unknown(catalog.noun(), name, &catalog.names()));
            }
        }
        let label = file.display().to_string();
        let text = text_file::read(&file)
            .with_context(|| format!("cannot read the {} {label}", catalog.noun()))?;
        let folder = file.parent().unwrap_or(folder).to_owned();
        Ok(NamedText { label, text, folder, is_built_in: false })
    }

    pub fn built_in(catalog: Catalog, name: &str) -> Option<NamedText> {
        Some(NamedText {
            label: format!("the built-in {} {name}", catalog.noun()),
            text: catalog.get(name)?.to_owned(),
            folder: PathBuf::new(),
            is_built_in: true,
        })
    }

    /// Parses the text as the part of the merged document under `prefix`.
    pub fn add_to(&self, sources: &mut Sources, prefix: KeyPath) -> Result<toml::Table> {
        if self.is_built_in {
            sources.add_built_in(&self.label, &self.text, prefix)
        } else {
            sources.add_file(&self.label, &self.text, prefix)
        }
    }
}
