#include "launcher/policy/packages/supply-chain.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "jail/sys/host.h"
#include "launcher/host/outside.h"
#include "launcher/host/say.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/packages/mirrors.h"
#include "launcher/policy/packages/notes.h"
#include "launcher/policy/packages/uv-age.h"
#include "launcher/policy/tools/tools.h"

/* One age, in each manager's unit. */
#define DAYS G_STRINGIFY(AGE_DAYS)
#define SECONDS "604800"
#define AGED "pnpm poetry bundle deno" /* whatever the settings */

#define MANIFEST_SIZE_MAX (64 << 10)
#define LOCK_SIZE_MAX (64 << 20)

/* A variable outranks a project's own file. But npm warns of any npm_config_ that it does not know,
 * and Yarn 2 and later refuse such a YARN_. */
static const char *const variables[][2] = {
    {"npm_config_git", "git"}, /* or the .npmrc of a dependency from git could name a program */
    {"npm_config_min_release_age", DAYS},
    {"pnpm_config_minimum_release_age", AGE_MINUTES},
    {"pnpm_config_shell_emulator", "false"},
    {"pnpm_config_side_effects_cache", "false"}, /* it would keep a skipped build as done */
    {"YARN_ENABLE_SCRIPTS", "false"},
    {"POETRY_SOLVER_MIN_RELEASE_AGE", DAYS},
    {"BUNDLE_COOLDOWN", DAYS},
};

static const char *const shell_variables[] = {"npm_config_script_shell",
                                              "pnpm_config_script_shell"};

static const char *const wrapped[] = {
    "npm", "npx",  "pnpm", "yarn", "bun",    "bunx",   "corepack",
    "pip", "pip3", "uv",   "uvx",  "poetry", "bundle", "deno",
};

/* Keys and variables: for an age of the user's own, and for a mirror. */
#define PIP_OWN "no-index uploaded-prior-to"
#define PIP_MIRROR "index-url extra-index-url PIP_INDEX_URL PIP_EXTRA_INDEX_URL"
#define UV_OWN "exclude-newer"
#define UV_MIRROR                                                                                  \
    "index index-url extra-index-url UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL"

/* For where no variable can tell a manager safely, or reaches it. {cutoff} is AGE_DAYS ago. */
static const struct {
    FileKind kind;
    const char *json;
    const char *manager; /* that this gives the age; or NULL */
    const char *unless;  /* the user's settings have one of these keys or variables */
} files[] = {
    {FILE_NPM, "{\"script-shell\": \"" PACKAGES_PROGRAM "\", \"min-release-age\": \"" DAYS "\"}"},
    {FILE_PNPM_10, "{\"side-effects-cache\": \"false\"}"},
    {FILE_PNPM_10, "{\"minimum-release-age\": \"" AGE_MINUTES
                   "\", \"global-pnpmfile\": \"" PACKAGES_PNPM_HOOK "\"}"},
    {FILE_YARN_1, "{\"--install.ignore-scripts\": true, \"--add.ignore-scripts\": true,"
                  " \"--upgrade.ignore-scripts\": true, \"--remove.ignore-scripts\": true,"
                  " \"--global.ignore-scripts\": true, \"--create.ignore-scripts\": true}"},
    {FILE_YARN, "{\"npmMinimalAgeGate\": " AGE_MINUTES "}", "yarn"},
    {FILE_BUN, "{\"install\": {\"minimumReleaseAge\": " SECONDS "}}", "bun"},
    {FILE_PIP, "{\"global\": {\"uploaded-prior-to\": \"{cutoff}\"}}", "pip",
     PIP_OWN " " PIP_MIRROR},
    {FILE_UV, "{\"pip\": {\"exclude-newer\": \"{cutoff}\"}}", "uv", UV_OWN},
};

/* pnpm 10 lets a project's files choose its shell, and loads this. It starts again, wrapped,
 * and records this file neither in its lockfile nor in node_modules. */
