//! Ansible's inventories, as INI or JSON. A plain list is an INI inventory with no groups.

use std::net::IpAddr;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Listed, is_plain_name};
use crate::remote::HostEntry;
use crate::scenario::unknown;

const MAX_RANGE: u32 = 1000;

type Variables = IndexMap<String, String>;

#[derive(Default)]
struct Inventory {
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

pub(super) fn read(label: &str, text: &str, group: Option<&str>) -> Result<Listed> {
    let inventory = if text.trim_start().starts_with('{') {
        from_json(label, text)?
    } else {
        from_ini(label, text)?
    };
    let group = group.filter(|group| *group != "all");
    if let Some(group) = group.filter(|group| !inventory.groups.contains_key(*group)) {
        bail!("{label}: {}", unknown("group", group, &inventory.groups.keys().collect::<Vec<_>>()));
    }
    let mut listed = Listed::new();
    for (host, (place, own)) in &inventory.hosts {
        let groups = inventory.groups_of(host);
        if group.is_none_or(|group| groups.contains(&group)) {
            let inherited = groups
                .iter()
                .chain([&"all"])
                .filter_map(|group| Some(&inventory.groups.get(*group)?.variables));
            let layers: Vec<&Variables> = [own].into_iter().chain(inherited).collect();
            listed.push((
                place.clone(),
                entry(host, &layers).map_err(|why| anyhow!("{place}: {why}"))?,
            ));
        }
    }
    Ok(listed)
}

impl Inventory {
    /// A host's groups, the nearest first. Of siblings, Ansible lets the last in the alphabet win.
    fn groups_of(&self, host: &str) -> Vec<&str> {
        let mut found: Vec<&str> = Vec::new();
        loop {
            let holds = |group: &Group| {
                group.hosts.iter().any(|member| member == host)
                    || group.children.iter().any(|child| found.contains(&child.as_str()))
            };
            let mut next: Vec<&str> = self
                .groups
                .iter()
                .filter(|(name, group)| !found.contains(&name.as_str()) && holds(group))
                .map(|(name, _)| name.as_str())
                .collect();
            if next.is_empty() {
                return found;
            }
            next.sort_unstable_by(|a, b| b.cmp(a));
            found.extend(next);
        }
    }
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

fn from_ini(label: &str, text: &str) -> Result<Inventory> {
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
        if line == "---" || line.ends_with(':') {
            bail!(
                "{place}: this looks like YAML. Convert it: ansible-inventory -i {label} --list >hosts.json"
            );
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
            "" => {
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
                "{place}: a section is [GROUP], [GROUP:vars] or [GROUP:children], not :{other}"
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

fn from_json(label: &str, text: &str) -> Result<Inventory> {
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
