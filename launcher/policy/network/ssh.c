/* What ssh needs in a Jail: a way to sign, and the hosts that the user knows. It gets no key, and
 * none of the host's ssh_config files: one that root owns would seem to be nobody's, and be
 * refused. */
#include "launcher/policy/network/network.h"

#include "launcher/host/outside.h"

#define KNOWN_HOSTS_SIZE_MAX (8 << 20)

void
network_share_ssh_agent(Policy *policy, const Request *request)
{
    g_autofree char *path = g_build_filename(request->places->home, ".ssh", "known_hosts", NULL);
    g_autofree char *users = outside_read(request->exposure, path, KNOWN_HOSTS_SIZE_MAX);
    g_autofree char *systems =
        outside_read(request->exposure, NETWORK_KNOWN_HOSTS, KNOWN_HOSTS_SIZE_MAX);
    g_autofree char *both = g_strconcat(systems != NULL ? systems : "", "\n", users, NULL);
    link_list_add(policy->texts, NETWORK_KNOWN_HOSTS, both);

    const char *socket = g_getenv("SSH_AUTH_SOCK");
    if (socket == NULL || !g_path_is_absolute(socket) ||
        outside_is_tainted(request->exposure, socket)) {
        policy_warn(
            policy,
            "sshAgent is on, but SSH_AUTH_SOCK names no agent outside the projects. Run: eval $(ssh-agent); ssh-add");
        return;
    }
    policy->ssh_agent = g_strdup(socket);
    policy_set_variable(policy, "SSH_AUTH_SOCK", LAUNCH_DIR_INSIDE LAUNCH_DIR_SSH_AGENT);
}
