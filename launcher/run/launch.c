#include "launcher/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "accounts/tree.h"
#include "launcher/host/progress.h"
#include "launcher/host/say.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/managers.h"
#include "launcher/run/cache.h"
#include "launcher/run/folder-trust.h"
#include "launcher/run/live-login.h"
#include "launcher/run/packages.h"
#include "launcher/run/side-jail.h"
#include "launcher/run/variables.h"

/* One that no Jail can have chosen. */
static bool
find_bubblewrap(Launch *launch, GError **error)
{
    const Request *request = launch->request;
    const char *named = request->settings->user->bubblewrap;
    char *found = toolchain_find_named(request->exposure, named != NULL ? named : "bwrap");
    if (found == NULL && named != NULL)
        fail_with(error,
                  "there is no bubblewrap at %s, or it lies in a project. Correct bwrapPath in %s.",
                  named, request->places->config_file);
    else if (found == NULL)
        fail_with(error,
                  "bubblewrap (bwrap) is not on PATH. Install it, as with: sudo apt-get install "
                  "bubblewrap");
    launch->programs.bubblewrap = launch->inputs.bubblewrap = found;
    return found != NULL;
}

static bool
find_pasta(Launch *launch, GError **error)
{
    if (launch->draft->mode != NETWORK_UNRESTRICTED || launch->draft->is_nested)
        return true;
    launch->programs.pasta = launch->pasta =
        toolchain_find_named(launch->request->exposure, "pasta");
    return launch->pasta != NULL ||
           fail_with(
               error,
               "an unrestricted network needs pasta, which is not on PATH. Install it, as with: sudo apt-get install passt");
}

/* It is the slowest part of a launch, and holds nothing yet. Inside a Jail, the network is not
 * settled so early. */
static bool
order_frame(Launch *launch, GError **error)
{
    const Request *request = launch->request;
    if (!find_bubblewrap(launch, error))
        return false;
    FrameOrder order = {launch->programs.bubblewrap, request->places->libexec,
                        request_may_nest(request)};
    return request->places->outer != NULL || (launch->frame = frame_new(&order, error)) != NULL;
}

Launch *
launch_new(Request *request, bool is_dry, GError **error)
{
    const Places *places = request->places;
    g_autoptr(Launch) launch = g_new(Launch, 1);
    *launch = (Launch){request, .draft = policy_new(), .findings = -1,
                       .programs.libexec = places->libexec};
    if (!request_complete(request, is_dry, error) || (!is_dry && !order_frame(launch, error)))
        return NULL;

    /* These may fork a parser, so they come before any secret is loaded. */
    const Project *project = request_is_bare(request) ? NULL : request->project;
    launch->inputs.mirrors = mirrors_read(launch->draft, places, project, request->exposure);
    if (project != NULL)
        launch->inputs.git = git_settings_read(places, project, request->exposure);

    launch->session = session_new(request, error);
    return launch->session != NULL ? g_steal_pointer(&launch) : NULL;
}

void
launch_free(Launch *launch)
{
    if (launch->session != NULL)
        live_login_release(launch->request, launch->session, NULL);
    g_clear_pointer(&launch->frame, frame_free);
    g_clear_pointer(&launch->session, session_free);
    policy_free(launch->draft != NULL ? launch->draft : (Policy *)launch->policy);
    g_clear_fd(&launch->findings, NULL);
    g_clear_pointer(&launch->hosts, whitelist_free);
    g_clear_pointer(&launch->plan, g_ptr_array_unref);
    g_free(launch->inputs.bubblewrap);
    g_clear_pointer(&launch->inputs.mirrors, mirrors_free);
    g_clear_pointer(&launch->inputs.git, git_settings_free);
    secret_free(launch->inputs.key);
    g_free(launch->pasta);
    g_free(launch);
}

/* Only what exists can be hidden or locked. */
static bool
create_protected(const Request *request, GError **error)
{
    return git_prepare(request->places, request->project, error) &&
           (!home_is_writable(request) || home_prepare(request->places, error));
}

bool
launch_compose(Launch *launch, char **command, bool is_agent, GError **error)
{
    const Request *request = launch->request;
    Session *session = launch->session;
    if ((!request->is_dry && !folder_trust_ask(request, session, error)) ||
        !session_complete(session, request, error) ||
        !(request->is_dry ? find_bubblewrap(launch, error) : create_protected(request, error)))
        return false;

    Policy *policy = launch->draft;
    launch->inputs.command = command;
    launch->inputs.is_agent = is_agent;
    launch->inputs.key = g_steal_pointer(&session->key);
    launch->hosts = compose_policy(policy, request, session, &launch->inputs, error);
    for (unsigned i = 0; i < policy->warnings->len; i++)
        say("warning: %s", (const char *)policy->warnings->pdata[i]);
    return launch->hosts != NULL && find_pasta(launch, error) &&
           (request->is_dry ||
            packages_make_mount_points(policy, request, launch->inputs.mirrors, error));
}

bool
launch_plan(Launch *launch, GError **error)
{
    launch->policy = g_steal_pointer(&launch->draft);
    launch->plan = jail_plan(launch->policy, &launch->programs, error);
    return launch->plan != NULL;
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
    return fail_with(error,
                     "%s should be a plain %s, and a link or the like is in the way. Remove that.",
                     target, is_folder ? "folder" : "file");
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
create_directories(const Request *request, const Session *session, const Policy *policy,
                   GError **error)
{
    const char *shared_login = session->account == NULL ? session->login_directory : NULL;
    if (shared_login != NULL && g_mkdir_with_parents(shared_login, 0700) < 0)
        return fail_with(error, "cannot create %s: %m", shared_login);
    return state_create(session->state, error) &&
           cache_create_folders(policy, session->state, error) &&
           make_mount_points(session->state, policy, error) &&
           exposure_record(request->exposure, request->project, error);
}

Jail *
launch_start(Launch *launch, bool (*announce)(const Survey *, void *, GError **), GError **error)
{
    const Request *request = launch->request;
    const Session *session = launch->session;
    const Policy *policy = launch->policy;
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func((GDestroyNotify)secret_free);
    if (!create_directories(request, session, policy, error) ||
        !side_jail_scan(policy, request, &launch->programs, &launch->findings, error) ||
        !side_jail_unpack(policy, request, session, &launch->programs, error) ||
        !variables_run_commands(policy, request, session, variables, error))
        return NULL;
    cache_update_downloads(policy, request, session);
    packages_prepare(policy, request, session, launch->inputs.mirrors);

    JailStart how = {session->lease_fd, launch->findings, variables,
                     announce,          launch,           g_steal_pointer(&launch->frame)};
    progress_start("looking for secrets, and starting the Jail");
    Jail *jail = jail_start(policy, launch->plan, &launch->programs, &how, error);
    progress_end();
    return jail;
}
