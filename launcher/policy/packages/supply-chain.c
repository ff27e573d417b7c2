#include "launcher/policy/packages/packages.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/packages/notes.h"
#include "launcher/policy/packages/uv-age.h"
#include "launcher/policy/tools/tools.h"

/* One age, in each manager's unit. */
#define DAYS G_STRINGIFY(AGE_DAYS)
#define SECONDS "604800"
#define AGED "pnpm poetry bundle deno" /* whatever the settings */

#define MANIFEST_SIZE_MAX (64 << 10)

/* A variable outranks a project's own file. But npm warns of any npm_config_ that it does not know,
 * and Yarn 2 and later refuse such a YARN_. */
static const char *const variables[][2] = {
    {"npm_config_git", "git"}, /* or the .npmrc of a dependency from git could name a program */
    {NPM_AGE, DAYS},
    {PNPM_AGE, AGE_MINUTES},
    {"pnpm_config_shell_emulator", "false"},
    {"pnpm_config_side_effects_cache", "false"}, /* it would keep a skipped build as done */
    {"YARN_ENABLE_SCRIPTS", "false"},
    {"POETRY_SOLVER_MIN_RELEASE_AGE", DAYS},
    {"BUNDLE_COOLDOWN", DAYS},
};

static const char *const shell_variables[] = {"npm_config_script_shell",
                                              "pnpm_config_script_shell"};

static const char *const wrapped[] = {
    "npm",      "npx", "pnpm", "pn", "pnx", "pnpx",   "yarn",   "bun",  "bunx",
    "corepack", "pip", "pip3", "uv", "uvx", "poetry", "bundle", "deno",
};

/* Keys and variables: for an age of the user's own, and for a mirror. */
#define PIP_OWN "no-index uploaded-prior-to"
#define PIP_MIRROR "index-url extra-index-url PIP_INDEX_URL PIP_EXTRA_INDEX_URL"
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
    "if (process.env." WRAPPED_VARIABLE
    " !== 'pnpm' && !/^(run|exec|test|start)$/.test(words[0])) {\n"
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
    return g_strdup(format_text(manifest, "version"));
}

/* The user's own age, if it is the longer. */
static void
keep_longer(Policy *policy, const char *variable, const json_t *own)
{
    g_autofree char *text = age_if_longer(own, g_environ_getenv(policy->environment, variable));
    if (text != NULL)
        policy_set_variable(policy, variable, text);
}

void
supply_chain_set_variables(Policy *policy, const Request *request, Mirrors *mirrors)
{
    json_t *const *own = mirrors->trees;
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        policy_set_variable(policy, variables[i][0], variables[i][1]);
    keep_longer(policy, NPM_AGE, json_object_get(own[FILE_NPM], "min-release-age"));
    keep_longer(policy, PNPM_AGE, json_object_get(own[FILE_PNPM], "minimumReleaseAge"));

    /* Or a project's .npmrc could exclude "*". npm skips an empty variable; this is an empty list.
     * It came with 11.17, and the age with 11.10. */
    g_autofree char *npm = find_npm_version(request->exposure);
    if (npm == NULL || !g_str_has_prefix(npm, "11.") || strverscmp(npm, "11.17") >= 0)
        policy_set_variable(policy, "npm_config_min_release_age_exclude", ",");
    policy_set_variable(policy, AGED_VARIABLE,
                        npm == NULL || strverscmp(npm, "11.10") >= 0 ? "npm " AGED : AGED);
}

/* Whether the user's settings for @kind have one of the @names, at their top or in a section. One
 * with an underscore may be a variable. */
static bool
names_any(const Policy *policy, json_t *const *trees, FileKind kind, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, " ", -1);
    for (char **name = each; *name != NULL; name++) {
        const char *key;
        json_t *section;
        if (json_object_get(trees[kind], *name) != NULL ||
            (strchr(*name, '_') != NULL && g_environ_getenv(policy->environment, *name) != NULL))
            return true;
        json_object_foreach(trees[kind], key, section)
            if (json_object_get(section, *name) != NULL)
                return true;
    }
    return false;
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
    bool has_pnpm =
        (names_any(policy, trees, FILE_PNPM_10, "registry") ||
         names_any(policy, trees, FILE_NPM, "registry NPM_CONFIG_REGISTRY npm_config_registry")) &&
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

/* For a uv that is started past the wrapper. A dry run prints the same each time, so it has no
 * variable that holds the time. */
static void
age_uv(Policy *policy, json_t *const *trees, const Request *request)
{
    if (names_any(policy, trees, FILE_UV, UV_OWN " UV_EXCLUDE_NEWER"))
        return;
    uv_age_users_indexes(trees[FILE_UV], request->project->root,
                         names_any(policy, trees, FILE_UV, UV_MIRROR));
    if (request->is_dry)
        return;
    g_autofree char *cutoff = age_cutoff("%FT%T.%fZ");
    policy_set_variable(policy, UV_CUTOFF_VARIABLE, cutoff);
    policy_set_variable(policy, UV_OLD_CUTOFF_VARIABLE, cutoff);
}

static void
add_settings(Policy *policy, json_t *const *trees)
{
    g_autofree char *cutoff = age_cutoff("%FT%TZ");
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
        g_autofree char *found = NULL;
        for (char **folder = folders; found == NULL && *folder != NULL; folder++) {
            g_autofree char *path = g_build_filename(*folder, wrapped[i], NULL);
            if (!g_str_equal(*folder, POLICY_BIN_PATH) && access(path, F_OK) == 0)
                found = path_real(path);
        }
        /* The wrapper runs pnpm for these, and other programs have such names too. */
        bool is_other = is_among(wrapped[i], "pn pnx") && !is_among(found, "*/pnpm*");
        if (found != NULL && !is_other && tools_permit(settings, wrapped[i]))
            tools_put_on_path(policy, wrapped[i], PACKAGES_PROGRAM);
    }
}

void
supply_chain_compose(Policy *policy, const Request *request, const State *state, Mirrors *mirrors)
{
    json_t *const *trees = mirrors->trees;
    age_uv(policy, trees, request);
    g_autofree char *notes =
        g_strdup_printf("%s/.slop-packages-%" G_GINT64_FORMAT, state->scratch, g_get_real_time());
    if (!request->is_dry)
        policy_set_variable(policy, NOTES_VARIABLE, notes);
    add_settings(policy, trees);
    add_shell(policy, json_object_get(trees[FILE_BUN], "install"));
    add_wrappers(policy, request->settings);
    unwrapped_add_hints(policy);
}
