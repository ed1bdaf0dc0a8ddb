//! The systems' files that are built into the binary: all those in the folder `systems`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use super::system::System;

pub(crate) static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/systems");

static ALL: LazyLock<Vec<&'static System>> = LazyLock::new(|| {
    let mut systems = Vec::new();
    for file in FOLDER.files() {
        let Some(name) = file.path().to_str().and_then(|path| path.strip_suffix(".toml")) else {
            continue;
        };
        let source = file.contents_utf8().expect("a built-in system's file is text");
        let system = System::parse(&format!("the built-in system {name}"), source);
        systems.push(system.expect("a test reads every built-in system's file"));
    }
    systems.sort_by_key(|system| system.spec().name);
    systems
});

/// Every built-in system, in order of name.
pub(crate) fn all() -> &'static [&'static System] {
    &ALL
}

pub(crate) fn find(name: &str) -> Option<&'static System> {
    all().iter().copied().find(|system| system.spec().name == name)
}
