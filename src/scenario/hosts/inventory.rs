//! Ansible's inventories, as INI or JSON. A plain list is an INI inventory with no groups.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use serde_json::Value;

use crate::host::HostEntry;
use crate::scenario::sources::unknown;
use crate::scenario::validate::is_plain_name;

const MAX_RANGE: u32 = 1000;

/// Hosts as written, each with its place for messages.
pub(super) type Listed = Vec<(String, HostEntry)>;

type Variables = IndexMap<String, String>;

#[derive(Default)]
pub(super) struct Inventory {
    /// Each host's place and variables, in order of first mention.
    hosts: IndexMap<String, (String, Variables)>,
    groups: IndexMap<String, Group>,
}

#[derive(Default)]
struct Group {
    hosts: Vec<String>,
    children: Vec<String>,
    variables: Variables,
}

/// `[USER@]HOST[:PORT]`, with an IPv6 address in brackets if it has a port.
pub(super) fn destination(text: &str) -> Result<HostEntry, String> {
    let (user, rest) = text
        .trim()
        .rsplit_once('@')
        .map_or((None, text.trim()), |(user, rest)| (Some(user.to_owned()), rest));
    let (host, port) = match rest.rsplit_once(':') {
        Some((host, port))
            if !rest.ends_with(']') && (host.ends_with(']') || !host.contains(':')) =>
        {
            (
                host,
                Some(port.parse().map_err(|_| {
                    format!("`{port}` in `{text}` is not a port; write [USER@]HOST[:PORT]")
                })?),
            )
        }
        _ => (rest, None),
    };
    // Hosts that differ only in their port would otherwise share a name.
    let name = Some(host.to_owned())
        .filter(|host| port.is_none() && is_plain_name(host) && host.parse::<IpAddr>().is_err());
    Ok(HostEntry { name, address: Some(host.to_owned()), user, port, ..HostEntry::default() })
}

