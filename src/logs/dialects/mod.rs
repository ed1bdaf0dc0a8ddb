pub(super) mod consul;
pub(super) mod etcd;
mod hashicorp;
pub(super) mod nomad;
pub(super) mod vault;
