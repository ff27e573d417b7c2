#include "launcher/policy/packages/known.h"

#define LOCATIONS(...) ((const Location[]){__VA_ARGS__, {NULL}})
#define HOME(below) NULL, "~", below
#define CONFIG(below) "XDG_CONFIG_HOME", "~/.config", below
#define SYSTEM_CONFIG(below) "XDG_CONFIG_DIRS", "/etc/xdg", below
#define CARGO(below) "CARGO_HOME", "~/.cargo", below
#define GRADLE(below) "GRADLE_USER_HOME", "~/.gradle", below

#define NO_REGISTRY "{\"registry\": \"" NOWHERE "\"}"

// clang-format off
#define NPM_KEYS {                                                                                 \
    .addresses = "registry @*:registry disturl *[-_]mirror *_binary_host *_binary_site",           \
    .plain = "audit audit-level auto-install-peers before engine-strict fund git-tag-version "     \
             "ignore-scripts include* install-links install-strategy legacy-peer-deps "            \
             "lockfile-version loglevel min-release-age* minimum-release-age* node-linker offline " \
             "omit* package-lock prefer-dedupe prefer-offline replace-registry-host "              \
             "resolution-mode save save-exact save-prefix script-shell shamefully-hoist "          \
             "strict-peer-dep* strict-ssl tag update-notifier fetch-retr* fetch-timeout allow-git", \
    .words = "init[-.]author[-.]* init[-.]license init[-.]version init-type",                      \
    .authorities = "cafile",                                                                       \
}

#define UV_ADDRESSES(in) in "index-url " in "extra-index-url " in "find-links "
#define UV_PLAIN(in)                                                                               \
    in "compile-bytecode " in "exclude-newer " in "link-mode " in "prerelease " in "resolution "
#define REPOSITORY(below) "profiles/profile/*epositories/*epository/" below " "

