//! Nomad's jobs as registers, with the value in the job's metadata.

use async_trait::async_trait;
use serde_json::json;

use super::objects::{ObjectApi, ObjectKind, require_accepted};
use crate::systems::http::Response;
use crate::workload::{CasOutcome, Client, Op, OpResult, Reply, Versioned, unsupported};

pub(super) const JOB: ObjectKind = ObjectKind {
    route: "job",
    name_field: "ID",
    name_may_hold_slash: false,
    value_pointer: "/Meta/v",
    index_field: "JobModifyIndex",
    absent_text: "job not found",
};

pub(super) struct JobsClient {
    pub objects: ObjectApi,
}

#[async_trait]
impl Client for JobsClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.objects.get(key).await.map(OpResult::from),
            Op::Write { key, value } => {
                require_accepted(&self.register(key, None, value).await?).map(OpResult::from)
            }
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { .. }
            | Op::Txn { .. }
            | Op::Append { .. }
            | Op::Transfer { .. }
            | Op::Balances { .. }
            | Op::List { .. }
            | Op::Lease(_) => unsupported(),
        }
    }
}

impl JobsClient {
    /// With an `expected_index`, the registration is a CAS.
    async fn register(
        &self,
        key: &str,
        expected_index: Option<u64>,
        value: u64,
    ) -> Reply<Response> {
        let task = json!({"Name": "none", "Driver": "exec", "Config": {"command": "true"}});
        // A parameterized job is only stored: nothing is scheduled until it is dispatched.
        let job = json!({
            "ID": self.objects.name(key),
            "Type": "batch",
            "Datacenters": ["none"],
            "ParameterizedJob": {},
            "Meta": {"v": value.to_string()},
            "TaskGroups": [{"Name": "none", "Tasks": [task]}],
        });
        let request = json!({
            "Job": job,
            "EnforceIndex": expected_index.is_some(),
            "JobModifyIndex": expected_index.unwrap_or(0),
        });
        self.objects.put(key, "", request).await
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let response = self.register(key, Some(expected.version), value).await?;
        if response.status >= 400 && response.body.contains("Enforcing job modify index") {
            return Ok(CasOutcome::Mismatch);
        }
        require_accepted(&response)?;
        Ok(CasOutcome::Applied)
    }
}
