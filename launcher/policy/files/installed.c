#include "launcher/policy/files/installed.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/outside.h"
#include "launcher/policy/files/files.h"

/* They say where things are, and hold no credential. */
static const char *const variables[] = {
    "ASDF_DATA_DIR",
    "ASDF_DIR",
    "CONDA_DEFAULT_ENV",
    "CONDA_PREFIX",
    "GEM_HOME",
    "GEM_PATH",
    "GOROOT",
    "HOMEBREW_CELLAR",
    "HOMEBREW_PREFIX",
    "JAVA_HOME",
    "LOCALE_ARCHIVE",
    "MISE_DATA_DIR",
    "NIX_LD",
    "NIX_LD_LIBRARY_PATH",
    "NODENV_ROOT",
    "NODENV_VERSION",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "RBENV_ROOT",
    "RBENV_VERSION",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
    NULL,
};

/* What Nix's compiler wrappers and setup hooks have put in a development shell. CC and its like
 * are exported.c's. */
static const char *const of_nix_shells[] = {
    "IN_NIX_SHELL",
    "NIX_BINTOOLS*",
    "NIX_CC*",
    "NIX_CFLAGS_*",
    "NIX_LDFLAGS*",
    "NIX_HARDENING_ENABLE",
    "NIX_PKG_CONFIG_*",
    "NIX_STORE",
    "NIXPKGS_CMAKE_PREFIX_PATH",
    NULL,
};

/* A manager whose programs are only shims for what it has installed. */
static const struct {
    const char *sign;     /* in a PATH entry */
    const char *variable; /* that names @folder's place; or NULL */
    const char *folder;   /* in the home */
    const char *const *parts;
    const char *trust; /* the variable that names folders whose files it may obey; or NULL */
} managers[] = {
    {".volta/bin", "VOLTA_HOME", ".volta", LIST("tools", "layout.v3", "layout.v4")},
    {"/mise/", NULL, "", LIST(".config/mise/config.toml", ".tool-versions"),
     "MISE_TRUSTED_CONFIG_PATHS"},
    {"asdf/", NULL, "", LIST(".tool-versions")},
};

static const struct {
    const char *in_home;
    const char *name;
} caches[] = {
    {".npm", "npm"},      {".cargo/registry", "cargo-registry"}, {".cargo/git", "cargo-git"},
    {"go/pkg", "go-pkg"}, {".m2/repository", "maven"},           {".gradle", "gradle"},
};

static const char *
absolute_variable(const char *name)
{
    const char *value = name != NULL ? g_getenv(name) : NULL;
    return value != NULL && g_path_is_absolute(value) ? value : NULL;
}

/* What projectEnv or passEnv has set stands. @value may be NULL. */
static void
offer_variable(Policy *policy, const char *name, const char *value)
{
    if (value != NULL && g_environ_getenv(policy->environment, name) == NULL)
        policy_set_variable(policy, name, value);
}

static void
copy_variables(Policy *policy)
{
    for (const char *const *name = variables; *name != NULL; name++)
        offer_variable(policy, *name, g_getenv(*name));

    g_auto(GStrv) names = g_getenv("IN_NIX_SHELL") != NULL ? g_listenv() : NULL;
    for (char **name = names; name != NULL && *name != NULL; name++)
        for (const char *const *pattern = of_nix_shells; *pattern != NULL; pattern++)
            if (g_pattern_match_simple(*pattern, *name))
                offer_variable(policy, *name, g_getenv(*name));
}

/* An installation that need not be on PATH: @named, if that is a program, or its @program. */
static void
grant_chosen(const Toolchain *toolchain, const char *named, const char *program)
{
    if (named == NULL || !g_path_is_absolute(named) || system_holds(named))
        return;
    g_autofree char *path = g_build_filename(named, program, NULL);
    toolchain_grant_program(toolchain, path);
}

void
managers_compose(const Toolchain *toolchain, const Request *request)
{
    copy_variables(toolchain->policy);
    g_autofree char *systems_java = g_file_read_link("/etc/alternatives/java", NULL);
    grant_chosen(toolchain, systems_java, NULL);
    grant_chosen(toolchain, g_getenv("JAVA_HOME"), "bin/java");
    grant_chosen(toolchain, g_getenv("GOROOT"), "bin/go");

    for (size_t i = 0; i < G_N_ELEMENTS(managers); i++) {
        if (strstr(toolchain_search_path(), managers[i].sign) == NULL)
            continue;

        /* Its records of trust stay outside. What the project has it run is confined anyway.
         * A bare launch's folder is no project, and other launches can write to it. */
        if (managers[i].trust != NULL && !request_is_bare(request))
            offer_variable(toolchain->policy, managers[i].trust, toolchain->project);

        const char *named = absolute_variable(managers[i].variable);
        g_autofree char *folder =
            named != NULL ? g_strdup(named)
                          : g_build_filename(toolchain->policy->home, managers[i].folder, NULL);
        for (const char *const *part = managers[i].parts; *part != NULL; part++) {
            g_autofree char *path = g_build_filename(folder, *part, NULL);
            toolchain_grant(toolchain, path);
        }
    }
}