const Known known_files[FILE_COUNT] = {
    [FILE_NPM] = {
        "npm", &format_npmrc,
        LOCATIONS({NULL, "/etc", "npmrc"},
               {"NPM_CONFIG_PREFIX", NULL, "etc/npmrc"}, {"npm_config_prefix", NULL, "etc/npmrc"},
               {"NPM_CONFIG_GLOBALCONFIG", NULL, ""}, {"npm_config_globalconfig", NULL, ""},
               {"NPM_CONFIG_USERCONFIG", "~/.npmrc", "", "npm_config_userconfig"},
               {"npm_config_userconfig", NULL, ""}),
        {HOME(".npmrc")},
        NPM_KEYS,
        "NPM_CONFIG_",
        {.addresses = "REGISTRY @*:REGISTRY DISTURL",
         .plain = "ENGINE_STRICT IGNORE_SCRIPTS LEGACY_PEER_DEPS SAVE_EXACT SAVE_PREFIX STRICT_SSL",
         .authorities = "CAFILE"},
        NO_REGISTRY,
    },
    [FILE_PNPM_10] = {
        "pnpm", &format_npmrc, LOCATIONS({CONFIG("pnpm/rc")}), {CONFIG("pnpm/rc")}, NPM_KEYS,
        "COREPACK_", {.addresses = "NPM_REGISTRY"},
        NO_REGISTRY,
    },
    [FILE_PNPM_AUTH] = {
        "pnpm", &format_npmrc, LOCATIONS({CONFIG("pnpm/auth.ini")}), {CONFIG("pnpm/auth.ini")},
        NPM_KEYS, .closed = NO_REGISTRY,
    },
    [FILE_PNPM] = {
        "pnpm", &format_yaml, LOCATIONS({CONFIG("pnpm/config.yaml")}), {CONFIG("pnpm/config.yaml")},
        {.addresses = "registry registries/* @*:registry",
         .plain = "engineStrict ignoreScripts minimumReleaseAge* preferOffline saveExact savePrefix "
                  "scriptShell strictSsl"},
        "PNPM_CONFIG_", {.addresses = "REGISTRY @*:REGISTRY"},
        NO_REGISTRY,
    },
    [FILE_YARN_1] = {
        "Yarn", &format_yarnrc,
        LOCATIONS({NULL, "/etc", "yarnrc"}, {NULL, "/usr/local/share", ".yarnrc"}, {HOME(".yarnrc")},
               {NULL, LOCATION_ABOVE, ".yarnrc"}),
        {HOME(".yarnrc")},
        {.addresses = "registry @*:registry",
         .plain = "ignore-engines ignore-scripts save-exact save-prefix script-shell strict-ssl",
         .authorities = "cafile"},
        "YARN_", {.addresses = "REGISTRY"},
        NO_REGISTRY,
    },
    [FILE_YARN] = {
        "Yarn", &format_yaml, LOCATIONS({HOME(".yarnrc.yml")}, {NULL, LOCATION_ABOVE, ".yarnrc.yml"}),
        {HOME(".yarnrc.yml")},
        {.addresses = "npmRegistryServer npmScopes/*/npmRegistryServer",
         .plain = "defaultSemverRangePrefix enableStrictSsl enableTelemetry nodeLinker "
                  "npmMinimalAgeGate npmScopes/*/npmMinimalAgeGate npmPreapprovedPackages unsafeHttpWhitelist",
         .authorities = "caFilePath httpsCaFilePath"},
        "YARN_", {.addresses = "NPM_REGISTRY_SERVER", .plain = "UNSAFE_HTTP_WHITELIST"},
        "{\"npmRegistryServer\": \"" NOWHERE "\"}",
    },
    [FILE_BUN] = {
        "bun", &format_toml, LOCATIONS({"XDG_CONFIG_HOME", "~", ".bunfig.toml"}),
        {"XDG_CONFIG_HOME", "~", ".bunfig.toml"},
        {.addresses = "install/registry install/registry/url install/scopes/* install/scopes/*/url",
         .plain = "install/exact install/ignoreScripts install/linker install/minimumReleaseAge* "
                  "install/security/scanner",
         .authorities = "install/cafile"},
        "BUN_CONFIG_", {.addresses = "REGISTRY"},
        "{\"install\": " NO_REGISTRY "}",
    },
    [FILE_PIP] = {
        "pip", &format_pip,
        LOCATIONS({SYSTEM_CONFIG("pip/pip.conf")}, {NULL, "/etc", "pip.conf"},
               {HOME(".pip/pip.conf"), "PIP_CONFIG_FILE"},
               {CONFIG("pip/pip.conf"), "PIP_CONFIG_FILE"}, {"PIP_CONFIG_FILE", NULL, ""}),
        {HOME(".pip/pip.conf")},
        {.addresses = "*/index */index-url */extra-index-url */find-links",
         .routes = "*/no-index",
         .plain = "*/break-system-packages */disable-pip-version-check */no-binary */only-binary "
                  "*/pre */prefer-binary */require-hashes */require-virtualenv */retries */timeout "
                  "*/trusted-host */uploaded-prior-to",
         .authorities = "*/cert"},
        "PIP_",
        {.addresses = "INDEX_URL EXTRA_INDEX_URL FIND_LINKS", .routes = "NO_INDEX",
         .plain = "REQUIRE_VIRTUALENV TRUSTED_HOST UPLOADED_PRIOR_TO"},
        "{\"global\": {\"index-url\": \"" NOWHERE "\"}}", true,
    },
    [FILE_UV] = {
        "uv", &format_toml,
        LOCATIONS({NULL, "/etc", "uv/uv.toml", "UV_CONFIG_FILE"},
               {SYSTEM_CONFIG("uv/uv.toml"), "UV_CONFIG_FILE"},
               {CONFIG("uv/uv.toml"), "UV_CONFIG_FILE"}, {"UV_CONFIG_FILE", NULL, ""}),
        {CONFIG("uv/uv.toml")},
        {.addresses = UV_ADDRESSES("") UV_ADDRESSES("pip/") "index/url *-install-mirror",
         .routes = "index/name index/default index/explicit index/format index-strategy no-index "
                   "offline pip/index-strategy pip/no-index",
         .plain = UV_PLAIN("") UV_PLAIN("pip/") "add-bounds allow-insecure-host index/exclude-newer "
                  "native-tls python-downloads python-preference system-certs"},
        "UV_",
        {.addresses = "DEFAULT_INDEX INDEX INDEX_URL EXTRA_INDEX_URL FIND_LINKS *_INSTALL_MIRROR",
         .routes = "INDEX_STRATEGY OFFLINE",
         .plain = "EXCLUDE_NEWER INSECURE_HOST NATIVE_TLS SYSTEM_CERTS"},
        "{\"index\": [{\"url\": \"" NOWHERE "\", \"default\": true}]}",
    },
    [FILE_CARGO] = {
        "cargo", &format_toml,
        LOCATIONS({CARGO("config.toml")}, {CARGO("config")}, {NULL, LOCATION_ABOVE, ".cargo/config.toml"}),
        {CARGO("config.toml")},
        {.addresses = "registries/*/index source/*/registry source/*/git",
         .routes = "registry/default source/*/replace-with source/*/directory "
                   "source/*/local-registry source/*/branch source/*/tag source/*/rev net/offline",
         .plain = "build/incremental build/jobs build/target cargo-new/vcs http/check-revoke "
                  "http/multiplexing http/timeout net/git-fetch-with-cli net/retry profile/*/* "
                  "registries/*/protocol resolver/* target/*/linker",
         .words = "alias/* build/rustflags build/rustdocflags target/*/runner target/*/rustflags",
         .authorities = "http/cainfo"},
        "CARGO_",
        {.addresses = "REGISTRIES_*_INDEX", .routes = "REGISTRY_DEFAULT NET_OFFLINE",
         .plain = "REGISTRIES_*_PROTOCOL NET_GIT_FETCH_WITH_CLI"},
        "{\"source\": {\"crates-io\": {\"replace-with\": \"nowhere\"},"
        " \"nowhere\": {\"registry\": \"" NOWHERE "\"}}}",
        .include = "include",
    },
    [FILE_GO] = {
        "Go", &format_go, LOCATIONS({CONFIG("go/env"), "GOENV"}, {"GOENV", NULL, ""}),
        {CONFIG("go/env")},
        {.addresses = "GOPROXY", .routes = "GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOVCS",
         .plain = "CGO_ENABLED GO111MODULE GOAMD64 GOARCH GOARM GOEXPERIMENT GOINSECURE GOOS "
                  "GOTOOLCHAIN CC CXX",
         .words = "GOFLAGS CGO_*FLAGS"},
        "GO",
        {.addresses = "PROXY", .routes = "PRIVATE NOPROXY NOSUMDB SUMDB VCS", .plain = "INSECURE"},
        "{\"GOPROXY\": \"" NOWHERE "\", \"GOSUMDB\": \"sum.golang.org " NOWHERE "\"}",
    },
    [FILE_MAVEN] = {
        "Maven", &format_maven,
        LOCATIONS({NULL, "/etc", "maven/settings.xml"}, {HOME(".m2/settings.xml")}),
        {HOME(".m2/settings.xml")},
        {.addresses = "mirrors/mirror/url " REPOSITORY("url"),
         .routes = "offline activeProfiles/activeProfile mirrors/mirror/id mirrors/mirror/mirrorOf* "
                   "mirrors/mirror/blocked mirrors/mirror/layout profiles/profile/id "
                   "servers/server/id "
                   "profiles/profile/activation/* profiles/profile/activation/*/* "
                   REPOSITORY("id") REPOSITORY("layout") REPOSITORY("*s/enabled"),
         .plain = "interactiveMode pluginGroups/pluginGroup " REPOSITORY("*s/*Policy")
                  "profiles/profile/properties/maven.compiler.* "
                  "profiles/profile/properties/project.*Encoding"},
        .closed = "{\"mirrors\": {\"mirror\": [{\"id\": \"nowhere\", \"mirrorOf\": \"*\","
                  " \"url\": \"" NOWHERE "\"}]}}",
        .falls_back = true,
    },
    [FILE_GRADLE] = {
        "Gradle", &format_gradle,
        LOCATIONS({GRADLE("init.d/*.gradle.kts")}, {GRADLE("init.d/*.gradle")},
               {GRADLE("init.gradle.kts")}, {GRADLE("init.gradle")}),
        {GRADLE("init.d/slop.gradle")},
        {.addresses = "urls", .plain = "replaces local projects buildscript plugins settings"},
        .closed = "{\"urls\": [\"" NOWHERE "\"], \"replaces\": true, \"projects\": true,"
                  " \"buildscript\": true, \"plugins\": true, \"settings\": true}",
    },
};
// clang-format on
