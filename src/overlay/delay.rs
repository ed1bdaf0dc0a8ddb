//! Delaying packets as they enter an overlay that keelhaul made, with netem.

use std::net::IpAddr;
use std::time::Duration;

use super::device::DEVICE;

/// A queue on the device, and the filters that lead to it. Of two queues to one address, the
/// lesser `rank` takes the packets.
pub(crate) struct DelayQueue {
    band: usize,
    rank: usize,
}

impl DelayQueue {
    /// The steady delay between sites.
    pub const SITES: DelayQueue = DelayQueue { band: 2, rank: 1000 };

    pub fn of_fault(id: usize) -> DelayQueue {
        DelayQueue { band: 3 + id % 14, rank: 1 + id % 900 }
    }

    /// The script that delays the packets to `receivers`. It may run twice.
    pub fn add(&self, receivers: &[IpAddr], delay: Duration, jitter: Duration) -> String {
        let DelayQueue { band, rank } = self;
        let on = format!("dev {DEVICE} parent");
        let delay = delay.as_micros();
        let jitter = jitter.as_micros();
        // A packet that no filter takes goes to the first band, which has no delay.
        let unsorted = " 0".repeat(16);
        let filter = |to: &IpAddr| {
            format!(
                "tc filter add {on} 1: protocol ip pref {rank} \
                 u32 match ip dst {to}/32 flowid 1:{band:x}\n"
            )
        };
        format!(
            "{}tc qdisc show dev {DEVICE} | grep -q 'prio 1:' || \
             tc qdisc replace dev {DEVICE} root handle 1: prio bands 16 priomap{unsorted}\n\
             tc qdisc replace {on} 1:{band:x} netem limit 100000 delay {delay}us {jitter}us\n{}",
            self.remove(),
            receivers.iter().map(filter).collect::<String>()
        )
    }

    /// The script that removes the filters, even if the device is gone. The queue itself stays, so
    /// that the packets in it are not lost.
    pub fn remove(&self) -> String {
        format!(
            "tc filter del dev {DEVICE} parent 1: protocol ip pref {} 2>/dev/null || true\n",
            self.rank
        )
    }

    /// A script that succeeds while the queue is in use and a ping through it takes at least
    /// `least`.
    pub fn confirm_script(&self, to: IpAddr, least: Duration) -> String {
        format!(
            "tc filter show dev {DEVICE} parent 1: | grep -q 'pref {} '\n\
             took=$(ping -n -c 1 -W 20 {to} | sed -n 's/.*time=\\([0-9]*\\).*/\\1/p')\n\
             [ \"${{took:-0}}\" -ge {} ]\necho \"a ping to {to} took $took ms\"",
            self.rank,
            least.as_millis()
        )
    }
}
