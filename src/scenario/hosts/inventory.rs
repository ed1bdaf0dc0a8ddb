//! An Ansible inventory's hosts and groups, and which variables each host gets from them.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::entry::ListedHost;
use super::variables::{HostVariables, Variables};
use crate::scenario::messages::unknown;

#[derive(Default)]
pub(super) struct Inventory {
    /// In order of first mention.
    pub hosts: IndexMap<String, InventoryHost>,
    pub groups: IndexMap<String, Group>,
}

pub(super) struct InventoryHost {
    /// Where the host was first mentioned, for messages.
    pub place: String,
    /// The host's own variables, without those of its groups.
    pub variables: Variables,
}

#[derive(Default)]
pub(super) struct Group {
    pub hosts: Vec<String>,
    pub children: Vec<String>,
    pub variables: Variables,
}

impl Inventory {
    /// The hosts of one group, or all of them.
    pub fn select(
        &self,
        label: &str,
        group: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<ListedHost>> {
        let group = group.filter(|group| *group != "all");
        if let Some(group) = group.filter(|group| !self.groups.contains_key(*group)) {
            bail!("{label}: {}", unknown("group", group, &self.groups.keys().collect::<Vec<_>>()));
        }
        let depths = self.depths().with_context(|| {
            format!("{label}: a group is among its own children. Remove it from their list")
        })?;
        let mut listed = Vec::new();
        for (host, InventoryHost { place, variables }) in &self.hosts {
            let mut groups = self.groups_of(host);
            if group.is_some_and(|group| !groups.contains(&group)) {
                continue;
            }
            // In Ansible the deepest group wins, then the highest priority, then the last name.
            groups.sort_by_key(|&name| Reverse((depths[name], self.groups[name].priority(), name)));
            let mut layers = vec![variables];
            layers.extend(groups.iter().map(|&name| &self.groups[name].variables));
            let variables = HostVariables { host, layers };
            warnings.extend(variables.unsupported_login().map(|what| format!("{place}: {what}")));
            let entry = variables.entry().with_context(|| place.clone())?;
            listed.push(ListedHost { place: place.clone(), entry });
        }
        Ok(listed)
    }

    /// Takes each host's variables from Ansible's listing of the same file. The hosts stay as they
    /// were written, since their order decides which of them a scenario uses.
    pub fn take_variables_from(&mut self, listing: &Inventory) {
        for (host, InventoryHost { variables, .. }) in &mut self.hosts {
            // Ansible lists `db:2222` as `db`.
            let without_port = host.rsplit_once(':').map_or(host.as_str(), |(name, _)| name);
            let names = [host.as_str(), without_port.trim_matches(['[', ']'])];
            if let Some(listed) = names.iter().find_map(|name| listing.hosts.get(*name)) {
                variables.extend(listed.variables.clone());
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

    /// The length of the longest chain of children from `all` to each group, or None if a chain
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
