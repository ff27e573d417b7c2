# shellcheck shell=bash
# What the scripts in tests/ share: installing what they need, and building.
# Source it from the top of the checkout.

# shellcheck source=packaging/packages.sh
source packaging/packages.sh
ASSUME_YES=1

# shellcheck disable=SC2034
NO_TESTS=5 # pytest's status
TEST_PACKAGES=(
    libcmocka-dev python3-fusepy python3-jeepney python3-jsonschema python3-pygit2 python3-pytest
    python3-venv python3-yaml curl fakeroot git iproute2 jq make media-types mount openssh-client
    openssl passt procps ripgrep socat strace tinyproxy-bin tmux util-linux
)
# shellcheck disable=SC2034
FUZZ_PACKAGES=(clang-14 libclang-rt-14-dev)
# shellcheck disable=SC2034
DEB_PACKAGES=(build-essential debhelper lintian xz-utils)
# A launch starts many programs, and each starts sooner with the sanitizers linked in.
# shellcheck disable=SC2034
SANITIZE_OPTIONS=(
    -Dwerror=true "-Db_sanitize=address,undefined" -Db_lundef=false
    "-Dc_args=-g1 -fno-sanitize-recover=all"
)
[[ ${CC:-} == *clang* ]] || SANITIZE_OPTIONS+=("-Dc_link_args=-static-libasan -static-libubsan")

# for_each_tool FUNCTION calls it with NAME FROM FOLDER PACKAGES... of each row in tests/tools.txt.
for_each_tool() {
    local name from list packages folder
    while read -r -u 4 name from list _; do
        IFS=, read -r -a packages <<<"$list"
        folder=${packages[0]##*/}
        case $from in
        conda) folder=$name ;;
        npm | manager) folder=managers/${folder/=/@} ;;
        esac
        "$1" "$name" "$from" "$PWD/build-tools/$folder" "${packages[@]}"
    done 4< <(grep -v '^#' tests/tools.txt)
}

# pi and npm 12 need a newer one than Debian 12 has.
has_recent_node() {
    local version
    version=$(PATH=$PWD/build-tools/node/bin:/usr/bin node --version 2>/dev/null) || return
    version=${version#v}
    ((${version%%.*} >= 23))
}

has_tool() {
    case $1:$2 in
    node:*) has_recent_node ;;
    *:debian) ! command -v dpkg-query >/dev/null || [[ -z $(list_uninstalled "${@:4}") ]] ;;
    *:agent) [[ -e $3 ]] ;;
    *) [[ -d $3/bin ]] ;;
    esac
}

name_if_missing() { has_tool "$@" || echo "$1"; }
list_missing() { for_each_tool name_if_missing | xargs; }

install_if_wanted() {
    local name=$1 from=$2 folder=$3 package=$4 PATH=$PWD/build-tools/node/bin:$PATH
    [[ $wanted == all || " $wanted " == *" $name "* ]] && ! has_tool "$@" || return 0
    [[ $from != npm && $from != manager ]] || rm -rf "${folder%.*.*}".*
    case $from in
    debian) debian+=("${@:4}") ;;
    # Outside CI, lefthook would install its hooks in this checkout.
    npm) ! has_recent_node || CI=true install_from_npm "$folder" "${package%@*}" "${package##*@}" ;;
    agent)
        install_from_npm "${folder%/*}" "${package%@*}" "${package##*@}"
        touch "$folder"
        ;;
    *)
        if command -v micromamba >/dev/null; then
            micromamba create -y -q -p "$folder" -c conda-forge "${@:4}" >/dev/null
        elif [[ -n ${CI:-} ]]; then
            fail "the tests need micromamba, to get $name from conda-forge."
        fi
        ;;
    esac
}

# Installs the tools of these names, or "all"; those from conda-forge only if there is micromamba.
install_tools() (
    umask 022
    wanted=$* debian=()
    for_each_tool install_if_wanted
    install_packages "${debian[@]}"
)

# build DIRECTORY [MESON OPTIONS...]
build() {
    [[ -e $1/build.ninja ]] || meson setup "$@" -Dtests=enabled >/dev/null ||
        fail "meson setup failed; see $1/meson-logs/meson-log.txt"
    ninja -C "$1" --quiet
}

# build_fuzzers TARGET...
# Where the kernel randomises 32 bits of an address, a PIE may land on this ASan's heap.
build_fuzzers() {
    [[ -e build-fuzz/build.ninja ]] ||
        CC=clang-14 meson setup build-fuzz -Dtests=enabled -Dlibfuzzer=true -Doptimization=1 \
            -Db_sanitize=address,undefined -Db_lundef=false -Db_pie=false -Dc_link_args=-no-pie \
            -Dc_args='-g1 -fsanitize=fuzzer-no-link -fno-sanitize-recover=all' >/dev/null ||
        fail "meson setup failed; see build-fuzz/meson-logs/meson-log.txt"
    ninja -C build-fuzz --quiet "${@/#/tests/fuzz/fuzz-}"
}

install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
