# shellcheck shell=bash
release consul 1.7.3 from_hashicorp
