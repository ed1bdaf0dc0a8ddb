//! Reads the file of each system of a scenario, and adds the systems that those run on.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::builtin::Catalog;
use super::definition::Definition;
use super::file::{ScenarioFile, SystemSection};
use super::messages::{explain, unknown};
use super::named_text::NamedText;
use super::snippet::error_in;
use super::sources::{Sources, path};
use crate::ids::PerSystem;
use crate::systems::{FileError, System};

/// Gives every section of `file` its system's name. `folder` is where `use` starts from.
pub(super) fn load(
    file: &mut ScenarioFile,
    folder: &Path,
    sources: &Sources,
) -> Result<PerSystem<Definition>> {
    let mut definitions = PerSystem::new();
    for (position, section) in file.system.iter_mut().enumerate() {
        let error_at =
            |key: &str, message: &str| sources.error(&path(&[&"system", &position, &key]), message);
        let text = match &section.definition {
            Some(name) => NamedText::read(Catalog::Systems, name, folder)
                .map_err(|error| error_at("use", &format!("{error:#}")))?,
            None => NamedText::built_in(Catalog::Systems, &section.name)
                .ok_or_else(|| error_at("name", &no_such_system(&section.name)))?,
        };
        let extra_folder = section.files.as_ref().map(|files| folder.join(files));
        let definition = parse(&text, section, extra_folder)?;
        let name = definition.system.spec().name;
        if !section.name.is_empty() && section.name != name {
            let why = format!("{} names it `{name}`; use that, or leave `name` out", text.label);
            return Err(error_at("name", &why));
        }
        section.name = name.to_owned();
        if let Some(only) = definition.system.spec().nodes.filter(|_| section.attach.is_none())
            && *section.nodes.get_or_insert(only) != only
        {
            let why =
                format!("{name} can have no other count of nodes than {only}; leave this out");
            return Err(error_at("nodes", &why));
        }
        definitions.push(definition);
    }
    while let Some(top) = first_without_base(file, &definitions) {
        let base = load_base(top)?;
        let name = base.system.spec().name.to_owned();
        file.system.push(SystemSection { name, ..SystemSection::default() });
        definitions.push(base);
    }
    definitions.iter().try_for_each(|definition| refuse_circle(definition, &definitions))?;
    Ok(definitions)
}

/// Reads one system with no scenario around it: a built-in one by its name, or else a file.
pub(crate) fn load_system(name_or_path: &str) -> Result<&'static System> {
    let text = NamedText::read(Catalog::Systems, name_or_path, Path::new(""))?;
    Ok(parse(&text, &SystemSection::default(), None)?.system)
}

fn no_such_system(name: &str) -> String {
    let names = Catalog::Systems.names();
    if name.is_empty() {
        format!("give the system's `name`, one of {}, or `use` a system's file", names.join(", "))
    } else {
        unknown("system", name, &names) + "; or `use` a system's file"
    }
}

/// `extra_folder` is searched for the files that the system names, after the file's own folder.
fn parse(
    text: &NamedText,
    section: &SystemSection,
    extra_folder: Option<PathBuf>,
) -> Result<Definition> {
    let source = text.text.trim_start_matches('\u{feff}');
    let cite =
        |error: FileError| error_in(&text.label, source, error.span, &explain(error.problem));
    let system = System::parse(&text.label, source).map_err(cite)?;
    system.validate_templates(&section.config).map_err(cite)?;

    let own_folder = (!text.is_built_in).then(|| text.folder.clone());
    let mut folders = Vec::new();
    for folder in own_folder.into_iter().chain(extra_folder) {
        folders.push(std::path::absolute(Path::new(".").join(folder))?);
    }
    Ok(Definition { system, folders })
}

/// A deployed system that runs on one which the scenario does not have yet.
fn first_without_base<'a>(
    file: &ScenarioFile,
    definitions: &'a PerSystem<Definition>,
) -> Option<&'a Definition> {
    let is_missing = |base: &str| file.system.iter().all(|section| section.name != base);
    let mut systems = file.system.iter().zip(definitions);
    let found = systems.find(|(section, definition)| {
        section.attach.is_none() && definition.system.spec().on.is_some_and(is_missing)
    });
    found.map(|(_, definition)| definition)
}

/// Reads the system that `top` runs on: a built-in one, or else a file beside that of `top`.
fn load_base(top: &Definition) -> Result<Definition> {
    let (Some(on), Some(name)) = (top.system.on(), top.system.spec().on) else {
        bail!("{} runs on no other system", top.system.label());
    };
    let error = |message: &str| top.error(on.span(), message);
    let is_path = on.get_ref() != name;
    let text = match NamedText::built_in(Catalog::Systems, name) {
        Some(text) if !is_path => text,
        _ => {
            let path = if is_path { on.get_ref().clone() } else { format!("{name}.toml") };
            let Some(file) = top.beside(&path) else {
                if is_path {
                    return Err(error(&Definition::no_such_file(&path)));
                }
                let why = unknown("system", name, &Catalog::Systems.names());
                return Err(error(&format!("{why}; or put {path} beside this file")));
            };
            NamedText::read(Catalog::Systems, &file.to_string_lossy(), Path::new(""))?
        }
    };
    let base = parse(&text, &SystemSection::default(), None)?;
    let own_name = base.system.spec().name;
    if own_name != name {
        return Err(error(&format!(
            "{} names its system `{own_name}`, so call that file {own_name}.toml, there and here",
            text.label
        )));
    }
    Ok(base)
}

fn refuse_circle(start: &Definition, definitions: &PerSystem<Definition>) -> Result<()> {
    let Some(on) = start.system.on() else { return Ok(()) };
    let base_of = |system: &&'static System| {
        let mut systems = definitions.iter().map(|definition| definition.system);
        systems.find(|other| system.spec().on == Some(other.spec().name))
    };
    let name = start.system.spec().name;
    let mut below = std::iter::successors(base_of(&start.system), base_of).take(definitions.len());
    if below.any(|system| system.spec().name == name) {
        let why = format!("this makes {name} run on itself; remove one `on` of that circle");
        return Err(start.error(on.span(), &why));
    }
    Ok(())
}
