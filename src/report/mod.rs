//! HTML, CSV, JUnit and terminal text.

pub(crate) mod counterexample;
