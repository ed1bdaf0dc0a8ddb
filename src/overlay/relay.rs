//! A relay on each host, through which the TCP connections between nodes pass, so that their bytes
//! can be made late after TCP has acknowledged them.
//!
//! A connection crosses two relays, and each holds only the bytes that have reached its own host.
//! nftables sends the connections to the relays, and makes each server see its peer's own address.
//! The relay is `relay.pl`, because Perl is on nearly every host, whatever its architecture.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Result;

use crate::host::Workspace;
use crate::words::comma_separated;

/// The relay's name among a host's processes.
pub(crate) const PROCESS: &str = "lag-relay";
/// Where each relay listens, on its node's address. It is below the ports that clients are given.
pub(crate) const PORT: u16 = 4278;
/// The tag of a relay's connections to other nodes. Each peer's tag is one of the next numbers.
///
/// A tag is a socket's priority. A mark would be more usual, but hosts route by their own marks.
const OWN_TAG: u32 = 0x6b68_0000;
/// How long bytes must have waited to confirm a lag whose latency is longer than this.
const WAIT_THAT_CONFIRMS: Duration = Duration::from_millis(250);

/// The relay of one host.
pub(crate) struct Relay<'a> {
    pub address: IpAddr,
    /// The addresses of the other nodes.
    pub peers: Vec<IpAddr>,
    /// The ports whose connections pass through the relay.
    pub ports: &'a [u16],
    /// How long after the controller last renewed its lock the relay removes itself.
    pub patience: Duration,
}

impl Relay<'_> {
    /// Starts the relay, and sends all later connections through it. Tear-down removes it.
    pub async fn start(&self, workspace: &Workspace) -> Result<()> {
        let table = format!("table {} keelhaul_relay", self.family());
        // Adding the table first lets the deletion succeed when there is none.
        let remove_rules = format!("nft 'add {table}; delete {table}'");
        let peers: String =
            self.tagged_peers().map(|(peer, tag)| format!(" {peer}={tag}")).collect();
        // Rules that outlived the relay would cut the node off, so they go however it ends.
        let command = format!(
            "ulimit -n \"$(ulimit -H -n)\"\n\
             perl relay.pl {} {PORT} {} {OWN_TAG}{peers}\n\
             status=$?\n{remove_rules}\nexit $status",
            self.address,
            self.patience.as_secs()
        );
        let files = [("relay.pl".to_owned(), include_str!("relay.pl").to_owned())];
        workspace.launch(PROCESS, &command, &files).await?;

        let add_rules = format!(
            r#"has_settled() {{ [ -d "$run/{PROCESS}/lags" ] || ! alive {PROCESS}; }}
            await 3000 has_settled
            {}
            nft 'add {table} {{ {} }}'"#,
            require_running(),
            self.chains()
        );
        let name = workspace.next_change("relay-rules");
        workspace.change(&name, &add_rules, &remove_rules, None).await
    }

    fn family(&self) -> &'static str {
        if self.address.is_ipv6() { "ip6" } else { "ip" }
    }

    fn tagged_peers(&self) -> impl Iterator<Item = (IpAddr, u32)> {
        self.peers.iter().copied().zip(OWN_TAG + 1..)
    }

    fn chains(&self) -> String {
        let ip = self.family();
        let own = self.address;
        let peers = comma_separated(&self.peers);
        let to_a_server = format!("tcp dport {{ {} }}", comma_separated(self.ports));
        let to_relay = format!("{to_a_server} dnat to {}", SocketAddr::new(own, PORT));
        let priority = |tag: u32| format!("{:x}:{:x}", tag >> 16, tag & 0xffff);
        let as_peer =
            |(peer, tag)| format!("meta priority {} {to_a_server} snat to {peer};", priority(tag));
        format!(
            "chain incoming {{ type nat hook prerouting priority -110; \
             {ip} saddr {{ {peers} }} {ip} daddr {own} {to_relay}; }}; \
             chain outgoing {{ type nat hook output priority -110; \
             meta priority != {} {ip} daddr {{ {peers} }} {to_relay}; }}; \
             chain as_peer {{ type nat hook postrouting priority 90; {} }};",
            priority(OWN_TAG),
            self.tagged_peers().map(as_peer).collect::<String>()
        )
    }
}

/// The command that connects to another node without passing through this host's relay, which
/// would accept the connection whatever the state of the link. It prints why it fails.
pub(crate) fn dial_directly(address: IpAddr, port: u16, timeout: Duration) -> String {
    // Perl times the connection itself, since on a slow host its own start can take as long.
    // The option 12 is SO_PRIORITY.
    let seconds = timeout.as_secs();
    format!(
        "perl -MSocket -MIO::Socket::IP -e 'IO::Socket::IP->new(PeerHost => \"{address}\", \
         PeerPort => {port}, Timeout => {seconds}, GetAddrInfoFlags => 0, \
         Sockopts => [[SOL_SOCKET, 12, {OWN_TAG}]]) or die \"$!\\n\"'"
    )
}

fn require_running() -> String {
    format!(
        r#"alive {PROCESS} || {{ echo 'its relay has ended'; cat "$run/{PROCESS}/log"; exit 1; }}"#
    )
}

/// An order to one relay, to hold back the bytes that some other nodes send to its own.
pub(crate) struct RelayOrder<'a> {
    /// Tells this order from the others that are in force.
    pub id: usize,
    pub senders: Vec<IpAddr>,
    /// The order covers the connections to these ports, whichever node made them.
    pub ports: &'a [u16],
    /// None holds all bytes until the order is withdrawn.
    pub latency: Option<Duration>,
    /// How long the latency takes to grow from nothing.
    pub ramp: Duration,
}

impl RelayOrder<'_> {
    pub fn give_script(&self) -> String {
        let latency = self.latency.map_or(f64::INFINITY, |latency| latency.as_secs_f64());
        let proof = latency.min(WAIT_THAT_CONFIRMS.as_secs_f64());
        let ramp = self.ramp.as_secs_f64();
        let senders = comma_separated(&self.senders).replace(' ', "");
        let ports = comma_separated(self.ports).replace(' ', "");
        let line = format!("{latency} {ramp} {proof} {senders} {ports}");
        format!("{}\necho '{line}' >\"$run/{PROCESS}/lags/{}\"", require_running(), self.id)
    }

    /// The relay then delivers at once all that it holds under this order.
    pub fn withdraw_script(&self) -> String {
        format!("rm -f \"$run/{PROCESS}/lags/{}\"", self.id)
    }

    /// Succeeds once the ramp is over and the servers' bytes have had to wait, and fails again
    /// once the relay has let them go.
    pub fn confirm_script(&self) -> String {
        format!(
            "{}\n[ -e \"$run/{PROCESS}/confirmed/{}\" ] || \
             {{ echo 'because no server sent bytes that way'; exit 1; }}\n\
             echo \"a relay held the servers' bytes back\"",
            require_running(),
            self.id
        )
    }
}