static const char pnpm_hook[] =
    "const [node, script, ...words] = process.argv;\n"
    "if (!process.env." WRAPPED_VARIABLE " && !/^(run|exec|test|start)$/.test(words[0])) {\n"
    "  const {status} = require('child_process').spawnSync('" PACKAGES_PROGRAM "',\n"
    "    ['" WRAP_AS_OPTION "', 'pnpm', node, script, ...words], {stdio: 'inherit'});\n"
    "  process.exit(status === null ? 1 : status);\n"
    "}\n"
    "delete process.env." WRAPPED_VARIABLE ";\n"
    "exports.hooks = {updateConfig(config) {\n"
    "  if (Array.isArray(config.pnpmfile)) {\n"
    "    config.pnpmfile = config.pnpmfile.filter(path => path !== __filename);\n"
    "    if (config.pnpmfile.length === 0) delete config.hooks.calculatePnpmfileChecksum;\n"
    "  }\n"
    "  return config;\n"
    "}};\n";

/* bun takes no script shell. So its settings turn all scripts off, and name this as the scanner of
 * packages, which says so. The wrapper takes both back. */
static const char bun_hook[] =
    "import {appendFileSync} from 'fs';\n"
    "export const scanner = {version: '1', async scan() {\n"
    "  console.error(`[slop] bun was started past slop's wrapper, and skips all install scripts.`,\n"
    "    `To run the project's: " PACKAGES_PROGRAM " " WRAP_AS_OPTION
    " bun env ${Bun.$.escape(process.execPath)} install`);\n"
    "  try { appendFileSync(process.env." NOTES_VARIABLE ", '" TOPIC_ALL
    " bun - \\n'); } catch {}\n"
    "  return [];\n"
    "}};\n";

/* Yarn 1 gives install scripts to /bin/sh, whatever its script shell is. So its ~/.yarnrc turns
 * them all off. The wrapper has node load this, which takes that back, and gives them to slop's
 * shell. */
static const char yarn_hook[] =
    "if (/yarn[^/]*$/.test(process.argv[1])) {\n"
    "  const fs = require('fs'), children = require('child_process');\n"
    "  const {readFileSync} = fs, {spawn} = children;\n"
    "  fs.readFileSync = (path, ...rest) => path === `${process.env.HOME}/.yarnrc`\n"
    "    ? readFileSync(path, 'utf8').replace(/^\"--\\w+\\.ignore-scripts\" true$/gm, '')\n"
    "    : readFileSync(path, ...rest);\n"
    "  children.spawn = (command, words, options) => spawn(command, words,\n"
    "    options && options.shell === true ? {...options, shell: '" PACKAGES_PROGRAM
    "'} : options);\n"
    "}\n";

/* Of the npm on PATH, or NULL if that cannot be told. The caller owns it. */
static char *
find_npm_version(Exposure *exposure)
{
    g_autofree char *program = toolchain_find_named(exposure, "npm");
    g_autofree char *real = program != NULL ? path_real(program) : NULL;
    if (real == NULL || !g_str_has_suffix(real, "/bin/npm-cli.js"))
        return NULL;

    g_autofree char *path = g_canonicalize_filename("../../package.json", real);
    g_autofree char *text = outside_read(exposure, path, MANIFEST_SIZE_MAX);
    json_auto_t *manifest = text != NULL ? json_loads(text, 0, NULL) : NULL;
    return g_strdup(json_string_value(json_object_get(manifest, "version")));
}

/* The user's own age, if it is the longer. */
static void
keep_longer(Policy *policy, const char *variable, const json_t *own)
{
    g_autofree char *text = json_dumps(own, JSON_ENCODE_ANY);
    if (text != NULL && strverscmp(g_strstrip(g_strdelimit(text, "\"", ' ')),
                                   g_environ_getenv(policy->environment, variable)) > 0)
        policy_set_variable(policy, variable, text);
}

void
supply_chain_set_variables(Policy *policy, const Request *request, Mirrors *mirrors)
{
    json_t *const *own = mirrors->trees;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        policy_set_variable(policy, variables[i][0], variables[i][1]);
    keep_longer(policy, "npm_config_min_release_age",
                json_object_get(own[FILE_NPM], "min-release-age"));
    keep_longer(policy, "pnpm_config_minimum_release_age",
                json_object_get(own[FILE_PNPM], "minimumReleaseAge"));

    /* Or a project's .npmrc could exclude "*". npm skips an empty variable; this is an empty list.
     * It came with 11.17, and the age with 11.10. */
    g_autofree char *npm = find_npm_version(request->exposure);
    if (npm == NULL || !g_str_has_prefix(npm, "11.") || strverscmp(npm, "11.17") >= 0)
        policy_set_variable(policy, "npm_config_min_release_age_exclude", ",");
    policy_set_variable(policy, AGED_VARIABLE,
                        npm == NULL || strverscmp(npm, "11.10") >= 0 ? "npm " AGED : AGED);
}

