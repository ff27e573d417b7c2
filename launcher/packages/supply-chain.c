#include "launcher/packages/supply-chain.h"

#include <string.h>

#include "launcher/outside.h"
#include "launcher/toolchain.h"

/* One age, in each manager's unit. */
#define AGE_DAYS 7
#define DAYS G_STRINGIFY(AGE_DAYS)
#define MINUTES "10080"
#define SECONDS "604800"

#define MANIFEST_SIZE_MAX (64 << 10)

/* A variable outranks a project's own file. But npm warns of any npm_config_ that it does not know,
 * and Yarn 2 and later refuse such a YARN_. */
static const char *const variables[][2] = {
    {"npm_config_ignore_scripts", "true"}, /* bun and pnpm 10 read it too */
    {"npm_config_min_release_age", DAYS},
    {"pnpm_config_ignore_scripts", "true"},
    {"pnpm_config_minimum_release_age", MINUTES},
    {"YARN_ENABLE_SCRIPTS", "false"},
    {"UV_EXCLUDE_NEWER", DAYS " days"},
    {"POETRY_SOLVER_MIN_RELEASE_AGE", DAYS},
    {"BUNDLE_COOLDOWN", DAYS},
};

static const struct {
    const char *in_home;
    const char *in_config; /* its place if XDG_CONFIG_HOME is set; NULL if that does not move it */
    const char *text;      /* {cutoff} is the time that was AGE_DAYS ago */
} files[] = {
    {".npmrc", NULL, "ignore-scripts=true\nmin-release-age=" DAYS "\n"}, /* for deno */
    {".config/pnpm/rc", "pnpm/rc", "minimum-release-age=" MINUTES "\n"},
    {".yarnrc", NULL, "ignore-scripts true\n"},
    {".yarnrc.yml", NULL, "npmMinimalAgeGate: " MINUTES "\n"},
    {".bunfig.toml", ".bunfig.toml", "[install]\nminimumReleaseAge = " SECONDS "\n"},
    /* Not a variable, which could be changed but not unset for an index with no upload times. */
    {".pip/pip.conf", NULL, "[global]\nuploaded-prior-to = {cutoff}\n"},
};

/* Whether the npm on PATH is sure to warn of min-release-age-exclude, which came with 11.17. */
static bool
npm_warns_of_exclusions(Exposure *exposure)
{
    g_autofree char *program = toolchain_find_named(exposure, "npm");
    g_autofree char *real = program != NULL ? path_real(program) : NULL;
    if (real == NULL || !g_str_has_suffix(real, "/bin/npm-cli.js"))
        return false;

    g_autofree char *path = g_canonicalize_filename("../../package.json", real);
    g_autofree char *text = outside_read(exposure, path, MANIFEST_SIZE_MAX);
    json_auto_t *manifest = text != NULL ? json_loads(text, 0, NULL) : NULL;
    const char *version = json_string_value(json_object_get(manifest, "version"));
    return version != NULL && g_str_has_prefix(version, "11.") && strverscmp(version, "11.17") < 0;
}

void
supply_chain_set_variables(Policy *policy, Exposure *exposure)
{
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        policy_set_variable(policy, variables[i][0], variables[i][1]);

    /* Or a project's .npmrc could exclude "*". npm skips an empty variable; this is an empty list.
     */
    if (!npm_warns_of_exclusions(exposure))
        policy_set_variable(policy, "npm_config_min_release_age_exclude", ",");
}

/* A file there would take the place of the link, and cut off the toolchain that it leads to. */
static bool
lies_behind_link(const Policy *policy, const char *path)
{
    for (unsigned i = 0; i < policy->links->len; i++)
        if (path_is_within(path, ((const Link *)policy->links->pdata[i])->path))
            return true;
    return false;
}

/* XDG_CONFIG_HOME, if an Agent Profile has put it below @state; or NULL. The caller owns it. */
static char *
find_own_config(const Policy *policy, const char *state)
{
    const char *named = g_environ_getenv(policy->environment, "XDG_CONFIG_HOME");
    g_autofree char *folder = named != NULL ? g_canonicalize_filename(named, "/") : NULL;
    return folder != NULL && path_is_within(folder, state) && !g_str_equal(folder, state)
               ? g_steal_pointer(&folder)
               : NULL;
}

void
supply_chain_add_files(Policy *policy, const char *state)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_unix_utc(
        (g_get_real_time() - AGE_DAYS * G_TIME_SPAN_DAY) / G_USEC_PER_SEC);
    g_autofree char *cutoff = g_date_time_format_iso8601(then);
    g_autofree char *config = find_own_config(policy, state);

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(GString) text = g_string_new(files[i].text);
        g_string_replace(text, "{cutoff}", cutoff, 1);

        bool is_moved = config != NULL && files[i].in_config != NULL;
        g_autofree char *path = is_moved ? g_build_filename(config, files[i].in_config, NULL)
                                         : g_build_filename(policy->home, files[i].in_home, NULL);
        if (!lies_behind_link(policy, path))
            link_list_add(is_moved ? policy->overlays : policy->texts, path, text->str);
    }
}
