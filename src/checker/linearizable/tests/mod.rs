//! Holds each algorithm, on its own, against the definition of linearizability.

mod paths;
mod random;
mod rules;
mod support;
