mod fake;
mod injection;
mod replay;
mod steps;
mod triggers;
