#include "launcher/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "accounts/tree.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/policy/compose.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/downloads.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/folder-trust.h"
#include "launcher/policy/managers.h"
#include "launcher/policy/network/network.h"
#include "launcher/policy/packages/packages.h"
#include "launcher/policy/status.h"
#include "launcher/policy/tools/command.h"
#include "launcher/session/api-key.h"
#include "launcher/session/inner.h"

static bool
fetch_key(Launch *launch, GError **error)
{
    const Account *account = launch->account;
    if (launch->places->outer != NULL || account == NULL || account->type != ACCOUNT_APIKEY ||
        account_key_is_in_vault(account))
        return true;
    launch->key = api_key_fetch(account, launch->places, launch->exposure, error);
    return launch->key != NULL;
}

static bool
make_mount_point(const State *state, const char *target, bool is_folder, GError **error)
{
    g_autofree char *below = is_folder ? g_strdup(target + strlen(state->directory) + 1)
                                       : g_path_get_dirname(target + strlen(state->directory) + 1);
    const char *name = strrchr(target, '/') + 1;
    g_autofd int folder = tree_make_folder(state->directory, below, 0700);
    struct stat status;
    if (folder >= 0 &&
        (is_folder ||
         ((mknodat(folder, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST) &&
          fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))))
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s should be a plain %s, and a link or the like is in the way. Remove that.",
                target, is_folder ? "folder" : "file");
    return false;
}

static bool
make_mount_points(const State *state, const Policy *policy, GError **error)
{
    for (unsigned i = 0; i < policy->overlays->len; i++)
        if (!make_mount_point(state, ((const Link *)policy->overlays->pdata[i])->path, false,
                              error))
            return false;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->kind == GRANT_OVER && !make_mount_point(state, grant->target, true, error))
            return false;
    }
    return true;
}

static bool
create_directories(const Launch *launch, const Policy *policy, GError **error)
{
    const char *shared_login = launch->account == NULL ? launch->login_directory : NULL;
    if (shared_login != NULL && g_mkdir_with_parents(shared_login, 0700) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", shared_login);
        return false;
    }
    return state_create(launch->state, error) &&
           managers_create_caches(policy, launch->state, error) &&
           make_mount_points(launch->state, policy, error) &&
           exposure_record(launch->exposure, launch->project, error);
}

Prepared *
prepared_new(Launch *launch, char **command, bool is_agent, bool dry, GError **error)
{
    g_autoptr(Prepared) prepared = g_new0(Prepared, 1);
    if ((!dry && !folder_trust_ask(launch, error)) || !launch_find_endpoints(launch, error) ||
        (!dry && !fetch_key(launch, error)) || (dry && !launch_find_bubblewrap(launch, error)) ||
        (!dry && !git_prepare(launch->places, launch->project, error)) ||
        (!dry && home_is_writable(launch) && !home_prepare(launch->places, error)))
        return NULL;

    Policy *policy = prepared->policy =
        compose_policy(launch, command, is_agent, launch->bubblewrap, error);
    if (policy == NULL || (prepared->hosts = network_hosts_in_force(policy, error)) == NULL)
        return NULL;
    if (policy->mode == NETWORK_UNRESTRICTED && !policy->is_nested &&
        (prepared->pasta = compose_pasta(launch, error)) == NULL)
        return NULL;

    if (!dry && !packages_make_mount_points(policy, launch, error))
        return NULL;
    if (dry && home_is_writable(launch))
        home_assume_prepared(policy, launch->places);
    status_compose(policy, launch, prepared->hosts);
    if (policy->may_nest && !inherited_compose(policy, launch, launch->bubblewrap, error))
        return NULL;
    prepared->programs =
        (JailPrograms){launch->bubblewrap, prepared->pasta, launch->places->libexec};
    prepared->plan = jail_plan(policy, &prepared->programs, error);
    return prepared->plan != NULL ? g_steal_pointer(&prepared) : NULL;
}

void
prepared_free(Prepared *prepared)
{
    g_clear_pointer(&prepared->policy, policy_free);
    g_clear_pointer(&prepared->hosts, whitelist_free);
    g_clear_pointer(&prepared->plan, g_ptr_array_unref);
    g_free(prepared->pasta);
    g_free(prepared);
}

Jail *
prepared_start(Prepared *prepared, Launch *launch, const JailStart *how, GError **error)
{
    Policy *policy = prepared->policy;
    if (!create_directories(launch, policy, error) ||
        !secrets_run_scanner(policy, launch, &prepared->programs, error) ||
        !unpack_run(policy, launch, &prepared->programs, error) ||
        !environment_run_commands(policy, launch, error))
        return NULL;
    downloads_prepare(policy, launch);
    packages_prepare(policy, launch);
    JailStart with_frame = *how;
    with_frame.frame = g_steal_pointer(&launch->frame);

    progress_start("looking for secrets, and starting the Jail");
    Jail *jail = jail_start(policy, prepared->plan, &prepared->programs, &with_frame, error);
    progress_end();
    return jail;
}
