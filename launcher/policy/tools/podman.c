#include "launcher/policy/tools/tools.h"

#include <unistd.h>

#define USUAL_SOCKET "podman/podman.sock" /* in the runtime directory */

static char *
find_socket(const Request *request, const Session *session, const char *typed, GError **error)
{
    Template values = session_template(request, session);
    if (typed != NULL)
        return template_fill_path(&values, typed, request->project->root, error);
    if (request->places->runtime_home != NULL)
        return g_build_filename(request->places->runtime_home, USUAL_SOCKET, NULL);
    return g_strdup_printf("/run/user/%u/" USUAL_SOCKET, getuid());
}

/* What is wrong with it and what to do, or NULL. */
static const char *
find_fault(const Request *request, const Policy *policy, const Trace *trace)
{
    struct stat status;
    if (getuid() == 0)
        return "root's containers would have root's rights. Launch as an ordinary user, or turn "
               "tools.podman off";
    if (stat(trace->real, &status) < 0 || !S_ISSOCK(status.st_mode))
        return "there is no socket. Run: systemctl --user enable --now podman.socket";
    if (exposure_taints(request->exposure, trace))
        return "a Jail could reach or replace that socket. Have Podman listen outside any project";
    for (unsigned i = 0; i < policy->grants->len; i++)
        if (path_is_within(trace->real, ((const Grant *)policy->grants->pdata[i])->source))
            return "the Jail would see that socket, in a mount or a folder on PATH. Have Podman "
                   "listen elsewhere";
    return NULL;
}

bool
podman_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    const PodmanSetting *podman = &SETTING(request->settings, tools.podman);
    if (podman->enable != SWITCH_ON || request_is_bare(request))
        return true;

    /* Any program could speak to the socket, and a container runs whatever it is given. */
    if (!tools_permit(request->settings, "podman")) {
        policy_warn(policy,
                    "tools.podman has no effect, since tools.only or tools.blocked denies podman.");
        return true;
    }

    g_autofree char *socket = find_socket(request, session, podman->socket, error);
    if (socket == NULL)
        return false;
    g_autoptr(Trace) trace = path_trace(socket);
    const char *fault = find_fault(request, policy, trace);
    if (fault != NULL)
        return fail_with(error, "cannot use Podman at %s: %s.", socket, fault);

    policy->podman = g_strdup(trace->real);
    policy_hide(policy, trace->real); /* from a later grant */
    policy_set_variable(policy, "CONTAINER_HOST", "unix://" LAUNCH_DIR_INSIDE LAUNCH_DIR_PODMAN);
    return true;
}
