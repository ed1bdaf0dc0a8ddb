//! The scenarios, workloads, schedules and systems' files that are built into the binary.

use include_dir::{Dir, include_dir};

use crate::systems::built_in;

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workloads");
static SCHEDULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/nemesis");

/// An overlay has no file. Each of these texts stands in for one.
const OVERLAYS: [(&str, &str); 4] = [
    (
        "existing",
        "kind = 'existing'\n\
         description = 'One that the hosts have: give its `unit`, its `stop` and `start`, or its \
         `interface`'",
    ),
    ("nebula", "kind = 'nebula'\ndescription = 'Nebula, with certificates made for the run'"),
    (
        "none",
        "kind = 'none'\n\
         description = \"The hosts' own network; faults cut only the ports between nodes\"",
    ),
    (
        "wireguard",
        "kind = 'wireguard'\n\
         description = \"The kernel's WireGuard, with keys made for the run\"",
    ),
];

/// The built-in files of one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Catalog {
    Scenarios,
    Workloads,
    Schedules,
    Overlays,
    Systems,
}

impl Catalog {
    /// The name and the text of each file, in order of name.
    pub fn entries(self) -> Vec<(&'static str, &'static str)> {
        let folder = match self {
            Catalog::Scenarios => &SCENARIOS,
            Catalog::Workloads => &WORKLOADS,
            Catalog::Schedules => &SCHEDULES,
            Catalog::Systems => &built_in::FOLDER,
            Catalog::Overlays => return OVERLAYS.into(),
        };
        let entry = |file: &'static include_dir::File| {
            Some((file.path().to_str()?.strip_suffix(".toml")?, file.contents_utf8()?))
        };
        let mut entries: Vec<_> = folder.files().filter_map(entry).collect();
        entries.sort_unstable();
        entries
    }

    pub fn names(self) -> Vec<&'static str> {
        self.entries().into_iter().map(|(name, _)| name).collect()
    }

    /// The text of the file with this name.
    pub fn get(self, name: &str) -> Option<&'static str> {
        self.entries().into_iter().find(|(known, _)| *known == name).map(|(_, text)| text)
    }

    /// What messages call one of these files.
    pub fn noun(self) -> &'static str {
        match self {
            Catalog::Scenarios => "scenario",
            Catalog::Workloads => "workload",
            Catalog::Schedules => "schedule",
            Catalog::Overlays => "overlay",
            Catalog::Systems => "system",
        }
    }
}
