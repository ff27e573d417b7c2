# shellcheck shell=bash
# What tests/run, tests/package and tests/bench share: installing what they need, and building.
# Source it from the top of the checkout.

# shellcheck source=packaging/packages.sh
source packaging/packages.sh
ASSUME_YES=1

AGENTS=(
    @anthropic-ai/claude-code@2.1.358 @earendil-works/pi-coding-agent@1.10.0 @openai/codex@0.177.3
    opencode-ai@1.19.5
)
NODE_VERSION=24
OLLAMA=('ollama=0.24.0=cpu*' gguf=0.17.1)
NODE_MANAGERS=(@yarnpkg/cli-dist@4.18.1 bun@1.5.0 npm@12.2.3 pnpm@10.34.10 pnpm@12.30.1 yarn@1.22.22)
NODE_TOOLS=(husky@9.1.7 lefthook@2.3.3 playwright-core@1.66.1 vite@8.4.6)
PYTHON_MANAGERS=(uv=0.12.21 pip=26.2.1)
MISE=mise=2026.4.3
NEWER_GIT=git=2.56.0
TEST_PACKAGES=(
    libcmocka-dev python3-jeepney python3-pytest python3-venv chromium curl dbus-bin dbus-daemon git
    gnome-keyring iproute2 jq libsecret-tools mount openssh-client openssh-server openssl passt procps
    ripgrep strace tinyproxy-bin tmux util-linux
    apparmor fish mandoc python3-jsonschema python3-yaml systemd zsh
    busybox-static catatonit podman runc uidmap
    direnv fakeroot gdb nix-bin python3-fusepy python3-pygit2
    cargo cmake default-jdk-headless fontconfig fonts-dejavu-core git-lfs golang-go gradle make man-db
    maven media-types pre-commit socat
)

# pi needs a newer node than Debian 12 has.
install_node() {
    local version
    version=$(PATH=$PWD/build-tools/node/bin:/usr/bin node --version 2>/dev/null) || version=v0
    version=${version#v}
    ((${version%%.*} < 23)) || return 0
    command -v micromamba >/dev/null ||
        fail "the tests need node $NODE_VERSION in /usr/bin, or micromamba to get it from conda-forge."
    micromamba create -y -q -p "$PWD/build-tools/node" -c conda-forge "nodejs=$NODE_VERSION" >/dev/null
}

install_ollama() {
    [[ ! -x build-tools/ollama/bin/ollama ]] || return 0
    command -v micromamba >/dev/null || fail "the tests need micromamba, to get ollama from conda-forge."
    micromamba create -y -q -p "$PWD/build-tools/ollama" -c conda-forge "${OLLAMA[@]}" >/dev/null
}

# install_conda_manager NAME=VERSION [MORE PACKAGES...]
install_conda_manager() {
    local name=${1%%=*} folder=$PWD/build-tools/managers/${1/=/@}
    [[ ! -x $folder/bin/$name ]] || return 0
    command -v micromamba >/dev/null || fail "the tests need micromamba, to get $name from conda-forge."
    rm -rf "${folder%@*}"@*
    micromamba create -y -q -p "$folder" -c conda-forge "$@" >/dev/null
}

# Each has a folder of its own, which is on no PATH until a test puts it there.
install_managers() {
    local manager folder
    for manager in "${NODE_MANAGERS[@]}" "${NODE_TOOLS[@]}"; do
        folder=$PWD/build-tools/managers/${manager##*/}
        [[ ! -d $folder/bin ]] || continue
        rm -rf "${folder%.*.*}".*
        PATH=$PWD/build-tools/node/bin:$PATH install_from_npm "$folder" "${manager%@*}" "${manager##*@}"
    done

    install_conda_manager "${PYTHON_MANAGERS[@]}"
    install_conda_manager "$MISE"
    install_conda_manager "$NEWER_GIT"
}

install_agents() (
    umask 022
    install_node
    install_ollama
    install_managers
    for agent in "${AGENTS[@]}"; do
        [[ ! -e build-tools/${agent##*/} ]] || continue
        PATH=$PWD/build-tools/node/bin:$PATH \
            install_from_npm "$PWD/build-tools" "${agent%@*}" "${agent##*@}"
        touch "build-tools/${agent##*/}"
    done
)

# build DIRECTORY [MESON OPTIONS...]
build() {
    [[ -e $1/build.ninja ]] || meson setup "$@" -Dtests=enabled >/dev/null ||
        fail "meson setup failed; see $1/meson-logs/meson-log.txt"
    ninja -C "$1" --quiet
}

install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
