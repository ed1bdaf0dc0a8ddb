# shellcheck shell=bash
debian_programs testing "" nats-server nats-server
debian_programs trixie 2.10 nats-server nats-server
