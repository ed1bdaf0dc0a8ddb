//! Which keys of `[overlay]` go together, and their limits.

use std::time::Duration;

use crate::config_error::{Checked, require};
use crate::overlay::{Kind, Settings};
use crate::version::Version;

/// A probe allows one second for a round trip.
const LONGEST_DELAY: Duration = Duration::from_millis(400);

pub(super) fn validate(overlay: &Settings) -> Checked<()> {
    require(
        overlay.network.prefix_len() <= 24,
        "overlay.network",
        "give a range of at least 256 addresses, such as 198.18.77.0/24",
    )?;
    require(overlay.port != 0, "overlay.port", "give a port from 1 to 65535")?;
    keys_of_an_existing_overlay(overlay)?;
    require(
        overlay.version.as_deref().is_none_or(|text| Version::find(text).is_some()),
        "overlay.version",
        "write the whole version, such as \"1.6.1\"",
    )?;
    delay(overlay)
}

fn keys_of_an_existing_overlay(overlay: &Settings) -> Checked<()> {
    let is_existing = overlay.kind == Kind::Existing;
    let keys = [
        ("overlay.interface", &overlay.interface),
        ("overlay.unit", &overlay.unit),
        ("overlay.stop", &overlay.stop),
        ("overlay.start", &overlay.start),
    ];
    for (key, value) in keys {
        require(
            value.is_none() || is_existing,
            key,
            "this key is for an overlay that the hosts have; add use = \"existing\"",
        )?;
    }
    require(
        !is_existing || keys.iter().any(|(_, value)| value.is_some()),
        "overlay",
        "give the existing overlay's `unit`, its `stop` and `start`, or its `interface`",
    )?;
    require(
        overlay.stop.is_some() == overlay.start.is_some(),
        "overlay",
        "give both `stop` and `start`",
    )
}

fn delay(overlay: &Settings) -> Checked<()> {
    let delay = overlay.delay.unwrap_or_default();
    require(
        overlay.delay.is_none() || overlay.is_ours(),
        "overlay.delay",
        "keelhaul slows only a device of its own; use the overlay nebula or wireguard",
    )?;
    require(
        delay <= LONGEST_DELAY,
        "overlay.delay",
        "give a delay of at most \"400ms\", each way",
    )?;
    require(
        overlay.jitter.is_none_or(|jitter| jitter < delay),
        "overlay.jitter",
        "give a `delay`, and a jitter that is less",
    )?;
    require(
        overlay.sites.is_none() || !delay.is_zero(),
        "overlay.sites",
        "give the `delay` between them",
    )
}
