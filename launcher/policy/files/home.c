/* The file mode "permissive": the user's own home, writable, less what no Jail may have. */
#include "launcher/policy/files/files.h"

bool
home_is_writable(const Request *request)
{
    return !request_is_bare(request) && request->places->outer == NULL &&
           settings_files_mode(request->settings, NULL) == FILES_PERMISSIVE;
}

/* All of XDG_STATE_HOME is hidden, since any folder may appear there for an agent. */
void
home_compose(Policy *policy, const Request *request)
{
    const Places *places = request->places;
    policy_grant(policy, GRANT_HOME, places->real_home, NULL);
    g_ptr_array_insert(policy->hidden, 0, g_strdup(places->state_home));
    policy_mask(policy, places->vault_key);
}

bool
home_prepare(const Places *places, GError **error)
{
    g_autofree char *config = g_path_get_dirname(places->config_file);
    g_autofree char *data = g_path_get_dirname(places->vault_key);
    const char *const folders[] = {config, data, places->state};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (g_mkdir_with_parents(folders[i], 0700) < 0)
            return fail_with(error, "cannot create %s: %m", folders[i]);
    }
    return true;
}

/* What is missing would be made first, and be empty. */
void
home_assume_prepared(Policy *policy, const Places *places)
{
    g_autofree char *config = g_path_get_dirname(places->config_file);
    if (g_file_test(config, G_FILE_TEST_EXISTS))
        return;
    for (unsigned i = policy->locked->len; i-- > 0;)
        if (path_is_within(policy->locked->pdata[i], config))
            g_ptr_array_remove_index(policy->locked, i);
}
