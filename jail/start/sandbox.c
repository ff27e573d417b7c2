#include "jail/start/sandbox.h"

#include <string.h>

#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/error.h"

G_STATIC_ASSERT(RELAY_CHANNEL_FD == HELPER_FIRST_EXTRA_FD &&
                PROXY_CREDENTIAL_FD == RELAY_CHANNEL_FD + 1 &&
                SEALED_KEY_FD == RELAY_CHANNEL_FD + 1 &&
                SEALED_AUTHORITIES_FD == SEALED_KEY_FD + 1);

static void
add_ports(GString *conf, const Policy *policy)
{
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        conf_add_number(conf, CONF_RELAYED,
                        (unsigned)json_integer_value(
                            json_object_get(json_array_get(policy->relays, i), "port")));
    for (unsigned i = 0; i < policy->forward->len; i++)
        conf_add_number(conf, CONF_FORWARD, conf_pair(g_array_index(policy->forward, PortPair, i)));
    for (unsigned i = 0; i < policy->publish->len; i++)
        conf_add_number(conf, CONF_PUBLISH, conf_pair(g_array_index(policy->publish, PortPair, i)));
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
        {CONF_TURN_HOST, policy->turns.host},
        {CONF_TURN_LOCK, policy->turns.lock},
        {CONF_TURN_FILE, policy->turns.file},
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
          int diagnostics, const int extras[3], GError **error)
{
    g_autofree char *program = g_build_filename(programs->libexec, name, NULL);
    g_autofd int fd = helper_memory_file(input->str, input->len, error);
    HelperStart start = {
        .argv = (const char *[]){program, NULL},
        .input = fd,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = extras,
        .extra_count = extras[2] >= 0 ? 3 : 2,
    };
    return fd >= 0 && helper_start(helper, &start, error);
}

static GString *
dump(const json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT);
    return g_string_new(text);
}

static bool
start_seal(Helper *relay, const Policy *policy, const JailPrograms *programs, int diagnostics,
           int gate, GError **error)
{
    g_autoptr(GString) rules = dump(policy->seal.rules);
    g_autofd int key = helper_memory_file(policy->seal.key->bytes, policy->seal.key->length, error);
    g_autofd int authorities =
        key >= 0
            ? helper_memory_file(policy->seal.authorities, strlen(policy->seal.authorities), error)
            : -1;
    return authorities >= 0 && start_one(relay, programs, "slop-seal", rules, diagnostics,
                                         (int[]){gate, key, authorities}, error);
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
        !start_one(gate, programs, "slop-gate", conf, diagnostics,
                   (int[]){gates_end, credential, -1}, error))
        return false;

    g_autoptr(GString) rules = dump(policy->relays);
    return (!has_ports || start_one(&relays[RELAY_PORTS], programs, "slop-relay", rules,
                                    diagnostics, (int[]){relays_end, -1, -1}, error)) &&
           (policy->seal.rules == NULL ||
            start_seal(&relays[RELAY_SEAL], policy, programs, diagnostics, relays_end, error));
}
