//! Asking each node again and again for its role and its leader.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::{Run, sleep_unless};
use crate::bundle::ControllerEvent;
use crate::ids::SystemId;
use crate::systems::{ProbedRole, ServerNode};

const PROBE_EVERY: Duration = Duration::from_millis(200);
const PROBE_EVERY_AT_START: Duration = Duration::from_millis(50);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// The timeout where connecting includes an SSH or TLS handshake.
const SLOW_PROBE_TIMEOUT: Duration = Duration::from_secs(6);

/// Records the node's own view whenever that changes. The view is also recorded anew after each
/// fault on the server and after every heal, so that recovery rests on answers given after those.
pub(super) async fn keep_probing(
    run: Arc<Run>,
    system: SystemId,
    node: ServerNode,
    stop: CancellationToken,
) {
    let timeout = if node.api.is_slow_to_connect() { SLOW_PROBE_TIMEOUT } else { PROBE_TIMEOUT };
    let node = ServerNode { api: node.api.with_timeout(timeout), ..node };
    let definition = run.plan.scenario.system(system);
    let mut last_recorded = None;
    loop {
        let asked = Instant::now();
        let fault_state = run.live.fault_state(system, node.id);
        let heals = run.live.heals();
        let Some(view) = stop.run_until_cancelled(definition.probe(&node)).await else { return };
        if fault_state != run.live.fault_state(system, node.id) {
            continue;
        }
        let role = view.as_ref().map_or(ProbedRole::Unobserved, |view| view.role);
        let term = view.as_ref().ok().and_then(|view| view.term);
        let leader = run.live.update(system, node.id, view);
        let event = ControllerEvent::Probe {
            system: definition.spec().name.to_owned(),
            node: run.plan.node_name(node.id).to_owned(),
            role,
            leader: leader.map(|leader| run.plan.node_name(leader).to_owned()),
            term,
        };
        let seen = Some((fault_state, heals, event.clone()));
        if last_recorded != seen {
            run.recorder.controller_event(&event);
            last_recorded = seen;
        }
        announce_leader(&run, system);
        let shortest = if run.live.has_started() { PROBE_EVERY } else { PROBE_EVERY_AT_START };
        // A slow server is asked less often, so that probes do not add to its load.
        sleep_unless(&stop, (4 * asked.elapsed()).clamp(shortest, PROBE_TIMEOUT)).await;
    }
}

fn announce_leader(run: &Run, system: SystemId) {
    let Some(leader) = run.live.change_of_leader(system) else { return };
    let name = run.plan.scenario.system(system).spec().name;
    run.news(match leader {
        Some(node) => format!("{name}: {} leads", run.plan.node_name(node)),
        None => format!("{name}: no leader"),
    });
}
