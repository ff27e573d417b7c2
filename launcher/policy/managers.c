#include "launcher/policy/managers.h"

#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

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

void
managers_offer_variable(Policy *policy, const char *name, const char *value)
{
    if (value != NULL && g_environ_getenv(policy->environment, name) == NULL)
        policy_set_variable(policy, name, value);
}

static void
copy_variables(Policy *policy)
{
    for (const char *const *name = variables; *name != NULL; name++)
        managers_offer_variable(policy, *name, g_getenv(*name));

    g_auto(GStrv) names = g_getenv("IN_NIX_SHELL") != NULL ? g_listenv() : NULL;
    for (char **name = names; name != NULL && *name != NULL; name++)
        for (const char *const *pattern = of_nix_shells; *pattern != NULL; pattern++)
            if (g_pattern_match_simple(*pattern, *name))
                managers_offer_variable(policy, *name, g_getenv(*name));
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
            managers_offer_variable(toolchain->policy, managers[i].trust, toolchain->project);

        const char *named = managers[i].variable != NULL ? g_getenv(managers[i].variable) : NULL;
        g_autofree char *folder =
            named != NULL && g_path_is_absolute(named)
                ? g_strdup(named)
                : g_build_filename(toolchain->policy->home, managers[i].folder, NULL);
        for (const char *const *part = managers[i].parts; *part != NULL; part++) {
            g_autofree char *path = g_build_filename(folder, *part, NULL);
            toolchain_grant(toolchain, path);
        }
    }
}

void
managers_link_caches(Policy *policy, const State *state)
{
    g_autofree char *usual = g_build_filename(policy->home, ".cache", NULL);
    link_list_add(policy->caches, usual, state->cache);
    for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
        g_autofree char *path = g_build_filename(policy->home, caches[i].in_home, NULL);
        g_autofree char *own = g_build_filename(state->cache, caches[i].name, NULL);
        link_list_add(policy->caches, path, own);
    }
}