/* Whether the user's settings for @kind have one of the @names, at their top or in a section. */
static bool
names_any(const Policy *policy, json_t *const *trees, FileKind kind, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, " ", -1);
    for (char **name = each; *name != NULL; name++) {
        const char *key;
        json_t *section;
        if (json_object_get(trees[kind], *name) != NULL ||
            (g_ascii_isupper(**name) && g_environ_getenv(policy->environment, *name) != NULL))
            return true;
        json_object_foreach(trees[kind], key, section)
            if (json_object_get(section, *name) != NULL)
                return true;
    }
    return kind == FILE_PNPM_10 &&
           (names_any(policy, trees, FILE_NPM, "registry NPM_CONFIG_REGISTRY") ||
            g_environ_getenv(policy->environment, "npm_config_registry") != NULL);
}

/* pnpm 10 and Yarn 4 refuse a registry that gives no upload times, as those of scopes often do. */
static void
exempt_scopes(json_t *const *trees)
{
    const char *key;
    json_t *value;
    json_object_foreach(trees[FILE_NPM], key, value)
        if (*key == '@')
            json_array_append_new(
                format_member(trees[FILE_PNPM_10], "minimum-release-age-exclude[]", json_array),
                json_sprintf("%.*s/*", (int)strcspn(key, ":"), key));
    json_object_foreach(json_object_get(trees[FILE_YARN], "npmScopes"), key, value)
        json_array_append_new(format_member(trees[FILE_YARN], "npmPreapprovedPackages", json_array),
                              json_sprintf("@%s/*", key));
}

/* pip and pnpm 10 refuse a mirror that gives no upload times, so the wrapper asks it first. pip
 * starts again under its `python`, which brings the one in a .venv to the wrapper too. */
static void
mark_mirrors(Policy *policy, json_t *const *trees, GString *aged)
{
    bool has_pip = names_any(policy, trees, FILE_PIP, PIP_MIRROR) &&
                   !names_any(policy, trees, FILE_PIP, PIP_OWN);
    bool has_pnpm = names_any(policy, trees, FILE_PNPM_10, "registry") &&
                    json_object_get(trees[FILE_PNPM_10], "minimum-release-age") == NULL;
    if (has_pip) {
        g_string_append(aged, " pip");
        json_object_set_new(format_member(trees[FILE_PIP], "global", json_object), "python",
                            json_string(PACKAGES_PIP_HOOK));
        link_list_add(policy->links, PACKAGES_PIP_HOOK, PACKAGES_PROGRAM);
    }
    if (has_pip || has_pnpm)
        policy_set_variable(policy, MIRRORED_VARIABLE,
                            !has_pip   ? "pnpm"
                            : has_pnpm ? "pip pnpm"
                                       : "pip");
}

/* Empty if there is none. */
static GString *
read_project_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    GString *text = host_read(path, LOCK_SIZE_MAX);
    return text != NULL ? text : g_string_new(NULL);
}

/* For a uv that is started past the wrapper. An entry would outrank a project's own age; and a uv
 * that has any entry takes a lockfile for stale if that names another index. */
static void
age_uv_indexes(Policy *policy, const Request *request, Mirrors *mirrors)
{
    json_t *const *trees = mirrors->trees;
    if (names_any(policy, trees, FILE_UV, UV_OWN " UV_EXCLUDE_NEWER"))
        return;
    g_autoptr(GDateTime) then = age_cutoff();
    g_autofree char *cutoff = g_date_time_format_iso8601(then);
    policy_set_variable(policy, UV_CUTOFF_VARIABLE, cutoff);
    policy_set_variable(policy, UV_OLD_CUTOFF_VARIABLE, cutoff);

    g_autoptr(GString) lock = read_project_file(request->project->root, "uv.lock");
    if (strstr(lock->str, "\nexclude-newer") != NULL)
        return;

    bool is_pypi = !names_any(policy, trees, FILE_UV, UV_MIRROR);
    for (const char *at = lock->str; (at = strstr(at, "{ registry = ")) != NULL;)
        is_pypi &= g_str_has_prefix(at += strlen("{ registry = "), "\"" PYPI);

    json_t *tree = trees[FILE_UV];
    json_auto_t *own = json_copy(json_object_get(tree, "index"));
    for (size_t i = 0; i < json_array_size(own); i++)
        uv_age_index(tree, json_string_value(json_object_get(json_array_get(own, i), "url")));
    uv_age_index(tree, is_pypi ? PYPI : json_string_value(json_object_get(tree, "index-url")));
}