/* Puts the launch's own cache at ~/.cache, and folders of it where other caches lie. */
static void
link_caches(Policy *policy, const State *state)
{
    g_autofree char *usual = g_build_filename(policy->home, ".cache", NULL);
    link_list_add(policy->caches, usual, state->cache);
    for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
        g_autofree char *path = g_build_filename(policy->home, caches[i].in_home, NULL);
        g_autofree char *own = g_build_filename(state->cache, caches[i].name, NULL);
        link_list_add(policy->caches, path, own);
    }
}

#define DOWNLOADS_MAX 100 /* of one tool; each is a mount */
#define SETTINGS_SIZE_MAX (1 << 20)

/* A tool that keeps what it downloads in the home. */
typedef struct {
    const char *name;     /* of the Jail's own folder, unless that lies in another */
    const char *variable; /* that moves the tool's folder; or NULL */
    const char *base;     /* likewise, the XDG folder that it lies in */
    const char *in_home;
    const char *downloads; /* a pattern; never the whole, which may hold profiles and logins */
    const char *secrets;   /* a pattern for what in those may hold a token; or NULL */
    bool names_projects;   /* in that, as rustup does */
} Tool;

// clang-format off
static const Tool tools[] = {
    {"uv-python", "UV_PYTHON_INSTALL_DIR", "XDG_DATA_HOME", ".local/share/uv/python", "*"},
    {"uv-tools", "UV_TOOL_DIR", "XDG_DATA_HOME", ".local/share/uv/tools", "*", "*/uv-receipt.toml"},
    {"playwright", "PLAYWRIGHT_BROWSERS_PATH", "XDG_CACHE_HOME", ".cache/ms-playwright",
     "{chromium,firefox,webkit,ffmpeg}*-[0-9]*"},
    {"puppeteer", "PUPPETEER_CACHE_DIR", NULL, ".cache/puppeteer", "{chrom,firefox}*/*-*"},
    {"cypress", "CYPRESS_CACHE_FOLDER", "XDG_CACHE_HOME", ".cache/Cypress", "[0-9]*/Cypress"},
    {"corepack", "COREPACK_HOME", "XDG_CACHE_HOME", ".cache/node/corepack",
     "{v1/*/*,lastKnownGood.json}"},
    {PRE_COMMIT, "PRE_COMMIT_HOME", "XDG_CACHE_HOME", ".cache/pre-commit", "repo*", "repo*/.git"},
    {"nvm", "NVM_DIR", NULL, ".nvm", "{nvm.sh,nvm-exec,alias/*,versions/*/v*}"},
    {"fnm", "FNM_DIR", "XDG_DATA_HOME", ".local/share/fnm", "{node-versions/*/installation,aliases/*}"},
    {"sdkman", "SDKMAN_DIR", NULL, ".sdkman",
     "{bin,src,libexec,contrib,etc/config,var/candidates,var/platform,candidates/*/*}"},
    {"gradle", "GRADLE_USER_HOME", NULL, ".gradle", "{wrapper/dists/*/*/{*/,*.ok},jdks/*/}"},
    {"rustup", "RUSTUP_HOME", NULL, ".rustup", "{settings.toml,toolchains/*}", "settings.toml", true},
    {"maven-wrapper", NULL, NULL, ".m2/wrapper", "dists/*/*"},
};
// clang-format on

/* Its real path, or NULL if there is none that the user made. The caller owns it. */
static char *
find_folder(const Toolchain *toolchain, const Tool *tool)
{
    const char *named = absolute_variable(tool->variable), *base = absolute_variable(tool->base);
    const char *usual_base = g_str_has_prefix(tool->in_home, ".cache") ? ".cache" : ".local/share";
    g_autofree char *path = named != NULL ? g_strdup(named)
                            : base != NULL
                                ? g_build_filename(base, tool->in_home + strlen(usual_base), NULL)
                                : g_build_filename(toolchain->policy->home, tool->in_home, NULL);
    return access(path, F_OK) == 0 && !outside_is_tainted(toolchain->exposure, path) &&
                   !path_is_within(toolchain->policy->home, path)
               ? path_real(path)
               : NULL;
}

