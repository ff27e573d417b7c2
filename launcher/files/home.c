/* The file mode "permissive": the user's own home, writable, less what no Jail may have. */
#include "launcher/files/files.h"

#include "launcher/error.h"

/* They name registries, and hold their tokens. */
static const char *const managers_settings[] = {
    ".npmrc",           ".yarnrc",    ".yarnrc.yml",  ".bunfig.toml",
    ".pypirc",          ".config/uv", ".config/pnpm", ".local/share/uv/credentials",
    ".gem/credentials",
};

bool
home_is_writable(const Launch *launch)
{
    return !launch_is_bare(launch) && launch->places->outer == NULL &&
           settings_files_mode(launch->settings, NULL) == FILES_PERMISSIVE;
}

/* All of XDG_STATE_HOME is hidden, since any folder may appear there for an agent. */
void
home_compose(Policy *policy, const Places *places)
{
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
