//! Nomad's namespaces as registers, with the value in the description.

use async_trait::async_trait;
use serde_json::json;

use super::objects::{ObjectApi, ObjectKind, require_accepted};
use crate::workload::{Client, Op, OpResult, Reply, unsupported};

pub(super) const NAMESPACE: ObjectKind = ObjectKind {
    route: "namespace",
    name_field: "Name",
    name_may_hold_slash: false,
    value_pointer: "/Description",
    index_field: "ModifyIndex",
    absent_text: "Namespace not found",
};

pub(super) struct NamespacesClient {
    pub objects: ObjectApi,
}

#[async_trait]
impl Client for NamespacesClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.objects.get(key).await.map(OpResult::from),
            Op::Write { key, value } => {
                let name = self.objects.name(key);
                let namespace = json!({"Name": name, "Description": value.to_string()});
                require_accepted(&self.objects.put(key, "", namespace).await?).map(OpResult::from)
            }
            Op::Cas { .. }
            | Op::Delete { .. }
            | Op::Txn { .. }
            | Op::Append { .. }
            | Op::Transfer { .. }
            | Op::Balances { .. }
            | Op::List { .. }
            | Op::Lease(_) => unsupported(),
        }
    }
}