/* rustup has a line for each folder with a toolchain of its own: "/path" = "nightly". */
static GString *
without_other_projects(const Toolchain *toolchain, const char *whole)
{
    GString *text = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(whole, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        bool is_path = g_str_has_prefix(*line, "\"/") || g_str_has_prefix(*line, "'/");
        const char *end = is_path ? strchr(*line + 1, **line) : NULL;
        g_autofree char *path =
            end != NULL ? g_strndup(*line + 1, (size_t)(end - *line - 1)) : NULL;
        if (path == NULL || path_is_within(toolchain->project, path) ||
            toolchain_has(toolchain, path))
            g_string_append_printf(text, "%s%s", *line, line[1] != NULL ? "\n" : "");
    }
    return text;
}

/* A folder is masked. A file gives way to a copy without its secrets, if one can be made. */
static void
hide_secrets(const Toolchain *toolchain, const Tool *tool, const char *path)
{
    g_autofree char *real = path_real(path);
    g_autofree char *whole = outside_read(toolchain->exposure, real, SETTINGS_SIZE_MAX);
    g_autoptr(GString) text = whole != NULL && tool->names_projects
                                  ? without_other_projects(toolchain, whole)
                                  : g_string_new(whole);
    bool is_filtered = whole != NULL && etc_rules_filter("", true, text) == NULL;
    if (is_filtered && g_str_equal(text->str, whole))
        return;
    policy_mask(toolchain->policy, real);
    if (is_filtered)
        link_list_add(toolchain->policy->texts, real, text->str);
}

/* Where the Jail's own @folder is in its cache. The caller owns it. */
static char *
place_own_folder(Policy *policy, const State *state, const Tool *tool, const char *folder)
{
    for (unsigned i = 0; i < policy->caches->len; i++) {
        const Link *cache = policy->caches->pdata[i];
        if (path_is_within(folder, cache->path))
            return g_strconcat(cache->text, folder + strlen(cache->path), NULL);
    }
    char *own = g_build_filename(state->cache, tool->name, NULL);
    link_list_add(policy->caches, folder, own);
    return own;
}

static int
compare_ages(const void *a, const void *b)
{
    struct stat one = {0}, other = {0};
    lstat(*(char *const *)a, &one);
    lstat(*(char *const *)b, &other);
    return (one.st_mtime < other.st_mtime) - (one.st_mtime > other.st_mtime);
}

static void
grant_downloads(const Toolchain *toolchain, const State *state, const Tool *tool,
                const char *folder)
{
    Policy *policy = toolchain->policy;
    g_auto(GStrv) paths = path_glob(folder, tool->downloads);
    if (g_strv_length(paths) > DOWNLOADS_MAX && !toolchain_has(toolchain, folder)) {
        qsort(paths, g_strv_length(paths), sizeof *paths, compare_ages);
        policy_warn(
            policy,
            "the Jail gets only the newest %d of the downloads in %s. Remove some, or give it all with --ro.",
            DOWNLOADS_MAX, folder);
    }
    g_autofree char *own = NULL;
    for (unsigned i = 0; i < DOWNLOADS_MAX && paths[i] != NULL; i++) {
        /* What an outer Jail can write chooses no mount. */
        bool is_hosts = !policy->is_nested || (access(paths[i], W_OK) < 0 && errno == EROFS);
        if (!is_hosts || !toolchain_grant(toolchain, paths[i]))
            continue;
        own = own != NULL ? own : place_own_folder(policy, state, tool, folder);
        g_autofree char *point =
            g_strconcat(own + strlen(state->cache) + 1, paths[i] + strlen(folder), NULL);
        link_list_add(policy->downloads, paths[i], point);
    }

    g_auto(GStrv) secrets = tool->secrets != NULL ? path_glob(folder, tool->secrets) : NULL;
    for (char **path = secrets; path != NULL && *path != NULL; path++)
        if (toolchain_has(toolchain, *path))
            hide_secrets(toolchain, tool, *path);
}

/* Each download is mounted at its own path, in a folder that is the Jail's own and lasts. So the
 * tool finds it, can take its locks, and can download another beside it. */
static void
bring_downloads(const Toolchain *toolchain, const State *state)
{
    Policy *policy = toolchain->policy;
    for (const Tool *tool = tools; tool < tools + G_N_ELEMENTS(tools); tool++) {
        /* As Playwright's "0", or a folder in the project. */
        const char *named = tool->variable != NULL ? g_getenv(tool->variable) : NULL;
        if (named != NULL && *named != '\0' &&
            (!g_path_is_absolute(named) || path_is_within(named, toolchain->project))) {
            offer_variable(policy, tool->variable, named);
            continue;
        }

        g_autofree char *folder = find_folder(toolchain, tool);
        if (folder == NULL)
            continue;
        if (grants_find_writable(policy, folder) == NULL)
            grant_downloads(toolchain, state, tool, folder);

        g_autofree char *usual = g_build_filename(policy->home, tool->in_home, NULL);
        if (named != NULL || (tool->variable != NULL && !g_str_equal(folder, usual)))
            offer_variable(policy, tool->variable, folder);
    }
}

