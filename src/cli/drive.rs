//! `keelhaul drive`, which the benchmarks use to run and record a workload against a server on
//! loopback.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Exit, Failure, output};
use crate::bundle::{Bundle, Recorder};
use crate::ids::SystemId;
use crate::scenario::{Hosts, Override, Scenario};
use crate::systems::{Api, ClientCommand, Credentials, ServerNode};
use crate::time::seconds;
use crate::workload::{Session, SystemClients};

#[derive(clap::Args)]
pub(super) struct Args {
    scenario: String,
    port: u16,
    out: PathBuf,
    #[arg(long)]
    set: Vec<Override>,
}

/// Prints how many operations succeeded in a second, and how many in all did not.
pub(super) fn execute(args: Args) -> Result<Exit, Failure> {
    let scenario = Scenario::load(&args.scenario, &args.set).map_err(Failure::input)?;
    let system = scenario.system(SystemId::default());
    let profile = &scenario.file.workload;
    let address = IpAddr::from(Ipv4Addr::LOCALHOST);
    let words = scenario.programs()?.clients.into_iter().next().unwrap_or_default();
    let node = ServerNode::standalone(
        Api::new((address, args.port).into(), None, &Credentials::default(), profile.timeout)?,
        Hosts::of_lab(1).workspaces().remove(0),
        ClientCommand { words, folder: ".".into() },
    );
    let store = &system.spec().stores[0];
    let recorder = Arc::new(Recorder::create(&Bundle::create(&args.out)?)?);
    let recording = recorder.clone();
    let clients = SystemClients {
        system: system.spec().name.to_owned(),
        mode: store.reads[0].name.to_owned(),
        abilities: store.abilities,
        leader_only: false,
        nodes: vec![(
            "n1".to_owned(),
            system.client(&node, "keelhaul/run-00000000", store, &store.reads[0]),
        )]
        .into(),
        processes: Arc::default(),
        record: Arc::new(move |event| recording.event(event)),
    };
    let session = Session::new(profile.clone(), clients, CancellationToken::new());
    let (counts, time) = tokio::runtime::Runtime::new()?.block_on(async {
        tokio::spawn(session.run(0));
        tokio::time::sleep(profile.duration).await;
        (recorder.counts(), recorder.now())
    });
    output::result(format_args!(
        "{:.0} {}",
        counts.ok as f64 / seconds(time),
        counts.fail + counts.info
    ));
    Ok(Exit::Pass)
}
