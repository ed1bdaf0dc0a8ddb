# shellcheck shell=bash
release vault 1.1.3 from_hashicorp v1.1.3