impl Inventory {
    /// The hosts of one group, or all of them.
    pub fn select(
        &self,
        label: &str,
        group: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Listed> {
        let group = group.filter(|group| *group != "all");
        if let Some(group) = group.filter(|group| !self.groups.contains_key(*group)) {
            bail!("{label}: {}", unknown("group", group, &self.groups.keys().collect::<Vec<_>>()));
        }
        let depths = self.depths().with_context(|| {
            format!("{label}: a group is among its own children. Remove it from their list")
        })?;
        let mut listed = Listed::new();
        for (host, (place, own)) in &self.hosts {
            let mut groups = self.groups_of(host);
            if group.is_some_and(|group| !groups.contains(&group)) {
                continue;
            }
            // In Ansible the deepest group wins, then the highest priority, then the last name.
            groups.sort_by_key(|&name| Reverse((depths[name], self.groups[name].priority(), name)));
            let mut layers = vec![own];
            layers.extend(groups.iter().map(|&name| &self.groups[name].variables));
            warnings.extend(unsupported(host, &layers).map(|what| format!("{place}: {what}")));
            let entry = entry(host, &layers).map_err(|why| anyhow!("{place}: {why}"))?;
            listed.push((place.clone(), entry));
        }
        Ok(listed)
    }

    /// Takes each host's variables from Ansible's listing of the same file. The hosts stay as they
    /// were written, since their order decides which of them a scenario uses.
    pub fn take_variables_from(&mut self, listing: &Inventory) {
        for (host, (_, variables)) in &mut self.hosts {
            // Ansible lists `db:2222` as `db`.
            let without_port = host.rsplit_once(':').map_or(host.as_str(), |(name, _)| name);
            let names = [host.as_str(), without_port.trim_matches(['[', ']'])];
            if let Some((_, listed)) = names.iter().find_map(|name| listing.hosts.get(*name)) {
                variables.extend(listed.clone());
            }
        }
    }

    /// Every group that holds the host, directly or through its children.
    fn groups_of(&self, host: &str) -> Vec<&str> {
        let mut found: Vec<&str> = Vec::new();
        loop {
            let holds = |name: &str, group: &Group| {
                name == "all"
                    || group.hosts.iter().any(|member| member == host)
                    || group.children.iter().any(|child| found.contains(&child.as_str()))
            };
            let mut others = self.groups.iter().filter(|(name, _)| !found.contains(&name.as_str()));
            match others.find(|(name, group)| holds(name, group)) {
                Some((name, _)) => found.push(name),
                None => return found,
            }
        }
    }

    /// The length of the longest chain of children from `all` to each group, or nothing if a chain
    /// is a circle.
    fn depths(&self) -> Option<HashMap<&str, usize>> {
        let mut depths: HashMap<&str, usize> =
            self.groups.keys().map(|name| (name.as_str(), usize::from(name != "all"))).collect();
        // Each round settles one more link of every chain.
        for _ in 0..=self.groups.len() {
            let mut is_settled = true;
            for (parent, group) in &self.groups {
                let least = depths[parent.as_str()] + 1;
                for child in &group.children {
                    let depth = depths.entry(child).or_default();
                    is_settled &= *depth >= least;
                    *depth = least.max(*depth);
                }
            }
            if is_settled {
                return Some(depths);
            }
        }
        None
    }
}

impl Group {
    fn priority(&self) -> i64 {
        let written = self.variables.get("ansible_group_priority");
        written.and_then(|priority| priority.parse().ok()).unwrap_or(1)
    }
}

/// A sentence about a way of connecting that the inventory asks for and keelhaul lacks.
fn unsupported(host: &str, layers: &[&Variables]) -> Option<String> {
    let get = |name: &str| layers.iter().find_map(|layer| layer.get(name));
    let is_ssh = |kind: &str| kind == "smart" || kind.ends_with("ssh") || kind == "paramiko";
    if let Some(kind) = get("ansible_connection").filter(|kind| !is_ssh(kind)) {
        return Some(format!("{host} has ansible_connection={kind}, but will be reached over SSH"));
    }
    let passwords = [
        "ansible_password",
        "ansible_ssh_pass",
        "ansible_ssh_password",
        "ansible_become_pass",
        "ansible_become_password",
    ];
    let name = passwords.into_iter().find(|name| get(name).is_some())?;
    Some(format!("{name} of {host} is not used. The host needs a key, and sudo without a password"))
}

/// `layers` has the host's own variables first.
fn entry(host: &str, layers: &[&Variables]) -> Result<HostEntry, String> {
    let get = |names: &[&str]| match layers
        .iter()
        .find_map(|layer| names.iter().find_map(|name| layer.get_key_value(*name)))
    {
        Some((name, value)) if value.contains("{{") => Err(format!(
            "{name} of {host} is a template, which only Ansible can fill; write its value"
        )),
        Some((name, value)) if value.contains("__ansible_vault") => Err(format!(
            "{name} of {host} is encrypted, and Ansible does not list its value; write it plainly"
        )),
        found => Ok(found.map(|(_, value)| value.clone())),
    };
    let (written, address) = (destination(host)?, get(&["ansible_host", "ansible_ssh_host"])?);
    let port = get(&["ansible_port", "ansible_ssh_port"])?
        .map(|port| port.parse().map_err(|_| format!("`{port}` is not a port")))
        .transpose()?;
    let options = [get(&["ansible_ssh_common_args"])?, get(&["ansible_ssh_extra_args"])?]
        .into_iter()
        .flatten()
        .reduce(|a, b| format!("{a} {b}"));
    Ok(HostEntry {
        name: written
            .name
            .or(written.address.clone().filter(|name| address.is_some() && is_plain_name(name))),
        address: address.or(written.address),
        port: written.port.or(port),
        user: written.user.or(get(&["ansible_user", "ansible_ssh_user"])?),
        key: get(&["ansible_ssh_private_key_file", "ansible_private_key_file"])?.map(Into::into),
        ssh_options: options
            .map(|options| {
                shlex::split(&options).ok_or("a quote in ansible_ssh_common_args is not closed")
            })
            .transpose()?,
        api: get(&["keelhaul_api"])?,
        peer: get(&["keelhaul_peer"])?,
        tunnel: get(&["keelhaul_tunnel"])?
            .map(|text| ["true", "yes", "1"].contains(&text.to_lowercase().as_str())),
        dir: get(&["keelhaul_dir"])?,
        ..HostEntry::default()
    })
}

pub(super) fn from_ini(label: &str, text: &str) -> Result<Inventory> {
    let (mut inventory, mut section) = (Inventory::default(), ("ungrouped", ""));
    for (number, line) in text
        .lines()
        .map(str::trim)
        .enumerate()
        .filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
    {
        let place = format!("{label}, line {}", number + 1);
        let header = line
            .split('#')
            .next()
            .and_then(|line| line.trim_end().strip_prefix('[')?.strip_suffix(']'));
        if let Some(header) = header.filter(|header| header.parse::<IpAddr>().is_err()) {
            section = header.split_once(':').unwrap_or((header, ""));
            inventory.groups.entry(section.0.to_owned()).or_default();
            continue;
        }
        let group = inventory.groups.entry(section.0.to_owned()).or_default();
        let words =
            || shlex::split(line).with_context(|| format!("{place}: a quote is not closed"));
        let pair = |text: &str| {
            let (name, value) = text.split_once('=').with_context(|| {
                format!("{place}: expected NAME=VALUE, not `{text}`. List one host a line")
            })?;
            let unquoted = ['"', '\'']
                .iter()
                .find_map(|&quote| value.trim().strip_prefix(quote)?.strip_suffix(quote));
            anyhow::Ok((name.trim().to_owned(), unquoted.unwrap_or(value.trim()).to_owned()))
        };
        match section.1 {
            "vars" => group.variables.extend([pair(line)?]),
            "children" => group.children.extend(words()?),
            "" | "hosts" => {
                let words = words()?;
                let Some((pattern, pairs)) = words.split_first() else { continue };
                let variables =
                    pairs.iter().map(|word| pair(word)).collect::<Result<Variables>>()?;
                for host in expand(pattern).map_err(|why| anyhow!("{place}: {why}"))? {
                    inventory
                        .hosts
                        .entry(host.clone())
                        .or_insert_with(|| (place.clone(), Variables::new()))
                        .1
                        .extend(variables.clone());
                    group.hosts.push(host);
                }
            }
            other => bail!(
                "{place}: a section is [GROUP], [GROUP:hosts], [GROUP:vars] or [GROUP:children], not :{other}"
            ),
        }
    }
    Ok(inventory)
}

/// `db[01:03]` is db01, db02 and db03, and `db-[a:c]` likewise.
fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let parts =
        pattern.split_once('[').and_then(|(head, rest)| Some((head, rest.split_once(']')?)));
    let Some((head, (range, tail))) =
        parts.filter(|(_, (range, _))| range.parse::<IpAddr>().is_err())
    else {
        return Ok(vec![pattern.to_owned()]);
    };
    let bounds: Vec<&str> = range.split(':').collect();
    let step = bounds.get(2).map_or(Some(1), |step| step.parse().ok().filter(|&step| step > 0));
    let items: Vec<String> = match (&bounds[..bounds.len().min(2)], step) {
        (&[from, to], Some(step)) => {
            match (from.parse::<u32>(), to.parse::<u32>(), from.parse::<char>(), to.parse::<char>())
            {
                (Ok(first), Ok(last), ..) if last.saturating_sub(first) <= MAX_RANGE => {
                    (first..=last).step_by(step).map(|n| format!("{n:00$}", from.len())).collect()
                }
                (.., Ok(first @ 'A'..='z'), Ok(last @ 'A'..='z')) => {
                    (first..=last).step_by(step).map(String::from).collect()
                }
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    };
    let tails = expand(tail)?;
    if items.is_empty() || items.len() * tails.len() > MAX_RANGE as usize {
        return Err(format!(
            "[{range}] is not a range such as [01:03], of at most {MAX_RANGE} hosts"
        ));
    }
    Ok(items
        .iter()
        .flat_map(|item| tails.iter().map(move |tail| format!("{head}{item}{tail}")))
        .collect())
}

pub(super) fn from_json(label: &str, text: &str) -> Result<Inventory> {
    let listing: serde_json::Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        anyhow!("{label}: {error}. Expected the JSON of `ansible-inventory --list`")
    })?;
    // Newer Ansibles wrap the texts that they did not write themselves.
    let text = |value: &Value| {
        value
            .as_str()
            .or(value["__ansible_unsafe"].as_str())
            .map_or_else(|| value.to_string(), String::from)
    };
    let names = |list: &Value| list.as_array().into_iter().flatten().map(text).collect::<Vec<_>>();
    let variables = |table: &Value| {
        let set = table.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        set.map(|(name, value)| (name.clone(), text(value))).collect::<Variables>()
    };
    let (mut inventory, of_hosts) =
        (Inventory::default(), listing.get("_meta").map_or(&Value::Null, |meta| &meta["hostvars"]));
    for (name, group) in listing.iter().filter(|(name, _)| *name != "_meta") {
        let hosts = names(if group.is_array() { group } else { &group["hosts"] });
        for host in &hosts {
            inventory
                .hosts
                .entry(host.clone())
                .or_insert_with(|| (format!("{label}, host {host}"), variables(&of_hosts[host])));
        }
        inventory.groups.insert(
            name.clone(),
            Group {
                hosts,
                children: names(&group["children"]),
                variables: variables(&group["vars"]),
            },
        );
    }
    Ok(inventory)
}
