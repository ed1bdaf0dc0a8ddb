//! The overlay's network device, and the route that stands in for it while it is down.

/// The device of an overlay that keelhaul makes.
pub(crate) const DEVICE: &str = "keelhaul0";
/// Worse than any real route, so that a route with it takes effect only while the overlay is down.
const FALLBACK_METRIC: u32 = 42_770;

/// The scripts that add and remove a route which refuses a range once its own route is gone.
pub(super) fn fallback_route(range: &str) -> (String, String) {
    let ip = if range.contains(':') { "ip -6" } else { "ip" };
    let route = format!("unreachable {range} metric {FALLBACK_METRIC}");
    let add = format!("{ip} route replace {route}\n");
    let exists = format!("{ip} route show {range} | grep -q 'metric {FALLBACK_METRIC}'");
    let remove = format!("! {exists} || {ip} route del {route}\n");
    (add, remove)
}
