# Carries the TCP connections between this node and the others, and holds back the bytes that
# arrive while a lag is in force. It uses only the modules of Debian's package perl-base.
#
#   perl relay.pl ADDRESS PORT PATIENCE OWN_TAG PEER=TAG...
#
# The relay listens at ADDRESS and PORT, where the rules of relay.rs send the connections. It gives
# its own connections a tag, by which those rules know them: OWN_TAG on the way to another node, and
# a PEER's TAG on the way from that peer to the local server. It ends once the run's lock has not
# been renewed for PATIENCE seconds.
#
# A lag is in force while a file lags/ID exists. Its one line has five words: the latency and the
# ramp in seconds, how long bytes must have waited to confirm the lag, and the senders and the
# ports, each joined by commas. The relay confirms a lag by making the file confirmed/ID.
use strict;
use warnings;

use Errno qw(EAGAIN EINPROGRESS EINTR);
use Fcntl qw(F_SETFL O_NONBLOCK);
use List::Util qw(min);
use Socket qw(:DEFAULT :addrinfo IPPROTO_IP IPPROTO_IPV6 IPPROTO_TCP TCP_NODELAY);

use constant {
    # Linux's numbers for the socket options that the module Socket may not name.
    OPTION_PRIORITY => 12,
    OPTION_SYN_COUNT => 7,
    OPTION_ORIGINAL_DESTINATION => 80,
    # With two more tries, dialling a node that is cut off fails after 7 s.
    SYN_RETRIES => 2,
    # The relay reads no more of a stream than this ahead of its receiver, or of its lag. TCP then
    # makes the sender wait, so nothing is lost.
    MOST_QUEUED_BYTES => 64 << 10,
    MOST_HELD_BYTES => 16 << 20,
    TICK_SECONDS => 0.01,
    IDLE_TICK_SECONDS => 0.02,
    # How long the last bytes get to reach their receivers when the relay ends.
    DRAIN_SECONDS => 1,
};

my ($own_address, $own_port, $patience, $own_tag, @peer_arguments) = @ARGV;
my %tag_of_peer = map { my ($peer, $tag) = split /=/; (canonical($peer), $tag) } @peer_arguments;
$own_address = canonical($own_address);

# The lags in force, by their ids.
my %lags;
# A connection is two streams, one in each direction. A socket closes with its last stream.
my @streams;

$SIG{PIPE} = 'IGNORE';
my $listener = new_socket($own_address);
setsockopt($listener, SOL_SOCKET, SO_REUSEADDR, 1);
bind($listener, pack_address($own_address, $own_port)) or die "cannot take port $own_port: $!\n";
listen($listener, SOMAXCONN) or die "cannot listen: $!\n";
mkdir $_ for 'confirmed', 'lags';

my $next_look = 0;
while (1) {
    my $now = uptime();
    if ($now >= $next_look) {
        $next_look = $now + TICK_SECONDS;
        last if controller_is_gone($now);
        read_lags($now);
    }
    carry_bytes($now);
}
print "the controller has not been heard from for $patience s\n";
%lags = ();
my $end = uptime() + DRAIN_SECONDS;
carry_bytes(uptime()) while uptime() < $end;

sub first_line {
    my ($path) = @_;
    open(my $file, '<', $path) or return '';
    return <$file> // '';
}

# Seconds since boot, which the fault `clock` does not move.
sub uptime {
    return (split ' ', first_line('/proc/uptime'))[0];
}

sub controller_is_gone {
    my ($now) = @_;
    return $now - (first_line('../renewed') || 0) > $patience;
}

sub pack_address {
    my ($address, $port) = @_;
    my ($error, $found) = getaddrinfo($address, $port, { flags => AI_NUMERICHOST });
    die "$address: $error\n" if $error;
    return $found->{addr};
}

sub unpack_address {
    my ($packed) = @_;
    my (undef, $address, $port) = getnameinfo($packed, NI_NUMERICHOST | NI_NUMERICSERV);
    return ($address, $port);
}

# An IPv6 address has many spellings, and addresses are compared as text.
sub canonical {
    my ($address) = @_;
    return (unpack_address(pack_address($address, 0)))[0];
}

sub new_socket {
    my ($address) = @_;
    my $family = $address =~ /:/ ? AF_INET6 : AF_INET;
    socket(my $socket, $family, SOCK_STREAM, 0) or die "cannot make a socket: $!\n";
    never_wait($socket);
    return $socket;
}

