//! One client of a workload. It has at most one operation open, and records each in the history.

use serde_json::{Value, json};

use super::call::Call;
use super::client::Client;
use super::context::Context;
use super::mix::Action;
use super::op::{Op, Versioned};
use super::op_error::{OpError, Reply};
use crate::history::event::{Event, EventKind};
use crate::ids::NodeId;

pub(super) struct Process<'a> {
    pub context: &'a Context,
    /// The node that gets the next operation.
    pub node: NodeId,
    pub rng: fastrand::Rng,
    /// Writes block on a node that is cut off, so each node has a client that only reads.
    pub only_reads: bool,
    /// The `process` of its events in the history.
    number: u64,
    /// How many operations it has begun since [`Process::take_operation_count`].
    operation_count: u32,
    saw_garbage: bool,
}

impl<'a> Process<'a> {
    pub fn new(context: &'a Context, node: NodeId) -> Process<'a> {
        let number = context.clients.new_process_number();
        Process {
            context,
            node,
            rng: fastrand::Rng::with_seed(number),
            only_reads: false,
            number,
            operation_count: 0,
            saw_garbage: false,
        }
    }

    pub fn on_first_node(context: &'a Context) -> Process<'a> {
        Process::new(context, NodeId::FIRST)
    }

    pub fn client(&self) -> &'a dyn Client {
        let (_, client) = &self.context.clients.nodes[self.node];
        client.as_ref()
    }

    pub fn node_name(&self) -> &'a str {
        let (name, _) = &self.context.clients.nodes[self.node];
        name
    }

    pub fn next_node(&mut self) {
        self.node = self.context.clients.node_after(self.node);
    }

    /// The number of a key in use, which counts as one of that key's turns.
    pub fn pick_key(&mut self) -> u64 {
        self.context.keys.lock().pick(&mut self.rng)
    }

    /// A key's number, for a workload whose keys are never retired.
    pub fn pick_lasting_key(&mut self) -> usize {
        self.rng.usize(..self.context.key_count)
    }

    pub fn pick_action(&mut self) -> Action {
        let action = self.context.mix.draw(&mut self.rng, self.context.clients.abilities);
        if self.only_reads { Action::Read } else { action }
    }

    pub fn take_operation_count(&mut self) -> u32 {
        std::mem::take(&mut self.operation_count)
    }

    /// Whether the latest operation saw garbage. The history has that as a result, although the
    /// caller got none.
    pub fn saw_garbage(&self) -> bool {
        self.saw_garbage
    }

    pub async fn read(&mut self, key: &str) -> Option<Versioned> {
        let call =
            Call::read("read", key).on_garbage(|garbage, event| event.value = json!(garbage.value));
        let request = self.client().call::<Versioned>(Op::Read { key });
        self.perform(call, request, |seen, event| event.value = json!(seen.value)).await
    }

    /// Writes a unique value.
    pub async fn write(&mut self, key: &str) -> Option<()> {
        let value = self.context.unique_value();
        self.change(Call::change("write", key, json!(value)), Op::Write { key, value }).await
    }

    pub async fn delete(&mut self, key: &str) -> Option<()> {
        self.change(Call::change("delete", key, Value::Null), Op::Delete { key }).await
    }

    /// Performs an operation that has no result but its success.
    pub async fn change(&mut self, call: Call<'_>, op: Op<'_>) -> Option<()> {
        self.perform(call, self.client().call::<()>(op), |(), _| {}).await
    }

    /// Records the invoke before `request` is first polled, and the completion after it has ended.
    /// `describe` puts the result into the completion.
    pub async fn perform<T>(
        &mut self,
        call: Call<'_>,
        request: impl Future<Output = Reply<T>>,
        describe: impl FnOnce(&T, &mut Event),
    ) -> Option<T> {
        let context = self.context;
        let readiness = context.abandon.run_until_cancelled(self.client().get_ready()).await?;
        self.operation_count += 1;
        let mut event = self.invoke_event(&call);
        (context.clients.record)(&mut event);
        let reply = match readiness {
            Ok(()) => context.abandon.run_until_cancelled(request).await,
            Err(error) => Some(Err(error)),
        };
        let reply =
            reply.unwrap_or_else(|| Err(OpError::Unknown("the run was stopped".to_owned())));

        event.kind = EventKind::Ok;
        match &reply {
            Ok(result) => describe(result, &mut event),
            Err(error) => describe_error(error, &call, &mut event),
        }
        (context.clients.record)(&mut event);

        if event.kind == EventKind::Info {
            // The operation stays open for ever, so its process number can do nothing more.
            self.number = context.clients.new_process_number();
        }
        // Testing the token first saves taking its lock on every write.
        if event.kind == EventKind::Ok && !call.only_reads && !context.has_written.is_cancelled() {
            context.has_written.cancel();
        }
        self.saw_garbage = matches!(reply, Err(OpError::Garbage(_)));
        if reply.is_err() && context.clients.leader_only && !self.only_reads {
            self.next_node();
        }
        reply.ok()
    }

    fn invoke_event(&self, call: &Call) -> Event {
        let clients = &self.context.clients;
        Event {
            index: 0,
            time: 0,
            process: self.number,
            kind: EventKind::Invoke,
            f: call.f.into(),
            key: call.key.to_owned(),
            value: call.value.clone(),
            node: self.node_name().to_owned(),
            system: clients.system.clone(),
            mode: call.only_reads.then(|| call.mode.unwrap_or(&clients.mode).to_owned()),
            error: None,
            observed: None,
        }
    }
}

fn describe_error(error: &OpError, call: &Call, event: &mut Event) {
    if let OpError::Garbage(garbage) = error
        && let Some(describe_garbage) = call.describe_garbage
    {
        describe_garbage(garbage, event);
    } else if call.only_reads || matches!(error, OpError::Refused(_)) {
        event.refuse(&error.to_string());
    } else {
        event.kind = EventKind::Info;
        event.error = Some(error.to_string());
    }
}
