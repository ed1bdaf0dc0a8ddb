//! Reads an Ansible inventory in INI form. A plain list of hosts is one with no groups.

use std::net::IpAddr;

use anyhow::{Context, Result, bail};

use super::inventory::{Inventory, InventoryHost};
use super::variables::Variables;

/// The most hosts that one line's ranges may stand for.
const MAX_HOSTS_OF_A_PATTERN: usize = 1000;

/// A header such as `[db:vars]`.
struct Section<'a> {
    group: &'a str,
    /// What follows the colon, or nothing.
    suffix: &'a str,
}

pub(super) fn parse(label: &str, text: &str) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    let mut section = Section { group: "ungrouped", suffix: "" };
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(header) = parse_header(line) {
            section = header;
            inventory.groups.entry(section.group.to_owned()).or_default();
        } else {
            let place = format!("{label}, line {number}");
            add_line(&mut inventory, &section, line, &place).context(place)?;
        }
    }
    Ok(inventory)
}

fn parse_header(line: &str) -> Option<Section<'_>> {
    let without_comment = line.split('#').next()?.trim_end();
    let header = without_comment.strip_prefix('[')?.strip_suffix(']')?;
    // An IPv6 address in brackets is a host.
    if header.parse::<IpAddr>().is_ok() {
        return None;
    }
    let (group, suffix) = header.split_once(':').unwrap_or((header, ""));
    Some(Section { group, suffix })
}

fn add_line(inventory: &mut Inventory, section: &Section, line: &str, place: &str) -> Result<()> {
    let group = inventory.groups.entry(section.group.to_owned()).or_default();
    let words = || shlex::split(line).context("a quote is not closed");
    match section.suffix {
        "vars" => group.variables.extend([parse_variable(line)?]),
        "children" => group.children.extend(words()?),
        "" | "hosts" => {
            let words = words()?;
            let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
            let variables: Variables =
                assignments.iter().map(|word| parse_variable(word)).collect::<Result<_>>()?;
            for name in expand_ranges(pattern)? {
                let new = || InventoryHost { place: place.to_owned(), variables: Variables::new() };
                let host = inventory.hosts.entry(name.clone()).or_insert_with(new);
                host.variables.extend(variables.clone());
                group.hosts.push(name);
            }
        }
        other => bail!(
            "a section is [GROUP], [GROUP:hosts], [GROUP:vars] or [GROUP:children], not :{other}"
        ),
    }
    Ok(())
}

fn parse_variable(text: &str) -> Result<(String, String)> {
    let Some((name, value)) = text.split_once('=') else {
        bail!("expected NAME=VALUE, not `{text}`. List one host a line");
    };
    let value = value.trim();
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let unquoted = within('"').or(within('\'')).unwrap_or(value);
    Ok((name.trim().to_owned(), unquoted.to_owned()))
}

/// `db[01:03]` is db01, db02 and db03, and `db-[a:c]` is db-a, db-b and db-c.
fn expand_ranges(pattern: &str) -> Result<Vec<String>> {
    let Some((head, range, tail)) = split_at_range(pattern) else {
        return Ok(vec![pattern.to_owned()]);
    };
    let items = items_of_range(range).unwrap_or_default();
    let tails = expand_ranges(tail)?;
    if items.is_empty() || items.len() * tails.len() > MAX_HOSTS_OF_A_PATTERN {
        bail!(
            "[{range}] is not a range such as [01:03], of at most {MAX_HOSTS_OF_A_PATTERN} hosts"
        );
    }
    let mut hosts = Vec::new();
    for item in &items {
        hosts.extend(tails.iter().map(|tail| format!("{head}{item}{tail}")));
    }
    Ok(hosts)
}

/// The text before, within and after the first brackets, unless those hold an IPv6 address.
fn split_at_range(pattern: &str) -> Option<(&str, &str, &str)> {
    let (head, rest) = pattern.split_once('[')?;
    let (range, tail) = rest.split_once(']')?;
    range.parse::<IpAddr>().is_err().then_some((head, range, tail))
}

/// The numbers or letters of `FIRST:LAST` or `FIRST:LAST:STEP`, up to one more than the limit.
fn items_of_range(range: &str) -> Option<Vec<String>> {
    let mut parts = range.split(':');
    let first = parts.next()?;
    let last = parts.next()?;
    let step = parts.next().unwrap_or("1").parse().ok().filter(|&step| step > 0)?;
    if let (Ok(first_number), Ok(last_number)) = (first.parse::<u32>(), last.parse::<u32>()) {
        let width = first.len();
        let numbers = (first_number..=last_number).step_by(step).take(MAX_HOSTS_OF_A_PATTERN + 1);
        return Some(numbers.map(|number| format!("{number:0width$}")).collect());
    }
    let letter = |text: &str| text.parse().ok().filter(char::is_ascii_alphabetic);
    Some((letter(first)?..=letter(last)?).step_by(step).map(String::from).collect())
}
