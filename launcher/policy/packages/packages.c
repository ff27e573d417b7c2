#include "launcher/policy/packages/packages.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/outside.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/packages/notes.h"

/* Settings that come along with an installation: below a @grant whose path fits; or from the folder
 * of a @program on PATH, whether or not a grant shows them; or else in the system's trees. Other
 * grants cost no system call. */
static const struct {
    FileKind kind;
    const char *grant;
    const char *below;
    const char *program;
} installed[] = {
    {FILE_NPM, NULL, "../../etc/npmrc", "node"},
    {FILE_MAVEN, NULL, "../../conf/settings.xml", "mvn"},
    {FILE_NPM, NULL, "/usr/etc/npmrc"},
    {FILE_NPM, NULL, "/usr/local/etc/npmrc"},
    {FILE_NPM, "*/installs", "node*/*/etc/npmrc"}, /* asdf's and mise's, by their shims */
    {FILE_NPM, "*nodenv/versions", "*/etc/npmrc"},
    {FILE_NPM, "*volta/tools", "image/node/*/etc/npmrc"},
    {FILE_NPM, "*node*", "etc/npmrc"}, /* one version */
    {FILE_YARN_1, NULL, "/usr/local/share/.yarnrc"},
    {FILE_MAVEN, "*/installs", "maven/{*,*/*}/conf/settings.xml"},
    {FILE_MAVEN, "*maven*", "conf/settings.xml"},
};

/* Other files with passwords, which only a writable home shows. One with nothing to take its place
 * is masked if it holds a secret. */
static const struct {
    Location place;
    char *(*clean)(const char *text);
    const char *instead; /* of all of it; a file that fails to open would stop its manager */
} credentials[] = {
    {{"GRADLE_USER_HOME", "~/.gradle", "gradle.properties"}, clean_properties},
    {{"BUNDLE_USER_HOME", "~/.bundle", "config"}, clean_bundler},
    {{"BUNDLE_USER_CONFIG", NULL, ""}, clean_bundler},
    {{"BUNDLE_CONFIG", NULL, ""}, clean_bundler},
    {{"XDG_DATA_HOME", "~/.local/share", "gem/credentials"}, NULL, "{}\n"},
    {{"XDG_CONFIG_HOME", "~/.config", "pypoetry/auth.toml"}, NULL, "\n"},
    {{"XDG_CONFIG_HOME", "~/.config", "pypoetry/config.toml"}},
    {{"POETRY_CONFIG_DIR", NULL, "auth.toml"}, NULL, "\n"},
    {{"POETRY_CONFIG_DIR", NULL, "config.toml"}},
    {{"XDG_CONFIG_HOME", "~/.config", "composer/auth.json"}, NULL, "{}\n"},
    {{"XDG_CONFIG_HOME", "~/.config", "composer/config.json"}},
    {{"COMPOSER_HOME", "~/.composer", "auth.json"}, NULL, "{}\n"},
    {{"COMPOSER_HOME", "~/.composer", "config.json"}},
};

/* Both Groovy and Kotlin. */
static const char gradle_notice[] =
    "System.err.println(\"[slop] an init script is left out, all but its repositories, since it may "
    "hold a password. To run it, ask the user to mount it with --ro.\")\n";

/* What is exported may turn scripts off, but only slop's own settings turn them on. */
void
packages_set_variables(Policy *policy, const Request *request, Mirrors *mirrors)
{
    /* The cache is on another mount than the project, where uv would warn that it cannot link. */
    policy_set_variable(policy, "UV_LINK_MODE", "copy");
    /* Or even `npm test` would end with a denied host. */
    policy_set_variable(policy, "npm_config_update_notifier", "false");

    const char *name;
    json_t *value;
    json_object_foreach(mirrors->variables, name, value)
        if (strcasestr(name, "ignore_scripts") == NULL ||
            g_str_equal(json_string_value(value), "true"))
            policy_set_variable(policy, name, json_string_value(value));
    if (supply_chain_is_on(request))
        supply_chain_set_variables(policy, request, mirrors);
}

/* The Jail gets what is left of it, in its place. If that is all of it, no mount is needed. */
static void
replace(Policy *policy, Mirrors *mirrors, FileKind kind, const char *path)
{
    g_autofree char *real = access(path, R_OK) == 0 ? path_real(path) : NULL;
    if (real == NULL || path_is_within(real, "/etc") || link_list_has(policy->texts, real) ||
        outside_is_tainted(mirrors->exposure, path))
        return;
    json_auto_t *tree = mirrors_read_file(mirrors, kind, path);
    g_autofree char *text = format_write(known_files[kind].format, tree);
    g_autoptr(GString) whole = host_read(real, strlen(text));
    if (whole == NULL || !g_str_equal(whole->str, text))
        policy_mask(policy, real);
    link_list_add(policy->texts, real, text);
}

