//! An overlay that the hosts already have: a systemd unit, a pair of commands, or just a device.

use std::net::IpAddr;

use super::device::fallback_route;
use super::member::Switch;
use super::settings::Settings;
use crate::host::quote;

/// `ranges` are those routed over `device`. They are refused while it is down, and only then.
pub(crate) fn switch(
    settings: &Settings,
    device: &str,
    address: IpAddr,
    ranges: &[String],
) -> Switch {
    let named =
        commands(settings.unit.as_ref(), settings.stop.as_ref().zip(settings.start.as_ref()));
    let (stop, start) = named.unwrap_or_else(|| of_device(&quote(device)));
    let (add, remove): (String, String) = ranges.iter().map(|range| fallback_route(range)).unzip();
    // A start command may fail on an overlay that is up: after a stop that failed, or a reboot.
    let start = format!(
        "(\n{start}\n) || ip -o address show dev {} up | grep -qF ' {address}/'",
        quote(device)
    );
    Switch {
        down: format!(
            "if [ ! -e \"$run/overlay-stopped\" ]; then\n\
             {add}touch \"$run/overlay-stopped\"\n{stop}\nfi"
        ),
        up: format!(
            "if [ -e \"$run/overlay-stopped\" ]; then\n\
             {start}\nrm \"$run/overlay-stopped\"\nfi\n{remove}"
        ),
    }
}

/// The scripts that stop and start a service of the hosts' own.
pub(crate) fn commands(
    unit: Option<&String>,
    pair: Option<(&String, &String)>,
) -> Option<(String, String)> {
    let of_unit =
        || unit.map(|unit| (format!("systemctl stop -- {}", quote(unit)), restart(&quote(unit))));
    pair.map(|(stop, start)| (detached(stop), detached(start))).or_else(of_unit)
}

/// systemd refuses to start a unit that has been started too often of late.
fn restart(unit: &str) -> String {
    format!(
        "systemctl start -- {unit} || {{ systemctl reset-failed -- {unit} \
         && systemctl start -- {unit}; }}"
    )
}

/// What the command leaves running must outlive the SSH session, and not hold it open.
fn detached(command: &str) -> String {
    let log = r#""$run/overlay.log""#;
    format!("setsid -w sh -c {} >{log} 2>&1 9>&- || {{ cat {log}; exit 1; }}", quote(command))
}

/// A device that goes down forgets its routes and its IPv6 addresses.
fn of_device(device: &str) -> (String, String) {
    let kept = [("-6 address", "addresses"), ("-4 route", "routes"), ("-6 route", "routes6")];
    let save: String = kept
        .map(|(what, file)| {
            format!(
                "ip {what} save {} dev {device} >\"$run/{file}\" || true\n",
                if what.ends_with("route") { "table all" } else { "" }
            )
        })
        .concat();
    // Restoring complains of what the kernel has already put back.
    let restore: String = kept
        .map(|(what, file)| format!("\nip {what} restore <\"$run/{file}\" 2>/dev/null || true"))
        .concat();
    (
        format!("{save}ip link set dev {device} down"),
        format!("ip link set dev {device} up{restore}"),
    )
}
