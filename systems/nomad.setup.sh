# shellcheck shell=bash
# The first is the default. The second is for upgrades, and has no variables.
release nomad 1.4.9 from_hashicorp
release nomad 1.3.14 from_hashicorp
