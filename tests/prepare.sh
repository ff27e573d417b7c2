# shellcheck shell=bash
# What tests/run and tests/bench share: installing what they need, and building. Source it from the
# top of the checkout.

# shellcheck source=packaging/packages.sh
source packaging/packages.sh
ASSUME_YES=1

CLAUDE_CODE_VERSION=2.1.358
TEST_PACKAGES=(libcmocka-dev python3-pytest curl git iproute2 mount openssl strace tmux util-linux)

install_agents() {
    local stamp=build-tools/claude-$CLAUDE_CODE_VERSION
    [[ -x /usr/bin/node ]] || install_packages nodejs
    if [[ ! -e $stamp ]]; then
        (umask 022 && install_from_npm "$PWD/build-tools" @anthropic-ai/claude-code "$CLAUDE_CODE_VERSION")
        touch "$stamp"
    fi
}

# build DIRECTORY [MESON OPTIONS...]
build() {
    [[ -e $1/build.ninja ]] || meson setup "$@" -Dtests=enabled >/dev/null ||
        fail "meson setup failed; see $1/meson-logs/meson-log.txt"
    ninja -C "$1" --quiet
}

install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
