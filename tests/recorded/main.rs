//! `timeline` and `report`, on logs and a bundle that real servers wrote. The fixtures come from
//! lab runs, with repeated complaints about unreachable peers taken out of the logs.

#[path = "../common/browser.rs"]
mod browser;
#[path = "../common/mod.rs"]
mod common;

mod availability;
mod causes;
mod claims;
mod compare;
mod edited;
mod inputs;
mod log_forms;
mod many;
mod overwrite;
mod pages;
mod report;
mod reproduce;
mod screens;
mod timeline;
