#include "launcher/policy/nesting.h"

#include <unistd.h>

#include "launcher/host/formats/formats.h"
#include "launcher/policy/network.h"
#include "launcher/policy/status.h"

static bool
refuse_gains(const Request *request, const json_t *status, GError **error)
{
    static const Option gains[] = {OPTION_ALLOW, OPTION_FORWARD, OPTION_PUBLISH};
    const Agent *outer =
        format_text(status, "agent") != NULL ? agent_find(format_text(status, "agent")) : NULL;
    const char *flaw = request_is_offline(request) && (outer == NULL || !outer->is_offline)
                           ? agent_verb(request->agent)
                           : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(gains); i++)
        if (options_has(request->options, gains[i]))
            flaw = options_name(gains[i]);
    if (options_has(request->options, OPTION_NET) &&
        !g_str_equal(options_get(request->options, OPTION_NET), "blocked"))
        flaw = "--net";
    return flaw == NULL ||
           fail_with(
               error,
               "%s needs a Sandbox of its own, and an inner Jail has the outer one's. Give it to the outer launch.",
               flaw);
}

/* Whether the outer Jail, whose @status it is, reaches more than a blocked launch would. */
static bool
exceeds_blocked(const Session *session, const json_t *status)
{
    const char *name = format_text(status, "agent");
    const Agent *outer = name != NULL ? agent_find(name) : NULL;
    size_t i;
    const json_t *entry;
    json_array_foreach(json_object_get(status, "hosts"), i, entry) {
        const char *host = json_string_value(entry);
        if ((session->identity == NULL || !g_ptr_array_find_with_equal_func(
                                              session->identity->hosts, host, g_str_equal, NULL)) &&
            (outer == NULL || outer->hosts == NULL || !g_strv_contains(outer->hosts, host)))
            return true;
    }
    return format_text(status, "forward") != NULL || format_text(status, "publish") != NULL;
}

/* With nothing to keep, it can have no network at all. Otherwise it has the whole of the outer. */
static bool
choose_network(Policy *policy, const Request *request, const Session *session, const json_t *status,
               GError **error)
{
    const char *origin = NULL;
    NetworkMode wanted = settings_network_mode(request->settings, &origin);
    if (request->is_lightweight || options_has(request->options, OPTION_NET))
        wanted = NETWORK_BLOCKED;
    else if (g_str_equal(origin, ORIGIN_BUILT_IN))
        wanted = policy->mode;

    policy->shares_network =
        wanted != NETWORK_BLOCKED || session->identity != NULL || session->endpoints != NULL;
    if (!policy->shares_network)
        policy->mode = NETWORK_BLOCKED;
    if (wanted >= policy->mode)
        return true;

    if (policy->mode > NETWORK_WHITELIST || exceeds_blocked(session, status))
        return fail_with(
            error,
            "the network is the outer Jail's, which reaches more than the mode %s allows. Launch from outside, or give the outer launch that mode.",
            network_mode_name(wanted));
    policy_warn(
        policy,
        "the network is the outer Jail's, so a host that you allow there is allowed here too.");
    return true;
}

static bool
check_masks(const Request *request, const json_t *status, GError **error)
{
    const Config *own = request->settings->project;
    bool has_rules = own->filesystem.name_rules->len > 0 ||
                     own->filesystem.content_rules->len > 0 || own->filesystem.scanner != NULL;
    if ((!has_rules || g_strcmp0(format_text(status, "root"), request->project->root) == 0) &&
        (own->filesystem.masks != SWITCH_ON ||
         g_strcmp0(format_text(status, "secrets"), "mask") == 0))
        return true;
    return fail_with(
        error,
        "secrets are masked by the outer Jail's rules, and this project has its own. Launch it from outside.");
}

bool
inner_locks_git(const Project *project)
{
    return project->git_dir != NULL && access(project->git_dir, W_OK) == 0;
}

static void
lock(Policy *policy, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (host_type(path) != 0)
        policy_lock(policy, path);
}

static void
lock_git(Policy *policy, const Project *project)
{
    /* Unless .git is the directory itself, it points to one, and must go on doing so. */
    g_autofree char *dot_git = g_build_filename(project->root, ".git", NULL);
    if (g_strcmp0(project->git_dir, dot_git) != 0)
        lock(policy, project->root, ".git");
    if (inner_locks_git(project)) {
        lock(policy, project->git_dir, "hooks");
        lock(policy, project->git_dir, "config");
    }
}

bool
inner_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    json_auto_t *status = status_load(error);
    const char *mode = format_text(status, "network");
    if (status == NULL || !refuse_gains(request, status, error) ||
        !network_mode_parse(mode != NULL ? mode : "", &policy->mode, error) ||
        !choose_network(policy, request, session, status, error) ||
        !check_masks(request, status, error))
        return false;

    size_t i;
    const json_t *host;
    json_array_foreach(policy->shares_network ? json_object_get(status, "hosts") : NULL, i, host)
        whitelist_add(policy->hosts, json_string_value(host), NULL);

    if (!request_is_bare(request))
        lock_git(policy, request->project);
    policy_grant(policy, GRANT_READ, LAUNCH_DIR_INSIDE, NULL);
    policy_mask(policy,
                LAUNCH_DIR_INSIDE LAUNCH_DIR_PODMAN); /* it mounts all that the outer Jail sees */
    policy_set_variable(policy, POLICY_LOG_VARIABLE, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED);
    if (policy->shares_network &&
        g_file_test(LAUNCH_DIR_INSIDE LAUNCH_DIR_SSH_AGENT, G_FILE_TEST_EXISTS)) {
        policy_grant(policy, GRANT_READ, NETWORK_KNOWN_HOSTS, NULL);
        policy_set_variable(policy, "SSH_AUTH_SOCK", LAUNCH_DIR_INSIDE LAUNCH_DIR_SSH_AGENT);
    }
    network_trust_certificates(policy, request);
    return true;
}