sub never_wait {
    my ($socket) = @_;
    fcntl($socket, F_SETFL, O_NONBLOCK);
    setsockopt($socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

# Starts the lags whose files have appeared, and ends those whose files are gone.
sub read_lags {
    my ($now) = @_;
    opendir(my $folder, 'lags') or die "cannot read the lags: $!\n";
    my %has_file = map { ($_, 1) } grep { /^\d+$/ } readdir $folder;
    for my $id (grep { !$has_file{$_} } keys %lags) {
        delete $lags{$id};
        unlink "confirmed/$id";
    }
    for my $id (grep { !$lags{$_} } keys %has_file) {
        my ($latency, $ramp, $proof, $senders, $ports) = split ' ', first_line("lags/$id") or next;
        $lags{$id} = {
            id => $id,
            start => $now,
            latency => $latency,
            ramp => $ramp,
            proof => $proof,
            senders => { map { (canonical($_), 1) } split /,/, $senders },
            ports => { map { ($_, 1) } split /,/, $ports },
        };
    }
}

# Takes one connection, and dials the address that it was meant for.
sub accept_connection {
    my $source = accept(my $accepted, $listener) or return 0;
    never_wait($accepted);
    my $level = $own_address =~ /:/ ? IPPROTO_IPV6 : IPPROTO_IP;
    my $original = getsockopt($accepted, $level, OPTION_ORIGINAL_DESTINATION) or return 1;
    my ($destination, $port) = unpack_address($original);
    my $is_incoming = $destination eq $own_address;
    my $peer = $is_incoming ? (unpack_address($source))[0] : $destination;
    # Whoever dials the relay's own port gets nothing.
    return 1 if $port == $own_port || !$tag_of_peer{$peer};

    my $dialled = new_socket($destination);
    my $tag = $is_incoming ? $tag_of_peer{$peer} : $own_tag;
    setsockopt($dialled, SOL_SOCKET, OPTION_PRIORITY, 0 + $tag) or die "cannot tag a socket: $!\n";
    setsockopt($dialled, IPPROTO_TCP, OPTION_SYN_COUNT, SYN_RETRIES);
    bind($dialled, pack_address($own_address, 0)) or return 1;
    connect($dialled, pack_address($destination, $port)) or $! == EINPROGRESS or return 1;

    my ($local, $remote) = $is_incoming ? ($dialled, $accepted) : ($accepted, $dialled);
    # Only bytes that have crossed the network are held, so that no partition can stop them.
    push @streams, new_stream($remote, $local, $peer, $port), new_stream($local, $remote, '', 0);
    return 1;
}

sub new_stream {
    my ($from, $to, $sender, $port) = @_;
    return { from => $from, to => $to, sender => $sender, port => $port, chunks => [], size => 0 };
}

# Queues what a stream's sender has sent. An empty chunk stands for the end of the stream.
sub receive {
    my ($stream, $now) = @_;
    my $count = sysread($stream->{from}, my $bytes, MOST_QUEUED_BYTES);
    return if !defined $count && ($! == EAGAIN || $! == EINTR);
    $stream->{has_ended} = !$count;
    $stream->{size} += $count // 0;
    push @{ $stream->{chunks} }, { bytes => $count ? $bytes : '', arrival => $now };
}

# Whether a lag still holds the oldest chunk of a stream. Later chunks wait behind that one.
sub is_held {
    my ($stream, $now) = @_;
    my $chunk = $stream->{chunks}[0] or return 0;
    my $is_held = 0;
    for my $lag (values %lags) {
        next if !$lag->{senders}{ $stream->{sender} } || !$lag->{ports}{ $stream->{port} };
        my $age = $chunk->{arrival} - $lag->{start};
        next if $age < 0;
        my $share = $age < $lag->{ramp} ? $age / $lag->{ramp} : 1;
        my $waited = $now - $chunk->{arrival};
        $is_held = 1 if $waited < $share * $lag->{latency};
        my $is_past_ramp = $now - $lag->{start} >= $lag->{ramp};
        my $is_proof = min($waited, $share * $lag->{latency}) >= $lag->{proof};
        confirm($lag) if $is_past_ramp && $is_proof && $chunk->{bytes} ne '';
    }
    return $is_held;
}

sub confirm {
    my ($lag) = @_;
    $lag->{is_confirmed} ||= open(my $file, '>', "confirmed/$lag->{id}");
}

# Sends the chunks that are due, as far as the receiver takes them.
sub deliver {
    my ($stream, $now) = @_;
    while (@{ $stream->{chunks} } && !is_held($stream, $now)) {
        my $chunk = $stream->{chunks}[0];
        if ($chunk->{bytes} eq '') {
            shutdown($stream->{to}, SHUT_WR);
            $stream->{is_done} = 1;
            return;
        }
        my $count = syswrite($stream->{to}, $chunk->{bytes});
        if (!defined $count) {
            $stream->{is_done} = $! != EAGAIN && $! != EINTR;
            return;
        }
        $stream->{size} -= $count;
        substr($chunk->{bytes}, 0, $count, '');
        shift @{ $stream->{chunks} } if $chunk->{bytes} eq '';
    }
}

# Waits until a socket is ready or a tick has passed, and moves what can be moved.
sub carry_bytes {
    my ($now) = @_;
    my $readable = '';
    my $writable = '';
    vec($readable, fileno $listener, 1) = 1;
    for my $stream (@streams) {
        my $is_held = is_held($stream, $now);
        my $has_room = $stream->{size} < ($is_held ? MOST_HELD_BYTES : MOST_QUEUED_BYTES);
        vec($readable, fileno $stream->{from}, 1) = 1 if $has_room && !$stream->{has_ended};
        vec($writable, fileno $stream->{to}, 1) = 1 if @{ $stream->{chunks} } && !$is_held;
    }
    my $ready = select($readable, $writable, undef, %lags ? TICK_SECONDS : IDLE_TICK_SECONDS);
    return if $ready <= 0;

    $now = uptime();
    for my $stream (@streams) {
        receive($stream, $now) if vec($readable, fileno $stream->{from}, 1);
        deliver($stream, $now) if vec($writable, fileno $stream->{to}, 1);
    }
    @streams = grep { !$_->{is_done} } @streams;
    if (vec($readable, fileno $listener, 1)) {
        1 while accept_connection();
    }
}
