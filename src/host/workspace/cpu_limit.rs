//! The uses of `cpu_limit.sh` from outside a run: by preflight, and by a lab when it ends.

/// Names a lab to the scripts on its hosts.
pub(crate) const LAB_VARIABLE: &str = "KEELHAUL_LAB";

/// A shell command that succeeds if a host can limit a process's CPU, and changes nothing.
pub(crate) const CAN_LIMIT_CPU: &str =
    concat!("(\n", include_str!("cpu_limit.sh"), "can_limit_cpu)");

/// A script that removes the cgroups which are left of the lab that [`LAB_VARIABLE`] names.
pub(crate) const REMOVE_LAB_CPU_LIMITS: &str =
    concat!(include_str!("process.sh"), include_str!("cpu_limit.sh"), "remove_lab_cpu_limits\n");
