//! What a file's path says about the server that wrote it.

use std::sync::LazyLock;

use regex::Regex;

/// Names of files and folders that are the same on every host.
const GENERIC_NAMES: [&str; 17] = [
    "", ".", "agent", "current", "daemon", "dmesg", "journal", "kern", "log", "logs", "messages",
    "server", "stderr", "stdout", "syslog", "system", "var",
];

/// What rotation and compression add to a name.
static ROTATION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?: [-_.] (?: [0-9]{8,} | [0-9]{4}-[0-9]{2}-[0-9]{2} ) [-_.T0-9]* )?
        (?: \.log (?: [^a-z].* )? | (?: \.[0-9] )? (?: \.(?:gz|xz|zst|bz2) )? )
        $";
    Regex::new(pattern).expect("the tests use this pattern")
});

/// The path that a log shares with its rotations: `n1/consul` for `n1/consul.log.2.gz`.
pub(super) fn family(path: &str) -> &str {
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    let name = &path[name_start..];
    // The last number of an address is no rotation's.
    if name.parse::<std::net::Ipv4Addr>().is_ok() {
        return path;
    }
    let stem = ROTATION.find(name).map_or(name.len(), |ending| ending.start());
    &path[..name_start + stem]
}

pub(super) fn folder(family: &str) -> &str {
    family.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// What to call the server of a family if no line names it: `n1` for `n1/server` or `logs/n1`.
pub(super) fn label(family: &str, is_system: impl Fn(&str) -> bool) -> &str {
    let is_telling = |part: &&str| {
        !GENERIC_NAMES.contains(part) && !is_system(part) && part.parse::<u8>().is_err()
    };
    let mut parts = family.rsplit('/');
    let file = parts.clone().next().unwrap_or(family);
    parts.find(is_telling).unwrap_or(file)
}
