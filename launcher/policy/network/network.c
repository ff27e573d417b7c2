#include "launcher/policy/network/network.h"

#include <unistd.h>

#include "launcher/config/ports.h"

#define USUAL_ASK_SECONDS 60

static bool
choose_mode(Policy *policy, const Request *request, GError **error)
{
    unsigned seconds = SETTING(request->settings, network.ask_seconds);
    policy->ask_seconds = seconds != 0 ? seconds : USUAL_ASK_SECONDS;
    policy->mode = settings_network_mode(request->settings, NULL);

    const char *named = options_get(request->options, OPTION_NET);
    if (named != NULL && !network_mode_parse(named, &policy->mode, error))
        return false;
    if (request_is_offline(request) || request->is_lightweight)
        policy->mode = NETWORK_BLOCKED;
    return true;
}

static void
warn_of_idle_options(Policy *policy, const Request *request)
{
    static const Option idle[] = {OPTION_ALLOW, OPTION_FORWARD, OPTION_PUBLISH, OPTION_NET};
    bool offline = request_is_offline(request);
    for (size_t i = 0; i < G_N_ELEMENTS(idle) - !offline; i++)
        if (options_has(request->options, idle[i]))
            policy_warn(policy, "%s is %s, so %s has no effect.",
                        offline ? agent_verb(request->agent) : "the network",
                        offline ? "offline" : "blocked", options_name(idle[i]));
}

static bool
allow_all(Policy *policy, const char *const *entries, GError **error)
{
    for (; *entries != NULL; entries++)
        if (!whitelist_add(policy->hosts, *entries, error))
            return false;
    return true;
}

static bool
add_port_options(GArray *ports, const Request *request, Option option, GError **error)
{
    for (const char *const *text = options_get_all(request->options, option); *text != NULL; text++)
        if (!ports_add_text(ports, *text, error))
            return false;
    return true;
}

static bool
is_relayed(const Policy *policy, uint16_t port)
{
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        if (json_integer_value(json_object_get(json_array_get(policy->relays, i), "port")) == port)
            return true;
    return false;
}

static bool
check_ports(const Policy *policy, GError **error)
{
    for (unsigned i = 0; i < policy->forward->len; i++) {
        PortPair pair = g_array_index(policy->forward, PortPair, i);
        const char *flaw = is_relayed(policy, pair.listened) || is_relayed(policy, pair.target)
                               ? "an Endpoint's"
                           : ports_find(policy->publish, pair.target) != NULL ? "published"
                                                                              : NULL;
        if (flaw != NULL)
            return fail_as(ERROR_MISUSE, error, "port %u is both forwarded and %s. Keep one.",
                           pair.target, flaw);
    }
    return true;
}

/* One that a project's direnv could have chosen might name a program to run. */
static char *
find_session_bus(void)
{
    const char *address = g_getenv("DBUS_SESSION_BUS_ADDRESS");
    if (address != NULL && *address != '\0')
        return g_str_has_prefix(address, "unix:") && strchr(address, ';') == NULL
                   ? g_strdup(address)
                   : NULL;

    const char *runtime = g_getenv("XDG_RUNTIME_DIR");
    g_autofree char *socket = runtime != NULL ? g_build_filename(runtime, "bus", NULL) : NULL;
    g_autofree char *escaped = socket != NULL && access(socket, F_OK) == 0
                                   ? g_uri_escape_string(socket, "/", FALSE)
                                   : NULL;
    return escaped != NULL ? g_strconcat("unix:path=", escaped, NULL) : NULL;
}

static void
set_up_reporting(Policy *policy, const Request *request, const Session *session)
{
    const char *agent = request->agent != NULL ? agent_verb(request->agent) : AGENT_NONE;
    g_autofree char *id = g_path_get_basename(session->launch_dir);
    policy->launch_dir = g_strdup(session->launch_dir);
    policy->log = g_strdup(request->places->log);
    policy->label =
        json_pack("{ss ss ss? ss}", "launch", id, "project", session->project_name, "account",
                  session->account != NULL ? session->account->name : NULL, "agent", agent);
    policy_set_variable(policy, POLICY_LOG_VARIABLE, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED);

    if (SETTING(request->settings, network.notify) != SWITCH_OFF) {
        policy->notices.bus = find_session_bus();
        policy->notices.title = g_strdup_printf("%s in project %s", agent, session->project_name);
        policy->notices.expected =
            g_strdup(request->agent != NULL ? request->agent->idle_host : NULL);
    }
}

static bool
open_up(Policy *policy, const Request *request, GError **error)
{

    policy->persistent = g_strdup(request->places->whitelist);
    policy->scope = g_strdup(request->project->repository);
    if (SETTING(request->settings, network.ssh_agent) == SWITCH_ON && !request->is_login)
        network_share_ssh_agent(policy, request);

    SETTING_EACH(request->settings, network.hosts, host)
        if (!whitelist_add(policy->hosts, host.value, error))
            return false;
    SETTING_EACH(request->settings, network.forward, range)
        if (!ports_add_text(policy->forward, range.value, error))
            return false;
    SETTING_EACH(request->settings, network.publish, range)
        if (!ports_add_text(policy->publish, range.value, error))
            return false;
    return allow_all(policy, options_get_all(request->options, OPTION_ALLOW), error) &&
           add_port_options(policy->forward, request, OPTION_FORWARD, error) &&
           add_port_options(policy->publish, request, OPTION_PUBLISH, error) &&
           check_ports(policy, error);
}

/* An agent keeps these in every mode. */
static bool
allow_agents_own(Policy *policy, const Request *request, const Session *session, GError **error)
{
    SETTING_EACH(request->settings, network.hosts, host)
        if (host.layer->is_agents && !whitelist_add(policy->hosts, host.value, error))
            return false;
    return allow_all(policy, (const char *const *)session->identity->hosts->pdata, error);
}

bool
network_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    if (!choose_mode(policy, request, error) ||
        (session->identity != NULL && !allow_agents_own(policy, request, session, error)))
        return false;

    set_up_reporting(policy, request, session);
    if (policy->mode == NETWORK_BLOCKED)
        warn_of_idle_options(policy, request);
    else if (!open_up(policy, request, error))
        return false;
    if (policy->mode == NETWORK_BLOCKED && session->identity == NULL)
        return true;

    network_trust_certificates(policy, request);
    return network_use_proxy(policy, error);
}

Whitelist *
network_hosts_in_force(const Policy *policy, GError **error)
{
    g_autoptr(GString) own = g_string_new(NULL);
    conf_add_hosts(own, policy->hosts);
    g_autoptr(Whitelist) hosts = conf_get_hosts(own);
    if (policy->persistent == NULL)
        return g_steal_pointer(&hosts);

    g_autoptr(GPtrArray) persistent = persistent_load(policy->persistent, error);
    return persistent != NULL &&
                   persistent_apply(persistent, policy->scope, hosts, &(gint64){0}, error)
               ? g_steal_pointer(&hosts)
               : NULL;
}
