# shellcheck shell=bash
# Installing distribution packages, for bootstrap, tests/run and .ci/run. Source it. Questions are
# asked on the terminal, unless ASSUME_YES is 1. Standard input and output are left alone.

# shellcheck disable=SC2034
BUILD_PACKAGES=(
    gcc libc6-dev meson ninja-build pkg-config bubblewrap ca-certificates
    libcurl4-openssl-dev libglib2.0-dev libjansson-dev libseccomp-dev libsecret-1-dev
    libsodium-dev libsqlite3-dev libssl-dev libyaml-dev
)

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

confirm() {
    [[ ${ASSUME_YES:-0} == 1 ]] && return 0
    { : </dev/tty; } 2>/dev/null || fail "there is no terminal to ask on. Pass --yes to go ahead."

    local answer
    printf '%s [Y/n] ' "$1" >&2
    read -r -t 600 answer </dev/tty || return 1
    [[ -z $answer || $answer == [Yy]* ]]
}

# Says what it will run as root, asks, and runs it.
run_as_root() {
    local sudo=() command
    if [[ $EUID != 0 ]]; then
        command -v sudo >/dev/null || fail "there is no sudo. Have root run: $*"
        sudo=(sudo)
    fi

    echo "This will run:" >&2
    for command in "$@"; do
        echo "  ${sudo[*]}${sudo:+ }$command" >&2
    done
    confirm "Go ahead?" || fail "nothing was run. Run those commands yourself, then try again."
    for command in "$@"; do
        "${sudo[@]}" sh -c "DEBIAN_FRONTEND=noninteractive $command" </dev/null >&2 || return
    done
}

list_uninstalled() {
    local package installed
    installed=$(dpkg-query -W -f '${db:Status-Status}:${Package} ' "$@" 2>/dev/null) || true
    for package in "$@"; do
        case $package in
        bubblewrap) [[ $(bwrap --help 2>/dev/null) == *--disable-userns* ]] ;;
        *) [[ " $installed" == *" installed:$package "* ]] ;;
        esac || echo "$package"
    done
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Make sure that you have the like of: $*" >&2
        return
    fi

    local missing
    mapfile -t missing < <(list_uninstalled "$@")
    ((${#missing[@]} == 0)) && return

    # One broken source among the user's should not stop the rest.
    run_as_root "apt-get update -qq || true" \
        "apt-get install -y -qq --no-install-recommends ${missing[*]} >/dev/null" ||
        fail "the packages could not be installed; see above."
}

# Installs the npm package NAME[@VERSION] under PREFIX, and npm itself if there is none.
install_from_npm() {
    local prefix=$1 name=$2 version=${3:-latest}
    command -v npm >/dev/null || install_packages nodejs npm
    npm install --global --prefix "$prefix" --no-fund --no-audit --loglevel=error \
        --allow-scripts="$name" "$name@$version" </dev/null >&2 ||
        fail "npm could not install $name; see above."
}
