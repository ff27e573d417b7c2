name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [lint, test, sanitize, fuzz, package]
    container:
      image: debian:12
      # The tests make namespaces and mounts.
      options: --privileged --init
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates git
      - name: Allow user namespaces, which the runner's AppArmor restricts
        run: |
          setting=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          [ ! -e "$setting" ] || echo 0 >"$setting"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Run the shard
        run: |
          chown -R root: .
          bash .ci/run ${{ matrix.shard }}
