/* The file mode "permissive": the user's own home, writable, less what no Jail may have. */
#include "launcher/files/files.h"

#include "launcher/error.h"

/* They name registries, and hold their tokens. */
static const char *const managers_settings[] = {
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".pypirc",
    ".config/uv",
    ".config/pnpm",
    ".config/pip",
    ".pip",
    ".local/share/uv/credentials",
    ".gem/credentials",
};

bool
home_is_writable(const Launch *launch)
{
    return !launch_is_bare(launch) && launch->places->outer == NULL &&
           settings_files_mode(launch->settings, NULL) == FILES_PERMISSIVE;
}

/* Where the agents that @file defines keep a login without slop. */
static void
mask_own_logins(Policy *policy, const Launch *launch, const Config *file)
{
    Template values = launch_template(launch);
    g_autoptr(GList) entries = g_hash_table_get_values(file->agents);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const char *typed = ((const Config *)item->data)->as_agent.credential_file;
        g_autofree char *path = typed != NULL && !g_str_has_prefix(typed, "{state}")
                                    ? template_fill_path(&values, typed, "/", NULL)
                                    : NULL;
        if (path != NULL)
            policy_mask(policy, path);
    }
}

/* All of XDG_STATE_HOME is hidden, since any folder may appear there for an agent. */
void
home_compose(Policy *policy, const Launch *launch)
{
    const Places *places = launch->places;
    mask_own_logins(policy, launch, launch->settings->user);
    mask_own_logins(policy, launch, launch->settings->project);
    policy_grant(policy, GRANT_HOME, places->real_home, NULL);
    g_ptr_array_insert(policy->hidden, 0, g_strdup(places->state_home));
    policy_mask(policy, places->vault_key);
    for (size_t i = 0; i < G_N_ELEMENTS(managers_settings); i++) {
        g_autofree char *path = g_build_filename(places->real_home, managers_settings[i], NULL);
        policy_mask(policy, path);
    }
}

bool
home_prepare(const Places *places, GError **error)
{
    g_autofree char *config = g_path_get_dirname(places->config_file);
    g_autofree char *data = g_path_get_dirname(places->vault_key);
    const char *const folders[] = {config, data, places->state};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (g_mkdir_with_parents(folders[i], 0700) < 0) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", folders[i]);
            return false;
        }
    }
    return true;
}
