//! The scenarios, workloads and schedules that are built into the binary.

use include_dir::{Dir, include_dir};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workloads");
static SCHEDULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/nemesis");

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
}

impl Shelf {
    /// Names and texts, in order of name.
    pub fn entries(self) -> Vec<(&'static str, &'static str)> {
        let folder = match self {
            Shelf::Scenarios => &SCENARIOS,
            Shelf::Workloads => &WORKLOADS,
            Shelf::Schedules => &SCHEDULES,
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
        }
    }
}
