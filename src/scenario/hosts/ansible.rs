//! Decides who reads an inventory. keelhaul itself reads an INI file or a saved listing that stands
//! alone, so that it means the same with or without Ansible. `ansible-inventory` reads the rest.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::inventory::Inventory;
use super::{ini, listing};

pub(super) fn load(file: &Path, text: &str, warnings: &mut Vec<String>) -> Result<Inventory> {
    let label = file.display().to_string();
    let remedy = "Or give --hosts a file with the output of `ansible-inventory --list`";
    if let Some(form) = form_for_ansible(file, text) {
        return list(file).map_err(|why| {
            anyhow::anyhow!("{label} looks like {form}, which needs Ansible, but {why:#}. {remedy}")
        });
    }
    if text.trim_start().starts_with('{') {
        return listing::parse(&label, text);
    }
    let mut inventory = ini::parse(&label, text)?;
    let mut folders = vec!["group_vars", "host_vars"];
    folders.retain(|folder| file.with_file_name(folder).is_dir());
    if !folders.is_empty() {
        // The folders often hold nothing about SSH, so the file alone is still worth trying.
        match list(file) {
            Ok(listed) => inventory.take_variables_from(&listed),
            Err(why) => warnings.push(format!(
                "the variables in {} beside {label} are not used, because {why:#}. {remedy}",
                folders.join(" and ")
            )),
        }
    }
    Ok(inventory)
}

/// Names the form of an inventory that only Ansible can read.
fn form_for_ansible(file: &Path, text: &str) -> Option<&'static str> {
    if file.is_dir() {
        return Some("a folder of inventories");
    }
    if text.starts_with("#!") {
        return Some("an inventory script");
    }
    if let Ok(serde_json::Value::Object(groups)) = serde_json::from_str(text) {
        // A listing has arrays where an inventory has tables.
        let has_tables = groups
            .values()
            .any(|group| group["hosts"].is_object() || group["children"].is_object());
        return has_tables.then_some("a YAML inventory written as JSON");
    }
    let is_blank = |line: &&str| line.is_empty() || line.starts_with(['#', ';']);
    let first_word = text.lines().map(str::trim).find(|line| !is_blank(line))?.split(' ').next()?;
    // An IPv6 address may end in two colons.
    let is_key = first_word.ends_with(':') && !first_word.ends_with("::");
    let is_yaml = first_word == "---" || (is_key && !first_word.starts_with('{'));
    is_yaml.then_some("YAML")
}

/// Has Ansible read the inventory. An error is a clause that can follow "because".
fn list(file: &Path) -> Result<Inventory> {
    let mut command = Command::new("ansible-inventory");
    command.arg("--list").arg("--inventory").arg(std::path::absolute(file)?);
    // Without these, Ansible only warns of a file that it cannot parse, and lists the rest.
    command.env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true");
    command.env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true");
    let output = match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("ansible-inventory is not on PATH. Install ansible-core")
        }
        output => output.context("ansible-inventory cannot be run")?,
    };
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
        bail!("ansible-inventory failed ({said}). Correct that");
    }
    listing::parse(&file.display().to_string(), &String::from_utf8_lossy(&output.stdout))
}
