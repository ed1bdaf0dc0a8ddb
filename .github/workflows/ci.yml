name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    # The tests are for Debian's packages, and a lab needs to make namespaces.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: rustup component add clippy rustfmt
      - run: .ci/run
