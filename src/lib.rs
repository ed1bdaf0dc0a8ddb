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
//!
//! ```
//! use keelhaul::checker::{self, Options, Verdict, ViolationKind};
//! use keelhaul::history::{History, ReadOptions};
//!
//! let events = r#"
//!     {"process":0,"type":"invoke","f":"write","value":1}
//!     {"process":0,"type":"ok","f":"write","value":1}
//!     {"process":1,"type":"invoke","f":"read"}
//!     {"process":1,"type":"ok","f":"read","value":null}
//! "#;
//! let history = History::read(events.as_bytes(), &ReadOptions::default())?;
//! let report = checker::check(&history, &Options::default())?;
//!
//! assert_eq!(report.verdict, Verdict::Fail);
//! assert_eq!(report.violations[0].kind, ViolationKind::StaleRead);
//! println!("{}", report.violations[0].explanation);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! For an object other than a register, a key-value store or a lock, implement [`checker::Model`].

#[cfg(feature = "controller")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "controller")]
mod analysis;
#[cfg(feature = "controller")]
mod bundle;
#[cfg(feature = "controller")]
mod campaign;
#[cfg(feature = "controller")]
mod config_error;
#[cfg(feature = "controller")]
mod host;
#[cfg(feature = "controller")]
mod ids;
#[cfg(feature = "controller")]
mod lab;
#[cfg(feature = "controller")]
mod leadership;
#[cfg(feature = "controller")]
mod logs;
#[cfg(feature = "controller")]
mod nemesis;
#[cfg(feature = "controller")]
mod overlay;
#[cfg(feature = "controller")]
mod report;
#[cfg(feature = "controller")]
mod run;
#[cfg(feature = "controller")]
mod scenario;
#[cfg(feature = "controller")]
mod spans;
#[cfg(feature = "controller")]
mod systems;
#[cfg(feature = "controller")]
mod time;
#[cfg(feature = "controller")]
mod version;
#[cfg(feature = "controller")]
mod words;
#[cfg(feature = "controller")]
mod workload;

pub mod checker;
pub mod history;