#define TERMINFO_INSIDE "/.slop/terminfo"
#define ENTRY_SIZE_MAX (64 << 10)

/* In the order of ncurses, and then where terminals and Nix install their own. A place is below the
 * paths that a variable lists, or is the system's. */
static const struct {
    const char *variable;
    const char *below;
} terminfo_places[] = {
    {"TERMINFO", ""},
    {"HOME", ".terminfo"},
    {"TERMINFO_DIRS", ""},
    {NULL, "/etc/terminfo"},
    {NULL, "/lib/terminfo"},
    {NULL, "/usr/share/terminfo"},
    {"KITTY_INSTALLATION_DIR", "terminfo"},
    {"GHOSTTY_RESOURCES_DIR", "../terminfo"},
    {"HOME", ".local/kitty.app/share/terminfo"},
    {"HOME", ".local/share/terminfo"},
    {"HOME", ".nix-profile/share/terminfo"},
};

/* The real path of @entry in a folder that @variable lists, or NULL. The caller owns it. */
static char *
find_entry(Exposure *exposure, const char *variable, const char *below, const char *entry)
{
    g_auto(GStrv) folders =
        g_strsplit(g_getenv(variable) != NULL ? g_getenv(variable) : "", ":", -1);
    for (char **folder = folders; *folder != NULL; folder++) {
        g_autofree char *path = g_build_filename(*folder, below, entry, NULL);
        g_autofree char *real = g_path_is_absolute(*folder) && access(path, R_OK) == 0 &&
                                        !outside_is_tainted(exposure, path)
                                    ? path_real(path)
                                    : NULL;
        g_autoptr(GString) bytes = real != NULL ? host_read(real, ENTRY_SIZE_MAX) : NULL;
        if (bytes != NULL && etc_rules_is_terminfo(bytes)) /* a variable mounts nothing else */
            return g_steal_pointer(&real);
    }
    return NULL;
}

static void
bring_terminfo(const Toolchain *toolchain)
{
    Policy *policy = toolchain->policy;
    const char *name = g_environ_getenv(policy->environment, "TERM"), *given = g_getenv("TERMINFO");
    if (name == NULL || !g_ascii_isalnum(*name) || strchr(name, '/') != NULL ||
        g_environ_getenv(policy->environment, "TERMINFO") != NULL)
        return;
    /* kitty can put the entry itself there. */
    if (given != NULL && (g_str_has_prefix(given, "b64:") || g_str_has_prefix(given, "hex:"))) {
        policy_set_variable(policy, "TERMINFO", given);
        return;
    }

    g_autofree char *entry = g_strdup_printf("%c/%s", *name, name);
    g_autofree char *real = NULL;
    for (size_t i = 0; real == NULL && i < G_N_ELEMENTS(terminfo_places); i++) {
        const char *variable = terminfo_places[i].variable, *below = terminfo_places[i].below;
        g_autofree char *systems = g_build_filename(below, entry, NULL);
        if (variable != NULL)
            real = find_entry(toolchain->exposure, variable, below, entry);
        else if (access(systems, R_OK) == 0)
            return;
    }
    if (real == NULL)
        return;
    g_autofree char *inside = g_build_filename(TERMINFO_INSIDE, entry, NULL);
    policy_grant(policy, GRANT_READ, real, inside);
    policy_set_variable(policy, "TERMINFO", TERMINFO_INSIDE);
}

/* Inside, the XDG folders are at their usual places. */
static void
bring(const Toolchain *toolchain, const char *variable, const char *usual, const char *name)
{
    const char *base = absolute_variable(variable);
    g_autofree char *inside = g_build_filename(toolchain->policy->home, usual, name, NULL);
    g_autofree char *path = base != NULL ? g_build_filename(base, name, NULL) : g_strdup(inside);
    if (toolchain_grant(toolchain, path) && !g_str_equal(path, inside))
        link_list_add(toolchain->policy->links, inside, path);
}

void
installed_compose(Policy *policy, const Request *request, const Session *session)
{
    Toolchain toolchain = {policy, request->exposure, request->project->root};
    link_caches(policy, session->state);
    bring_terminfo(&toolchain);
    bring(&toolchain, NULL, "", ".terminfo");
    bring(&toolchain, NULL, "", ".fonts");
    bring(&toolchain, NULL, "", ".fonts.conf");
    bring(&toolchain, "XDG_DATA_HOME", ".local/share", "fonts");
    bring(&toolchain, "XDG_CONFIG_HOME", ".config", "fontconfig");
    if (request_is_bare(request))
        return;
    bring_downloads(&toolchain, session->state);
    venv_compose(&toolchain, request);
}
