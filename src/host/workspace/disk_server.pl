# Serves a disk image as a FUSE file, and holds its flushes back on demand.
#
# A loop device turns the file into a disk, so every sync on that disk arrives here as a flush.
# Freezing a file system would stall syncs too, but it stays frozen if whoever froze it is killed.
# When this program ends, the kernel fails all that waits for it, and so nothing can hang.
#
# It runs in the disk's folder, with the mounted /dev/fuse as its standard input. While the file
# `slow` there holds "LATENCY EVERY", in milliseconds, one flush in each EVERY takes LATENCY.
# It is in Perl because every Debian has that, and it uses no module from outside perl-base.
use strict;
use warnings;
use Errno qw(EINTR EIO ENODEV ENOENT ENOSYS);
use Fcntl qw(S_IFREG SEEK_SET);
use List::Util qw(min);

# The requests and their layouts are those of <linux/fuse.h>, at version 7.12 of the protocol.
use constant {
    FORGET => 2, GETATTR => 3, OPEN => 14, READ => 15, WRITE => 16, STATFS => 17, RELEASE => 18,
    FSYNC => 20, FLUSH => 25, FUSE_INIT => 26, INTERRUPT => 36, BATCH_FORGET => 42,
    BIG_WRITES => 1 << 5, DIRECT_IO => 1, HEADER_BYTES => 40, LARGEST_WRITE => 128 << 10,
};
# How the block that ends a transaction in ext4's journal begins.
use constant COMMIT_BLOCK => pack('N N', 0xC03B3998, 2);
# A flush that is being held is let go within this many milliseconds of the heal.
use constant LOOK_AGAIN_AFTER => 50;

open my $kernel, '+<&=', 0 or die "cannot use /dev/fuse: $!";
open my $image, '+<', 'image' or die "cannot open the image: $!";

my $has_unflushed_data = 0;
my $next_stall = 0;

# Milliseconds since boot, which no change of the clock moves.
sub uptime {
    open my $file, '<', '/proc/uptime' or die "cannot read the uptime: $!";
    return 1000 * (split ' ', <$file>)[0];
}

sub hold_flush {
    open my $file, '<', 'slow' or return $next_stall = 0;
    my ($latency, $every) = split ' ', <$file>;
    my $start = uptime();
    return if $start < $next_stall;
    $next_stall = $start + $every;
    my $left = $latency;
    while ($left > 0 && -e 'slow') {
        my $nap = min($left, LOOK_AGAIN_AFTER);
        select undef, undef, undef, $nap / 1000;
        # A busy host oversleeps, and the uptime, though it is coarse, keeps that from adding up.
        $left = min($left - $nap, $start + $latency + 10 - uptime());
    }
}

# Each handler is given the request's body. It returns the reply's body, or nothing on an error.
my %handlers = (
    FUSE_INIT, sub { pack 'L4 S2 L', 7, 12, 0, BIG_WRITES, 0, 0, LARGEST_WRITE },
    GETATTR, sub { pack 'Q x8 Q2 x44 L2 x20', 3600, 1, -s $image, S_IFREG | 0600, 1 },
    STATFS, sub { pack 'x80' },
    OPEN, sub { pack 'x8 L x4', DIRECT_IO },
    FLUSH, sub { '' },
    RELEASE, sub { '' },
    READ, sub {
        my ($offset, $size) = unpack 'x8 Q L', shift;
        sysseek $image, $offset, SEEK_SET;
        defined sysread $image, my $data, $size or return;
        return $data;
    },
    WRITE, sub {
        my ($offset, $size, $data) = unpack 'x8 Q L x20 a*', shift;
        # ext4 flushes both before and after a commit block. Only the first is held, so that a
        # sync takes the latency once, whether or not it has to commit the journal.
        $has_unflushed_data ||= substr($data, 0, length COMMIT_BLOCK) ne COMMIT_BLOCK;
        sysseek $image, $offset, SEEK_SET;
        (syswrite($image, $data) // 0) == $size or return;
        return pack 'L x4', $size;
    },
    # The image itself is not synced, because the host's own power stays on.
    FSYNC, sub {
        hold_flush() if $has_unflushed_data;
        $has_unflushed_data = 0;
        return '';
    },
);
my %takes_no_reply = map { $_ => 1 } FORGET, BATCH_FORGET, INTERRUPT;

my $request;
while (1) {
    if (!sysread $kernel, $request, LARGEST_WRITE + 4096) {
        next if $! == EINTR || $! == ENOENT;
        exit 0 if $! == ENODEV;
        die "cannot read from /dev/fuse: $!";
    }
    my ($kind, $id) = unpack 'x4 L Q', $request;
    next if $takes_no_reply{$kind};
    my $handler = $handlers{$kind};
    my $reply = $handler ? $handler->(substr $request, HEADER_BYTES) : undef;
    my $error = defined $reply ? 0 : $handler ? EIO : ENOSYS;
    $reply //= '';
    syswrite $kernel, pack('L l Q', 16 + length $reply, -$error, $id) . $reply;
}
