//! The `sweep` commands that test a scenario's remedies.

use crate::host::quote;
use crate::scenario::RemedySection;

/// Each remedy with its command, or None if there is no remedy. `flags` go into every command.
pub(super) fn sweeps(
    scenario: &str,
    flags: &[String],
    remedies: &[RemedySection],
) -> Option<String> {
    if remedies.is_empty() {
        return None;
    }
    let mut lines = vec!["Test each remedy on this scenario:".to_owned()];
    for remedy in remedies {
        let mut words = vec![as_argument(scenario), "--vary".to_owned(), quote(&remedy.vary)];
        words.extend(flags.iter().map(|flag| quote(flag)));
        lines.push(format!("  {}", remedy.text));
        lines.push(format!("    keelhaul sweep {}", words.join(" ")));
    }
    Some(lines.join("\n"))
}

/// A scenario's name or path as one word for a shell, which no command can take for a flag.
pub(super) fn as_argument(scenario: &str) -> String {
    if scenario.starts_with('-') { quote(&format!("./{scenario}")) } else { quote(scenario) }
}
