//! What else is on a host: the servers to attach to must be there, and nothing may be in the way
//! of what the run deploys.

use std::net::IpAddr;

use ipnet::IpNet;

use super::check::Check;
use super::layout::Layout;
use super::survey::Survey;
use crate::host::{newest_file, quote};
use crate::ids::SystemId;
use crate::overlay::relay;
use crate::run::plan::Plan;
use crate::scenario::Scenario;

/// A port that the run is going to listen on.
struct NeededPort {
    /// None for every address.
    address: Option<IpAddr>,
    number: u16,
    remedy: String,
}

/// More lines for the survey's script, about the units and logs that the scenario names.
pub(super) fn questions(plan: &Plan) -> String {
    let file = &plan.scenario.file;
    let attached = || file.system.iter().filter_map(|system| system.attach.as_ref());
    let mut script = String::new();
    for unit in attached().filter_map(|attach| attach.unit.as_ref()).chain(&file.overlay.unit) {
        let unit = quote(unit);
        script +=
            &format!("systemctl is-active --quiet -- {unit} 2>/dev/null || say inactive {unit}\n");
    }
    for log in attached().filter_map(|attach| attach.log.as_ref()) {
        script +=
            &format!("[ -f \"$({})\" ] || say unreadable {}\n", newest_file(&[log]), quote(log));
    }
    script
}

pub(super) fn checks(plan: &Plan, survey: &Survey, layout: &Layout) -> Vec<Check> {
    let scenario = &plan.scenario;
    let mut checks = Vec::new();
    for unit in survey.all("inactive") {
        let text = format!("{unit} is not active. Start it, or correct `unit`");
        checks.push(Check::failed("units", text));
    }
    for log in survey.all("unreadable") {
        checks.push(Check::failed("logs", format!("there is no file {log}. Correct `log`")));
    }
    for system in scenario.system_ids() {
        let section = scenario.section(system);
        if section.attach.is_some() {
            checks.push(check_listening(scenario, system, survey));
        } else if survey.has("process", &section.name) && !plan.confirmed {
            let text = format!(
                "it already runs {}, which a test beside it could starve. To test that cluster, \
                 use [system.attach]; to deploy beside it, give --yes",
                section.name
            );
            checks.push(Check::refused("server", text));
        }
    }
    let ports = needed_ports(plan, layout);
    if !ports.is_empty() {
        checks.push(check_ports_free(&ports, survey));
    }
    if scenario.file.overlay.is_ours() {
        checks.push(check_range_free(scenario.file.overlay.network.trunc().into(), survey));
    }
    if layout.carries_ssh {
        let text =
            "SSH itself goes over the overlay, so an outage can be ended only by the host's timer";
        checks.push(Check::warning("overlay", text));
    }
    checks
}

fn check_listening(scenario: &Scenario, system: SystemId, survey: &Survey) -> Check {
    let name = &scenario.section(system).name;
    let ports =
        [("api_port", scenario.api_port(system)), ("raft_port", scenario.raft_port(system))];
    match ports.into_iter().find(|&(_, port)| survey.listeners(port).is_empty()) {
        Some((key, port)) => Check::failed(
            "server",
            format!("nothing listens on port {port}. Start {name}, or set system.attach.{key}"),
        ),
        None => Check::ok("server", format!("{name} is listening")),
    }
}

fn needed_ports(plan: &Plan, layout: &Layout) -> Vec<NeededPort> {
    let scenario = &plan.scenario;
    let overlay = &scenario.file.overlay;
    let mut ports = Vec::new();
    if overlay.is_ours() {
        let remedy = "set overlay.port to a free one".to_owned();
        ports.push(NeededPort { address: None, number: overlay.port, remedy });
    }
    if plan.needs_relays() {
        let remedy = "the relay of the fault `lag` needs it; stop what holds it".to_owned();
        ports.push(NeededPort { address: Some(layout.overlay), number: relay::PORT, remedy });
    }
    for system in scenario.system_ids() {
        let section = scenario.section(system);
        if section.attach.is_some() {
            continue;
        }
        let name = &section.name;
        let port = |address, number| NeededPort {
            address: Some(address),
            number,
            remedy: format!(
                "stop what holds it or, if that is {name}, test it with [system.attach]"
            ),
        };
        ports.push(port(layout.apis[system].address, scenario.api_port(system)));
        for (_, number) in scenario.peer_ports(system) {
            ports.push(port(layout.overlay, number));
        }
    }
    ports
}

fn check_ports_free(ports: &[NeededPort], survey: &Survey) -> Check {
    let is_taken = |port: &&NeededPort| {
        survey.sockets().any(|socket| {
            let addresses = socket.address.zip(port.address);
            socket.port == port.number && addresses.is_none_or(|(theirs, ours)| theirs == ours)
        })
    };
    if let Some(NeededPort { number, remedy, .. }) = ports.iter().find(is_taken) {
        return Check::failed("ports", format!("port {number} is in use; {remedy}"));
    }
    let mut numbers: Vec<String> = ports.iter().map(|port| port.number.to_string()).collect();
    numbers.dedup();
    Check::ok("ports", format!("{} are free", numbers.join(", ")))
}

fn check_range_free(network: IpNet, survey: &Survey) -> Check {
    let routed = survey.routes().map(|route| route.range);
    let own = survey.addresses().map(|(_, address)| IpNet::from(address));
    match routed.chain(own).find(|range| range.contains(&network) || network.contains(range)) {
        Some(range) => Check::refused(
            "overlay",
            format!(
                "{network} overlaps {range}, which is in use here. \
                 Set overlay.network to a free range"
            ),
        ),
        None => Check::ok("overlay", format!("{network} is free")),
    }
}