static void
add_settings(Policy *policy, json_t *const *trees)
{
    g_autoptr(GDateTime) then = age_cutoff();
    g_autofree char *cutoff = g_date_time_format(then, "%FT%TZ");
    g_autoptr(GString) aged = g_string_new(g_environ_getenv(policy->environment, AGED_VARIABLE));

    mark_mirrors(policy, trees, aged);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (files[i].unless != NULL && names_any(policy, trees, files[i].kind, files[i].unless))
            continue;
        g_autoptr(GString) text = g_string_new(files[i].json);
        g_string_replace(text, "{cutoff}", cutoff, 1);
        json_auto_t *defaults = json_loads(text->str, 0, NULL);
        format_merge(trees[files[i].kind], defaults);
        if (files[i].manager != NULL)
            g_string_append_printf(aged, " %s", files[i].manager);
    }
    exempt_scopes(trees);
    policy_set_variable(policy, AGED_VARIABLE, aged->str);
}

static void
add_shell(Policy *policy, json_t *bun)
{
    for (size_t i = 0; i < G_N_ELEMENTS(shell_variables); i++) {
        g_autofree char *own = g_strdup(g_environ_getenv(policy->environment, shell_variables[i]));
        if (own != NULL && !g_str_equal(own, PACKAGES_PROGRAM))
            policy_set_variable(policy, SHELL_VARIABLE, own);
        policy_set_variable(policy, shell_variables[i], PACKAGES_PROGRAM);
    }
    link_list_add(policy->links, PACKAGES_SHELL_FOLDER "/bash", PACKAGES_PROGRAM);
    link_list_add(policy->links, PACKAGES_SHELL_FOLDER "/sh", PACKAGES_PROGRAM);
    link_list_add(policy->texts, PACKAGES_YARN_HOOK, yarn_hook);
    link_list_add(policy->texts, PACKAGES_PNPM_HOOK, pnpm_hook);
    link_list_add(policy->texts, PACKAGES_BUN_HOOK, bun_hook);

    if (g_strcmp0(g_environ_getenv(policy->environment, "npm_config_ignore_scripts"), "false") == 0)
        policy_set_variable(policy, SCRIPTS_VARIABLE, SCRIPTS_RUN);
    else if (!json_is_true(json_object_get(bun, "ignoreScripts")))
        json_object_update_new(bun, json_pack("{sb s{ss}}", "ignoreScripts", true, "security",
                                              "scanner", PACKAGES_BUN_HOOK));
}

/* Only where there is something to wrap, since scripts ask `command -v`. */
static void
add_wrappers(Policy *policy, const Settings *settings)
{
    g_auto(GStrv) folders = g_strsplit(g_environ_getenv(policy->environment, "PATH"), ":", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(wrapped); i++) {
        bool is_there = false;
        for (char **folder = folders; !is_there && *folder != NULL; folder++) {
            g_autofree char *path = g_build_filename(*folder, wrapped[i], NULL);
            is_there = !g_str_equal(*folder, POLICY_BIN_PATH) && access(path, F_OK) == 0;
        }
        g_autofree char *link = g_build_filename(POLICY_BIN_PATH, wrapped[i], NULL);
        if (is_there && tools_permit(settings, wrapped[i]))
            link_list_add(policy->links, link, PACKAGES_PROGRAM);
    }
}

void
supply_chain_compose(Policy *policy, const Request *request, Mirrors *mirrors)
{
    json_t *const *trees = mirrors->trees;
    age_uv_indexes(policy, request, mirrors);
    add_settings(policy, trees);
    add_shell(policy, json_object_get(trees[FILE_BUN], "install"));
    add_wrappers(policy, request->settings);
}

/* npx runs install scripts with the first sh on a PATH that has each node_modules/.bin above the
 * package. Without this link, only the wrapper's PATH would give it slop's. */