static void
replace_installed(Policy *policy, Mirrors *mirrors)
{
    for (size_t row = 0; row < G_N_ELEMENTS(installed); row++) {
        const char *name = installed[row].program;
        g_autofree char *program = name != NULL ? g_find_program_in_path(name) : NULL;
        g_autofree char *real = program != NULL ? path_real(program) : NULL;
        g_autofree char *file =
            g_canonicalize_filename(installed[row].below, real != NULL ? real : "/");
        if (name == NULL ? installed[row].grant == NULL
                         : real != NULL && access(file, F_OK) == 0 &&
                               !outside_is_tainted(mirrors->exposure, program))
            replace(policy, mirrors, installed[row].kind, file);
        for (unsigned i = 0; installed[row].grant != NULL && i < policy->grants->len; i++) {
            const Grant *grant = policy->grants->pdata[i];
            if (grant->kind != GRANT_READ || !is_among(grant->source, installed[row].grant))
                continue;
            g_auto(GStrv) found = path_glob(grant->source, installed[row].below);
            for (char **path = found; *path != NULL; path++)
                replace(policy, mirrors, installed[row].kind, *path);
        }
    }
}

/* Where @path leads inside. A file at @path itself would take the place of a link on the way, and
 * cut off the toolchain or the cache behind that. Takes @path. */
static char *
follow_links(const Policy *policy, char *path)
{
    for (unsigned i = 0; i < policy->links->len; i++) {
        char *next = link_list_follow(policy->links, path);
        if (next == NULL)
            break;
        g_free(path);
        path = next;
    }
    return path;
}

static char *
find_inside(const Policy *policy, const Location *place)
{
    const char *named =
        place->variable != NULL ? g_environ_getenv(policy->environment, place->variable) : NULL;
    g_autofree char *path =
        named != NULL && g_path_is_absolute(named)
            ? g_build_filename(named, place->below, NULL)
            : g_build_filename(policy->home, place->usual + 1, place->below, NULL);
    return g_canonicalize_filename(path, "/");
}

/* The plan leaves it out if the user has mounted something there. An empty one only stands in for
 * a masked file, at which its manager would stop. */
static void
add_file(Policy *policy, const Request *request, const Session *session, const Known *known,
         json_t *tree)
{
    g_autofree char *spelled = find_inside(policy, &known->inside);
    g_autofree char *path = home_is_writable(request)
                                ? path_real(spelled)
                                : follow_links(policy, g_steal_pointer(&spelled));
    if (json_object_size(tree) == 0 && access(path, F_OK) < 0)
        return;
    g_autofree char *text = format_write(known->format, tree);
    bool is_in_state = path_is_within(path, session->state->directory);
    link_list_add(is_in_state ? policy->overlays : policy->texts, path, text);
}

/* pnpm records its store's path in node_modules, and refuses another. Left to itself it would
 * search the folders above the project for one on the same mount. So it gets the path that it has
 * outside: in a writable home the store itself, or else a link to the launch's cache, unless a
 * grant lies there. */
static void
place_pnpm_store(Policy *policy, const Request *request, const Session *session, Mirrors *mirrors)
{
    const char *named = g_getenv("PNPM_HOME");
    g_autofree char *own = g_build_filename(session->state->cache, PACKAGES_PNPM_STORE, NULL);
    g_autofree char *usual = named != NULL && g_path_is_absolute(named)
                                 ? g_canonicalize_filename("store", named)
                                 : g_build_filename(g_get_user_data_dir(), "pnpm/store", NULL);
    g_autofree char *linked = link_list_follow(policy->links, usual);
    bool is_free = linked == NULL && path_is_within(usual, policy->home) &&
                   (home_is_writable(request) || grants_find_target(policy, usual) == NULL);
    if (is_free && !home_is_writable(request))
        link_list_add(policy->links, usual, own);

    json_object_set_new(mirrors->trees[FILE_PNPM_10], "store-dir",
                        json_string(is_free ? usual : own));
    json_object_set_new(mirrors->trees[FILE_PNPM], "storeDir", json_string(is_free ? usual : own));
}

