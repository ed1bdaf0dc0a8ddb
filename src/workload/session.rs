//! Runs one workload on one system: starts the clients, paces them, and ends with the final reads.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::context::{Context, SystemClients};
use super::interface::Generator;
use super::key_pool::KeyPool;
use super::process::Process;
use super::profile::Profile;

/// A timer cannot wait for less, so a client that is this little ahead of its pace goes on.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
/// A longer turn has had pauses of its own, so its further operations do not delay the next turn.
const MOST_PACED_OPERATIONS: u32 = 8;

pub(crate) struct Session {
    context: Context,
    generator: Box<dyn Generator>,
    /// The writing clients and the one that only reads.
    clients_per_node: usize,
    /// The mean time from one operation of a client to its next.
    interval: Duration,
}

impl Session {
    pub fn new(
        profile: Profile,
        clients: SystemClients,
        abandon: CancellationToken,
    ) -> Arc<Session> {
        let clients_per_node = profile.clients.get() + 1;
        let client_count = clients.nodes.len() * clients_per_node;
        let keys = KeyPool::new(profile.keys, profile.operations_per_key);
        let isolation = profile.isolation.unwrap_or_default();
        Arc::new(Session {
            context: Context::new(clients, profile.mix, isolation, profile.timeout, keys, abandon),
            generator: profile.generator(profile.kind),
            clients_per_node,
            interval: Duration::from_secs_f64(client_count as f64 / f64::from(profile.rate.get())),
        })
    }

    /// Runs every client until [`Session::stop`], and then the final reads.
    pub async fn run(self: Arc<Self>, seed: u64) {
        let context = &self.context;
        let clients_and_final_reads = async {
            context.ready.cancelled().await;
            self.spawn_clients(seed).join_all().await;
            if !context.abandon.is_cancelled() {
                self.generator.finish(context).await;
            }
            context.done.cancel();
        };
        tokio::join!(self.generator.run_beside_clients(context), clients_and_final_reads);
    }

    /// Returns once a write has succeeded.
    pub async fn first_write(&self) {
        self.context.has_written.cancelled().await;
    }

    pub fn stop(&self) {
        self.context.stop.cancel();
    }

    fn spawn_clients(self: &Arc<Self>, seed: u64) -> JoinSet<()> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut clients = JoinSet::new();
        for node in self.context.clients.nodes.keys() {
            for nth in 0..self.clients_per_node {
                let session = self.clone();
                let rng = rng.fork();
                clients.spawn(async move {
                    let mut process = Process::new(&session.context, node);
                    process.rng = rng;
                    process.only_reads = nth == 0;
                    session.take_turns(process).await;
                });
            }
        }
        clients
    }

    async fn take_turns(&self, mut process: Process<'_>) {
        let stop = &self.context.stop;
        let mut due = Instant::now();
        let mut operations_of_last_turn = 1;
        while !stop.is_cancelled() {
            let now = Instant::now();
            // Time that was lost to a slow operation is not made up with a burst.
            due = due.max(now.checked_sub(self.interval).unwrap_or(now));
            let mean_wait = self.interval * operations_of_last_turn.clamp(1, MOST_PACED_OPERATIONS);
            due += mean_wait.mul_f64(2.0 * process.rng.f64());
            if due > now + SHORTEST_WAIT
                && stop.run_until_cancelled(sleep_until(due)).await.is_none()
            {
                return;
            }
            self.generator.turn(&mut process).await;
            operations_of_last_turn = process.take_operation_count();
            if operations_of_last_turn == 0 {
                tokio::task::yield_now().await;
            }
        }
    }
}
