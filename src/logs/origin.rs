//! The host and the program that a collector names beside a server's line.

use super::file_name;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Origin {
    /// A host, a pod, a container or a family of files. It is empty if the collector names none.
    pub host: String,
    /// The program or unit, and whatever else tells one stream of the host from another.
    pub unit: String,
}

impl Origin {
    pub fn new(host: &str, unit: &str) -> Origin {
        // grep and some collectors name the file, which changes with each rotation.
        let is_file = host.contains('/') || host.contains(".log");
        let host = if is_file { file_name::family(host) } else { host };
        Origin { host: host.to_owned(), unit: unit.to_owned() }
    }

    /// For a line that passed through two collectors, the inner one is closer to the server.
    pub fn or(self, outer: Origin) -> Origin {
        Origin {
            host: if self.host.is_empty() { outer.host } else { self.host },
            unit: if self.unit.is_empty() { outer.unit } else { self.unit },
        }
    }
}
