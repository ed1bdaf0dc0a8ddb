//! The phases of a run, in order.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::context::Run;
use super::errors::Stopped;
use super::plan::Plan;
use super::progress::Listener;
use super::resources::Resources;
use super::{exercise, heartbeat, hosts, network, programs, relays, servers, tear_down};
use crate::bundle::{self, Bundle, ControllerEvent, Manifest, Recorder};
use crate::scenario::definition::Definition;

/// Runs a plan into a bundle. An error is in the bundle too, if that could be written.
pub(crate) async fn run(
    plan: Plan,
    bundle: Bundle,
    listener: Listener,
    interrupt: CancellationToken,
) -> Result<()> {
    let recorder = Recorder::create(&bundle)?;
    let manifest = first_manifest(&plan, &recorder);
    bundle.write_json(bundle::MANIFEST, &manifest)?;
    bundle.write(bundle::SCENARIO, plan.scenario.resolved(plan.seed, plan.hosts.hosts.len())?)?;
    for definition in &plan.scenario.definitions {
        save_definition(&bundle, definition)?;
    }
    let run = Arc::new(Run::new(plan, bundle, recorder, listener, interrupt.child_token()));
    let mut resources = Resources::new(manifest);
    resources.watch(|stop| heartbeat::beat(run.clone(), stop));

    let outcome = match set_up_and_test(&run, &mut resources).await {
        Err(error) if error.is::<Stopped>() => Ok(()),
        outcome => outcome,
    };
    if let Err(error) = &outcome {
        run.error(error);
    }
    if interrupt.is_cancelled() {
        run.recorder.controller_event(&ControllerEvent::Interrupted);
    }
    let left_behind = tear_down::tear_down(&run, resources).await;
    run.recorder.finish();
    match run.recorder.failure() {
        // What was left behind could not be recorded, so the error has to say it.
        Some(failure) => Err(anyhow!(
            "{failure}. Free some space, or choose another --out{}",
            left_behind.unwrap_or_default()
        )),
        None => outcome,
    }
}

async fn set_up_and_test(run: &Arc<Run>, resources: &mut Resources) -> Result<()> {
    run.phase("checking the hosts");
    // Claiming comes first, since it clears away what a run whose lock has expired left.
    hosts::claim(run, resources).await?;
    let layouts = hosts::examine(run, resources).await?;
    let installed = run.unless_cancelled(programs::install(run, resources)).await?;
    let mut members = network::start(run, resources, &layouts, &installed).await?;
    relays::start(run, &mut members).await?;
    servers::start(run, resources, &layouts, &installed).await?;
    if run.plan.is_trial {
        return Ok(());
    }
    exercise::exercise(run, members, &resources.systems).await
}

/// All that is known before any host has been reached.
fn first_manifest(plan: &Plan, recorder: &Recorder) -> Manifest {
    let file = &plan.scenario.file;
    Manifest {
        format: bundle::FORMAT,
        scenario: plan.scenario.name.clone(),
        description: file.description.clone(),
        settings: plan.scenario.settings.clone(),
        seed: plan.seed,
        origin: recorder.origin,
        min_ok: file.workload.min_ok.get(),
        lab: plan.hosts.lab,
        probes_after_heals: true,
        hosts: Vec::new(),
        binaries: Vec::new(),
        systems: Vec::new(),
    }
}

/// Puts a system's file and its client into the bundle, so that the run can be repeated from there.
fn save_definition(bundle: &Bundle, definition: &Definition) -> Result<()> {
    bundle.write(&definition.bundled(), definition.system.source())?;
    for file in definition.client_files()? {
        let name = file.bundled.to_string_lossy();
        let unreadable = || format!("cannot read {}", file.source.display());
        bundle.write(&name, std::fs::read(&file.source).with_context(unreadable)?)?;
        std::fs::set_permissions(bundle.path(&name), file.source.metadata()?.permissions())?;
    }
    Ok(())
}
