//! A black-box tester for replicated stores, and a linearizability checker.
//!
//! A **scenario** puts a **system** (etcd, Consul, Nomad) on **hosts** reached over SSH, where each
//! server process is a **node** and nodes talk over an **overlay**. A **workload** issues
//! **operations**, whose **events** form the **history**, while the **nemesis** injects **faults**.
//! Probes and server logs give **observations**, and those give the **timeline** of leader
//! **tenures**. Each check has a **verdict**, and everything lands in a **bundle**.
//!
//! The library's API is [`history`] and [`checker`]. With `default-features = false` nothing else
//! is built.

#[cfg(feature = "controller")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "controller")]
mod report;

pub mod checker;
pub mod history;