/* npx and corepack bring one that is not on PATH. */
static bool
may_use_pnpm(const Request *request)
{
    g_autofree char *manifest = g_build_filename(request->project->root, "package.json", NULL);
    g_autofree char *program = g_find_program_in_path("pnpm");
    return program != NULL || faccessat(AT_FDCWD, manifest, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Whether the Jail would see the real @path only for being in the home. */
static bool
is_shown(const Policy *policy, const Request *request, const char *path)
{
    return path_is_within(path, request->places->real_home) &&
           !path_is_within(path, request->project->root) && !mounts_lie_in(request, path) &&
           !policy_is_masked(policy, path) && !paths_cover(policy->hidden, path);
}

static GString *
read_shown(const Policy *policy, const Request *request, const char *path)
{
    return is_shown(policy, request, path) ? host_read(path, SETTINGS_SIZE_MAX) : NULL;
}

/* In a writable home, the settings for @kind are mounted on the manager's own folder, or else on
 * its file. The usual ones are masked already, but XDG_CONFIG_HOME may name others. */
static void
add_mount_point(Policy *policy, const Request *request, Mirrors *mirrors, FileKind kind)
{
    g_autofree char *path = find_inside(policy, &known_files[kind].inside);
    if (json_object_size(mirrors->trees[kind]) == 0 || !path_is_within(path, policy->home) ||
        path_is_within(path, request->places->state_home))
        return;
    if (strchr(known_files[kind].inside.below, '/') != NULL)
        *strrchr(path, '/') = '\0';
    json_object_set_new_nocheck(mirrors->mount_points, path, json_integer(kind));
    g_autofree char *real = path_real(path);
    if (is_shown(policy, request, real))
        policy_mask(policy, real);
}

static void
put_in_place(Policy *policy, const char *real, const char *text)
{
    if (!link_list_has(policy->texts, real))
        link_list_add(policy->texts, real, text);
    policy_mask(policy, real);
}

/* A writable home shows the files themselves. One with a password gives way to the rebuilt one.
 * Gradle's lies beside its scripts, in which any variable may be the password. */
static void
hide_passwords(Policy *policy, const Request *request, Mirrors *mirrors)
{
    const char *path;
    json_t *number;
    json_object_foreach(mirrors->sources, path, number) {
        FileKind kind = (FileKind)json_integer_value(number);
        g_autofree char *real = path_real(path);
        g_autoptr(GString) whole = read_shown(policy, request, real);
        if (whole == NULL || !(values_hold_secret(whole->str, whole->len) ||
                               (kind == FILE_GRADLE && strcasestr(whole->str, "credentials"))))
            continue;
        g_autofree char *text = format_write(known_files[kind].format, mirrors->trees[kind]);
        put_in_place(policy, real, kind == FILE_GRADLE ? gradle_notice : text);
    }
}

/* @folder may be NULL, or start with "~". */
static void
hide_credentials(Policy *policy, const Request *request, size_t row, const char *folder)
{
    if (folder == NULL || (*folder != '/' && *folder != '~'))
        return;
    bool at_home = *folder == '~';
    g_autofree char *path = g_build_filename(at_home ? policy->home : "", folder + at_home,
                                             credentials[row].place.below, NULL);
    g_autofree char *real = access(path, F_OK) == 0 ? path_real(path) : NULL;
    g_autoptr(GString) whole = real != NULL ? read_shown(policy, request, real) : NULL;
    if (whole == NULL)
        return;
    g_autofree char *text = credentials[row].clean != NULL ? credentials[row].clean(whole->str)
                                                           : g_strdup(credentials[row].instead);
    if (text != NULL)
        put_in_place(policy, real, text);
    else if (credentials[row].clean == NULL && values_hold_secret(whole->str, whole->len))
        policy_mask(policy, real);
}

/* bun's scanner is a package, and stays out. It is read to tell an outer Jail's settings from the
 * user's own wish to ignore all scripts. */
static void
drop_scanner(json_t *install)
{
    json_t *scanner = json_object_get(json_object_get(install, "security"), "scanner");
    if (g_strcmp0(json_string_value(scanner), PACKAGES_BUN_HOOK) == 0)
        json_object_del(install, "ignoreScripts");
    json_object_del(install, "security");
}

void
packages_compose(Policy *policy, const Request *request, const Session *session, Mirrors *mirrors)
{
    drop_scanner(json_object_get(mirrors->trees[FILE_BUN], "install"));
    replace_installed(policy, mirrors);
    if (may_use_pnpm(request))
        place_pnpm_store(policy, request, session, mirrors);
    if (supply_chain_is_on(request))
        supply_chain_compose(policy, request, session->state, mirrors);
    mirrors_divert_central(mirrors->trees[FILE_MAVEN], policy, request->project->root);
    for (int kind = 0; kind < FILE_COUNT; kind++)
        if (json_object_size(mirrors->trees[kind]) > 0 || home_is_writable(request))
            add_file(policy, request, session, &known_files[kind], mirrors->trees[kind]);
    if (home_is_writable(request)) {
        for (int kind = 0; kind < FILE_CARGO; kind++)
            add_mount_point(policy, request, mirrors, kind);
        hide_passwords(policy, request, mirrors);
        for (size_t i = 0; i < G_N_ELEMENTS(credentials); i++) {
            hide_credentials(policy, request, i, credentials[i].place.usual);
            hide_credentials(policy, request, i, g_getenv(credentials[i].place.variable));
        }
    }

    const char *path;
    json_t *text;
    json_object_foreach(mirrors->certificates, path, text)
        link_list_add(policy->texts, path, json_string_value(text));
}
