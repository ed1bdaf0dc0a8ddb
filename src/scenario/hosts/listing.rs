//! Reads the JSON that `ansible-inventory --list` prints.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};

use super::inventory::{Group, Inventory, InventoryHost};
use super::variables::Variables;

/// The one key of a listing that is not a group.
const META: &str = "_meta";

pub(super) fn parse(label: &str, text: &str) -> Result<Inventory> {
    let listing: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        anyhow!("{label}: {error}. Expected the JSON of `ansible-inventory --list`")
    })?;
    let variables_by_host = listing.get(META).map_or(&Value::Null, |meta| &meta["hostvars"]);
    let mut inventory = Inventory::default();
    for (name, group) in listing.iter().filter(|(name, _)| *name != META) {
        let hosts = names(if group.is_array() { group } else { &group["hosts"] });
        for host in &hosts {
            inventory.hosts.entry(host.clone()).or_insert_with(|| InventoryHost {
                place: format!("{label}, host {host}"),
                variables: variables(&variables_by_host[host]),
            });
        }
        let children = names(&group["children"]);
        let group = Group { hosts, children, variables: variables(&group["vars"]) };
        inventory.groups.insert(name.clone(), group);
    }
    Ok(inventory)
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(as_text).collect()
}

fn variables(table: &Value) -> Variables {
    let given = table.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| (name.clone(), as_text(value))).collect()
}

fn as_text(value: &Value) -> String {
    // Newer releases of Ansible wrap the texts that they did not write themselves.
    let text = value.as_str().or(value["__ansible_unsafe"].as_str());
    text.map_or_else(|| value.to_string(), String::from)
}
