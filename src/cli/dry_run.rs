//! What `keelhaul run --dry-run` prints.

use super::plan::CheckedPlan;
use super::risks;
use crate::report::serialized_name;
use crate::run::Plan;
use crate::words::counted;

pub(super) fn describe(checked: &CheckedPlan) -> String {
    let plan = &checked.plan;
    let mut lines = vec![format!("{}, seed {}", plan.scenario.name, plan.seed)];
    lines.extend(hosts(checked));
    for program in &plan.programs.wanted {
        lines.push(format!("upload {}: {}", program.name, program.describe()));
    }
    lines.push(overlay(plan));
    for system in &plan.scenario.file.system {
        let action = if system.attach.is_some() { "attach to" } else { "deploy" };
        lines.push(format!("{action} {}", system.name));
    }
    lines.push(workload(plan));
    lines.extend(schedule(plan));
    lines.extend(risks::describe(plan).iter().map(|risk| format!("warning: {risk}")));
    lines.join("\n")
}

fn hosts(checked: &CheckedPlan) -> Vec<String> {
    let mut lines = vec!["hosts:".to_owned()];
    for host in &checked.plan.hosts.hosts {
        let login = &host.login;
        let place = if checked.needs_lab {
            "in a new local lab".to_owned()
        } else {
            let address = format!("{}@{} port {}", login.user, login.hostname, login.port);
            format!("{address}, working in {}", host.dir)
        };
        lines.push(format!("  {}: {place}", host.name));
    }
    lines
}

fn overlay(plan: &Plan) -> String {
    let overlay = &plan.scenario.file.overlay;
    let mut line = format!("overlay: {}", serialized_name(overlay.kind));
    if overlay.is_ours() {
        line += &format!(" on {}, UDP port {}", overlay.network, overlay.port);
    }
    line
}

fn workload(plan: &Plan) -> String {
    let workload = &plan.scenario.file.workload;
    let clients = counted(workload.clients.get() + 1, "client", "clients");
    format!(
        "workload {}: {} operations a second, {clients} a node, {} reads",
        workload.kind, workload.rate, workload.reads
    )
}

fn schedule(plan: &Plan) -> Vec<String> {
    let passes = plan.scenario.file.nemesis.repeat.map_or(1, |passes| passes.get().into());
    let mut lines = vec![format!("schedule, {}:", counted(passes, "pass", "passes"))];
    lines.extend(plan.steps.iter().map(|step| format!("  {step}")));
    lines.push("  wait for recovery, read every key, tear down".to_owned());
    lines
}
