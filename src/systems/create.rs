//! Sends a new cluster the queries of `client.create`, which make its tables or its bucket.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use super::cluster::ServerNode;
use super::drivers::Driver;
use super::parsed_file::ParsedFile;
use super::templates::{Destination, node_variables};

const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Each query goes to the nodes in turn until one takes it, since the cluster is still starting
/// and perhaps only its leader will.
pub(super) async fn create(
    file: &'static ParsedFile,
    driver: &dyn Driver,
    nodes: &[ServerNode],
    limit: Duration,
) -> Result<()> {
    let give_up_at = Instant::now() + limit;
    for template in &file.keys.client.get_ref().create {
        for node in nodes.iter().cycle() {
            let variables =
                node_variables(&file.keys, &node.cluster, node.id, Destination::Request);
            let text = file.render(template, Destination::Request, &variables)?;
            let querier = driver.querier(file, node).context("this driver sends no queries")?;
            let Err(error) = querier.query(&text).await else { break };
            if Instant::now() >= give_up_at {
                let place = file.place(template);
                let name = &node.placement().name;
                bail!("{place}: no node took this entry of `create`. {name} said: {error}");
            }
            sleep(RETRY_AFTER).await;
        }
    }
    Ok(())
}
