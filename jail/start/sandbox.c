#include "jail/start/sandbox.h"

#include <string.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/error.h"

G_STATIC_ASSERT(RELAY_CHANNEL_FD == HELPER_FIRST_EXTRA_FD &&
                PROXY_CREDENTIAL_FD == RELAY_CHANNEL_FD + 1 &&
                SEALED_KEY_FD == RELAY_CHANNEL_FD + 1);

static void
add_ports(GString *conf, const Policy *policy)
{
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        conf_add_number(conf, CONF_RELAYED,
                        (unsigned)json_integer_value(
                            json_object_get(json_array_get(policy->relays, i), "port")));
    for (unsigned i = 0; i < policy->forward->len; i++)
        conf_add_number(conf, CONF_FORWARD,
                        port_pair_pack(g_array_index(policy->forward, PortPair, i)));
    for (unsigned i = 0; i < policy->publish->len; i++)
        conf_add_number(conf, CONF_PUBLISH,
                        port_pair_pack(g_array_index(policy->publish, PortPair, i)));
}

static void
add_seal(GString *conf, const Policy *policy)
{
    const json_t *rules = policy->seal.rules;
    conf_add_number(conf, CONF_SEALED,
                    (unsigned)json_integer_value(json_object_get(rules, "port")));
    conf_add(conf, CONF_SEALED_HOST, json_string_value(json_object_get(rules, "host")));
    conf_add_number(conf, CONF_SEALED_PORT,
                    (unsigned)json_integer_value(json_object_get(rules, "hostPort")));
    for (unsigned i = 0; i < policy->seal.deny_list->rules->len; i++) {
        g_autofree char *entry =
            host_rule_format(&g_array_index(policy->seal.deny_list->rules, HostRule, i));
        conf_add(conf, CONF_DENY_LIST, entry);
    }
}

/* The hosts come last, so that the rest is quick to find. */
static GString *
write_conf(const Policy *policy, const JailPrograms *programs)
{
    g_autofree char *label = json_dumps(policy->label, JSON_COMPACT | JSON_EMBED);
    g_autofree char *notifier = g_build_filename(programs->libexec, "slop-notify", NULL);
    const char *const texts[][2] = {
        {CONF_LAUNCH_DIR, policy->launch_dir},
        {CONF_LOG, policy->log},
        {CONF_LABEL, label},
        {CONF_PERSISTENT, policy->persistent},
        {CONF_SCOPE, policy->scope},
        {CONF_PASTA, policy->mode == NETWORK_UNRESTRICTED ? programs->pasta : NULL},
        {CONF_SSH_AGENT, policy->ssh_agent},
        {CONF_PROXY_HOST, policy->proxy.host},
        {CONF_NO_PROXY, policy->proxy.exceptions},
        {CONF_REFRESH_HOST, policy->refresh_lock.host},
        {CONF_REFRESH_LOCK, policy->refresh_lock.lock},
        {CONF_REFRESH_FILE, policy->refresh_lock.file},
        {CONF_NOTIFIER, notifier},
        {CONF_BUS, policy->notices.bus},
        {CONF_TITLE, policy->notices.title},
        {CONF_EXPECTED, policy->notices.expected},
    };

    GString *conf = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        conf_add(conf, texts[i][0], texts[i][1]);
    conf_add_number(conf, CONF_PROXY_PORT, policy->proxy.port);
    if (policy->mode == NETWORK_ASK)
        conf_add_number(conf, CONF_ASK, policy->ask_seconds);
    add_ports(conf, policy);
    if (policy->seal.rules != NULL)
        add_seal(conf, policy);
    conf_add_hosts(conf, policy->hosts);
    return conf;
}

static bool
start_one(Helper *helper, const JailPrograms *programs, const char *name, const GString *input,
          int diagnostics, const int extras[2], GError **error)
{
    g_autofree char *program = g_build_filename(programs->libexec, name, NULL);
    g_autofd int fd = helper_memory_file(input->str, input->len, error);
    HelperStart start = {
        .argv = (const char *[]){program, NULL},
        .input = fd,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = extras,
        .extra_count = 2,
    };
    return fd >= 0 && helper_start(helper, &start, error);
}

static void
add_rules(GString *conf, const json_t *rules)
{
    g_autofree char *text = json_dumps(rules, JSON_COMPACT);
    conf_add(conf, RELAY_CONF_RULES, text);
}

static bool
start_seal(Helper *relay, const Policy *policy, const JailPrograms *programs, int diagnostics,
           int gate, GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    add_rules(conf, policy->seal.rules);
    conf_add(conf, RELAY_CONF_AUTHORITIES, policy->seal.authorities);
    g_autofd int key = helper_memory_file(policy->seal.key->bytes, policy->seal.key->length, error);
    return key >= 0 &&
           start_one(relay, programs, "slop-seal", conf, diagnostics, (int[]){gate, key}, error);
}

bool
sandbox_start(Helper *gate, Helper relays[RELAY_KINDS], const Policy *policy,
              const JailPrograms *programs, int diagnostics, GError **error)
{
    bool has_ports = json_array_size(policy->relays) > 0;
    int ends[2] = {-1, -1};
    if ((has_ports || policy->seal.rules != NULL) && !channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot connect the relay: %m");
        return false;
    }
    g_autofd int gates_end = ends[0];
    g_autofd int relays_end = ends[1];

    const Secret *header = policy->proxy.header;
    g_autofd int credential =
        header != NULL ? helper_memory_file(header->bytes, header->length, error) : -1;
    g_autoptr(GString) conf = write_conf(policy, programs);
    if ((header != NULL && credential < 0) ||
        !start_one(gate, programs, "slop-gate", conf, diagnostics, (int[]){gates_end, credential},
                   error))
        return false;

    g_autoptr(GString) rules = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        add_rules(rules, json_array_get(policy->relays, i));
    return (!has_ports || start_one(&relays[RELAY_PORTS], programs, "slop-relay", rules,
                                    diagnostics, (int[]){relays_end, -1}, error)) &&
           (policy->seal.rules == NULL ||
            start_seal(&relays[RELAY_SEAL], policy, programs, diagnostics, relays_end, error));
}