void
supply_chain_prepare(Policy *policy, const State *state)
{
    g_autofree char *notes =
        g_strdup_printf("%s/.slop-packages-%" G_GINT64_FORMAT, state->scratch, g_get_real_time());
    policy_set_variable(policy, NOTES_VARIABLE, notes);

    g_autofree char *npx = g_build_filename(state->cache, "npm/node_modules/.bin", NULL);
    g_autofd int folder =
        tree_make_folder(state->directory, npx + strlen(state->directory) + 1, 0700);
    if (folder < 0 || (symlinkat(PACKAGES_PROGRAM, folder, "sh") < 0 && errno != EEXIST))
        say_debug("cannot make a link in %s: %s", npx, g_strerror(errno));
}

/* Whether the user or the project in @folder has set an age or an exemption of their own. */
static bool
has_own_uv_age(const Mirrors *mirrors, const char *folder)
{
    size_t i;
    json_t *index;
    json_array_foreach(json_object_get(mirrors->trees[FILE_UV], "index"), i, index) {
        const char *name = json_string_value(json_object_get(index, "name"));
        if (json_object_get(index, UV_OWN) != NULL &&
            (name == NULL || !g_str_has_prefix(name, UV_ENTRY)))
            return true;
    }
    g_autoptr(GString) manifest = read_project_file(folder, "pyproject.toml");
    g_autoptr(GString) settings = read_project_file(folder, "uv.toml");
    return strstr(manifest->str, UV_OWN) != NULL || strstr(settings->str, UV_OWN) != NULL;
}

/* Adds to @found what is amiss in the uv.lock in @folder. A young release that came from git was
 * not looked up on an index, and the wrapper has noted those that it let in. */
static void
check_uv_lock(GString *found, const Policy *policy, const State *state, const Mirrors *mirrors,
              const char *notes, const char *folder)
{
    g_autoptr(GString) lock = read_project_file(folder, "uv.lock");
    json_auto_t *young = uv_find_young(lock->str);
    if (json_object_size(young) == 0 || has_own_uv_age(mirrors, folder))
        return;
    bool has_exemption = strstr(lock->str, "\n[options.exclude-newer-package]") != NULL;
    if (has_exemption && strstr(notes, TOPIC_EXEMPTED " uv - ") != NULL)
        g_string_append_printf(found, TOPIC_LEFT " uv - %s\n", folder);
    if (has_exemption || strstr(lock->str, "\nexclude-newer") != NULL ||
        strstr(notes, TOPIC_ADMITTED " uv - ") != NULL ||
        strstr(notes, TOPIC_UNAGED " uv - ") != NULL ||
        strstr(notes, TOPIC_UNDATED " uv - ") != NULL)
        return;

    g_autofree char *path = g_build_filename(state->cache, "uv", NULL);
    g_autoptr(DIR) cache = host_list(path);
    json_auto_t *chosen =
        uv_find_looked_up(young, cache, g_environ_getenv(policy->environment, UV_CUTOFF_VARIABLE));
    const char *name;
    json_t *value;
    json_object_foreach(chosen, name, value) {
        g_autofree char *line = g_strdup_printf(TOPIC_ADMITTED " uv %s ", name);
        if (strstr(notes, line) == NULL)
            g_string_append_printf(found, TOPIC_YOUNG " uv %s %s\n", name, folder);
    }
}

static void
tell(const Request *request, const char *lines, bool with_age)
{
    g_auto(GStrv) sentences = notes_explain(lines, request->cwd, request->project->root, with_age);
    for (char **sentence = sentences; *sentence != NULL; sentence++)
        say("in this Jail, %s", *sentence);
}

void
supply_chain_report(const Policy *policy, const Request *request, const State *state,
                    const Mirrors *mirrors)
{
    const char *path = g_environ_getenv(policy->environment, NOTES_VARIABLE);
    g_autoptr(GString) text = host_read(path, NOTES_SIZE_MAX);
    const char *notes = text != NULL ? text->str : "";
    if (text != NULL) {
        g_autofd int folder = host_open_parent(path);
        unlinkat(folder, strrchr(path, '/') + 1, 0);
        /* Without an agent, the user has seen what the wrapper said of the age. */
        tell(request, notes, request->agent != NULL);
    }

    g_autoptr(GString) found = g_string_new(NULL);
    check_uv_lock(found, policy, state, mirrors, notes, request->project->root);
    if (!g_str_equal(request->cwd, request->project->root))
        check_uv_lock(found, policy, state, mirrors, notes, request->cwd);
    tell(request, found->str, true);
}
