//! Warning of what a run may do to things that are not its own, and asking the user to agree.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};

use super::output;
use crate::campaign::child;
use crate::overlay::Kind;
use crate::run::Plan;

/// A sentence or two for each risk.
pub(super) fn describe(plan: &Plan) -> Vec<String> {
    let scenario = &plan.scenario;
    let hosts = plan.hosts.names().join(", ");
    let mut risks = Vec::new();
    for (section, system) in scenario.file.system.iter().zip(scenario.systems()) {
        if section.attach.is_some() {
            risks.push(format!(
                "This tests the running {} cluster on {hosts}. It can lose its leader, and a storm \
                 of elections can outlast the run. What is written is removed again: {}.",
                section.name,
                system.spec().writes
            ));
        }
    }
    if scenario.file.overlay.kind == Kind::Existing {
        let risk = "A fault cuts the hosts' own overlay, and with it everything else that uses \
                    the overlay.";
        risks.push(risk.to_owned());
    }
    risks
}

/// Prints the plan's risks, if it has any, and fails unless the user agrees to them.
pub(super) fn confirm(plan: &Plan) -> Result<()> {
    let risks = describe(plan);
    risks.iter().for_each(output::warning);
    if risks.is_empty() || plan.confirmed || child::parent_has_agreement() {
        return Ok(());
    }
    ensure!(stdin().is_terminal(), "nothing was done. Give --yes to agree");
    output::notice("Type yes to go on:");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(answer.trim() == "yes", "nothing was done");
    Ok(())
}
