//! One host, once its entry, the defaults and the SSH configuration have been combined.

use super::ssh::Login;

#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    /// Also the name of its node.
    pub name: String,
    pub login: Login,
    /// Where servers listen for clients and probes, if the user chose. May be `overlay`.
    pub api: Option<String>,
    /// Where the other hosts reach this one, if the user chose.
    pub peer: Option<String>,
    /// Whether to reach the API through SSH, if the user chose.
    pub tunnel: Option<bool>,
    /// The only folder that keelhaul writes to.
    pub dir: String,
    pub allow_clock_jumps: bool,
}
