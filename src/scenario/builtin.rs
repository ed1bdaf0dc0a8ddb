//! The scenarios, workloads, schedules and systems' files that are built into the binary.

use include_dir::{Dir, include_dir};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workloads");
static SCHEDULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/nemesis");

static SYSTEMS: Dir = include_dir!("$CARGO_MANIFEST_DIR/systems");

/// A file that a built-in system's client needs.
pub(super) fn beside_systems(name: &str) -> Option<&'static str> {
    SYSTEMS.get_file(name)?.contents_utf8()
}

const OVERLAYS: [(&str, &str); 4] = [
    (
        "existing",
        "kind = 'existing'\ndescription = 'One that the hosts have: give its `unit`, its `stop` and `start`, or its `interface`'",
    ),
    ("nebula", "kind = 'nebula'\ndescription = 'Nebula, with certificates made for the run'"),
    (
        "none",
        "kind = 'none'\ndescription = \"The hosts' own network; faults cut only the ports between nodes\"",
    ),
    (
        "wireguard",
        "kind = 'wireguard'\ndescription = \"The kernel's WireGuard, with keys made for the run\"",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shelf {
    Scenarios,
    Workloads,
    Schedules,
    Overlays,
    Systems,
}

impl Shelf {
    /// Names and texts, in order of name.
    pub fn entries(self) -> Vec<(&'static str, &'static str)> {
        let folder = match self {
            Shelf::Scenarios => &SCENARIOS,
            Shelf::Workloads => &WORKLOADS,
            Shelf::Schedules => &SCHEDULES,
            Shelf::Systems => &SYSTEMS,
            Shelf::Overlays => return OVERLAYS.into(),
        };
        let entry = |file: &'static include_dir::File| {
            Some((file.path().to_str()?.strip_suffix(".toml")?, file.contents_utf8()?))
        };
        let mut entries: Vec<_> = folder.files().filter_map(entry).collect();
        entries.sort_unstable();
        entries
    }

    pub fn get(self, name: &str) -> Option<&'static str> {
        self.entries().into_iter().find(|(known, _)| *known == name).map(|(_, text)| text)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Shelf::Scenarios => "scenario",
            Shelf::Workloads => "workload",
            Shelf::Schedules => "schedule",
            Shelf::Overlays => "overlay",
            Shelf::Systems => "system",
        }
    }
}
