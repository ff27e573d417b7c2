#include "launcher/policy/files/installed.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/outside.h"
#include "launcher/policy/managers.h"

#define DOWNLOADS_MAX 100 /* of one tool; each is a mount */
#define SETTINGS_SIZE_MAX (1 << 20)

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

static const char *
absolute_variable(const char *name)
{
    const char *value = name != NULL ? g_getenv(name) : NULL;
    return value != NULL && g_path_is_absolute(value) ? value : NULL;
}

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

static bool
is_writable_inside(const Policy *policy, const char *folder)
{
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if ((grant->kind == GRANT_WRITE || grant->kind == GRANT_HOME) &&
            path_is_within(folder, grant->source))
            return true;
    }
    return false;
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
grant_downloads(const Toolchain *toolchain, const Request *request, const Session *session,
                const Tool *tool, const char *folder)
{
    Policy *policy = toolchain->policy;
    g_auto(GStrv) paths = path_glob(folder, tool->downloads);
    if (g_strv_length(paths) > DOWNLOADS_MAX && !toolchain_has(toolchain, folder)) {
        qsort(paths, g_strv_length(paths), sizeof *paths, compare_ages);
        policy_warn(
            toolchain->policy,
            "the Jail gets only the newest %d of the downloads in %s. Remove some, or give it all with --ro.",
            DOWNLOADS_MAX, folder);
    }
    g_autofree char *own = NULL;
    for (unsigned i = 0; i < DOWNLOADS_MAX && paths[i] != NULL; i++) {
        /* What an outer Jail can write chooses no mount. */
        bool is_hosts =
            request->places->outer == NULL || (access(paths[i], W_OK) < 0 && errno == EROFS);
        if (!is_hosts || !toolchain_grant(toolchain, paths[i]))
            continue;
        own = own != NULL ? own : place_own_folder(policy, session->state, tool, folder);
        g_autofree char *point =
            g_strconcat(own + strlen(session->state->cache) + 1, paths[i] + strlen(folder), NULL);
        link_list_add(policy->downloads, paths[i], point);
    }

    g_auto(GStrv) secrets = tool->secrets != NULL ? path_glob(folder, tool->secrets) : NULL;
    for (char **path = secrets; path != NULL && *path != NULL; path++)
        if (toolchain_has(toolchain, *path))
            hide_secrets(toolchain, tool, *path);
}

void
downloads_compose(const Toolchain *toolchain, const Request *request, const Session *session)
{
    Policy *policy = toolchain->policy;
    for (const Tool *tool = tools; tool < tools + G_N_ELEMENTS(tools); tool++) {
        /* As Playwright's "0", or a folder in the project. */
        const char *named = tool->variable != NULL ? g_getenv(tool->variable) : NULL;
        if (named != NULL && *named != '\0' &&
            (!g_path_is_absolute(named) || path_is_within(named, toolchain->project))) {
            managers_offer_variable(policy, tool->variable, named);
            continue;
        }

        g_autofree char *folder = find_folder(toolchain, tool);
        if (folder == NULL)
            continue;
        if (!is_writable_inside(policy, folder))
            grant_downloads(toolchain, request, session, tool, folder);

        g_autofree char *usual = g_build_filename(policy->home, tool->in_home, NULL);
        if (named != NULL || (tool->variable != NULL && !g_str_equal(folder, usual)))
            managers_offer_variable(policy, tool->variable, folder);
    }
}
