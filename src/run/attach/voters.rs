//! Making sure that the listed hosts are exactly the running cluster.

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::future::try_join_all;

use crate::systems::{ServerNode, System};
use crate::version::Version;

/// Requires that the hosts are the voters, and returns their oldest version.
pub(in crate::run) async fn check_voters(
    system: &System,
    nodes: &[ServerNode],
) -> Result<Option<Version>> {
    let checks = nodes.iter().map(|node| check_voter(system, node, nodes.len()));
    Ok(try_join_all(checks).await?.into_iter().flatten().min())
}

async fn check_voter(
    system: &System,
    node: &ServerNode,
    host_count: usize,
) -> Result<Option<Version>> {
    let server = format!("{} on {}", system.spec().title, node.workspace.name());
    let info = system.cluster_info(&node.api).await.map_err(|error| {
        anyhow!(
            "{server} does not answer: {error}. \
             Check its health, and `api_port`, `tls` and `token` in [system.attach]"
        )
    })?;
    let voters = info.voters.unwrap_or(host_count);
    ensure!(
        voters == host_count,
        "{server} knows {voters} voters, and there are {host_count} hosts. \
         List exactly the voters, once all are healthy"
    );
    let expected = node.placement().peer;
    if let Some(advertised) = info.advertised.filter(|&advertised| advertised != expected) {
        bail!(
            "{server} is called at {advertised}, not {expected}, so a fault would miss it. \
             Correct overlay.interface or the host's `peer`"
        );
    }
    Ok(info.version)
}
