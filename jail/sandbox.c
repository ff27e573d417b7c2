#include "jail/sandbox.h"

#include <string.h>

#include "jail/channel.h"
#include "jail/error.h"
#include "jail/gate/brief.h"

G_STATIC_ASSERT(RELAY_CHANNEL_FD == HELPER_FIRST_EXTRA_FD &&
                PROXY_CREDENTIAL_FD == RELAY_CHANNEL_FD + 1);

static void
add_ports(GString *brief, const Policy *policy)
{
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        brief_add_number(brief, BRIEF_RELAYED,
                         (unsigned)json_integer_value(
                             json_object_get(json_array_get(policy->relays, i), "port")));
    for (unsigned i = 0; i < policy->forward->len; i++)
        brief_add_number(brief, BRIEF_FORWARD,
                         brief_pair(g_array_index(policy->forward, PortPair, i)));
    for (unsigned i = 0; i < policy->publish->len; i++)
        brief_add_number(brief, BRIEF_PUBLISH,
                         brief_pair(g_array_index(policy->publish, PortPair, i)));
}

/* The hosts come last, so that the rest is quick to find. */
static GString *
write_brief(const Policy *policy, const JailPrograms *programs)
{
    g_autofree char *label = json_dumps(policy->label, JSON_COMPACT | JSON_EMBED);
    g_autofree char *notifier = g_build_filename(programs->libexec, "slop-notify", NULL);
    const char *const texts[][2] = {
        {BRIEF_POST, policy->post},
        {BRIEF_LOG, policy->log},
        {BRIEF_LABEL, label},
        {BRIEF_LASTING, policy->lasting},
        {BRIEF_SCOPE, policy->scope},
        {BRIEF_PASTA, policy->mode == NETWORK_UNRESTRICTED ? programs->pasta : NULL},
        {BRIEF_SSH_AGENT, policy->ssh_agent},
        {BRIEF_PROXY_HOST, policy->proxy.host},
        {BRIEF_NO_PROXY, policy->proxy.exceptions},
        {BRIEF_TURN_HOST, policy->turns.host},
        {BRIEF_TURN_LOCK, policy->turns.lock},
        {BRIEF_TURN_FILE, policy->turns.file},
        {BRIEF_NOTIFIER, notifier},
        {BRIEF_BUS, policy->notices.bus},
        {BRIEF_TITLE, policy->notices.title},
        {BRIEF_EXPECTED, policy->notices.expected},
    };

    GString *brief = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        brief_add(brief, texts[i][0], texts[i][1]);
    brief_add_number(brief, BRIEF_PROXY_PORT, policy->proxy.port);
    if (policy->mode == NETWORK_ASK)
        brief_add_number(brief, BRIEF_ASK, policy->ask_seconds);
    add_ports(brief, policy);
    brief_add_hosts(brief, policy->hosts);
    return brief;
}

static bool
start_one(Helper *helper, const char *program, const GString *input, int diagnostics,
          const int extras[2], GError **error)
{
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

bool
sandbox_start(Helper *gate, Helper *relay, const Policy *policy, const JailPrograms *programs,
              int diagnostics, GError **error)
{
    bool relays = json_array_size(policy->relays) > 0;
    int ends[2] = {-1, -1};
    if (relays && !channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot connect the relay: %m");
        return false;
    }
    g_autofd int gates_end = ends[0];
    g_autofd int relays_end = ends[1];

    const Secret *header = policy->proxy.header;
    g_autofd int credential =
        header != NULL ? helper_memory_file(header->bytes, header->length, error) : -1;
    g_autofree char *gate_program = g_build_filename(programs->libexec, "slop-gate", NULL);
    g_autoptr(GString) brief = write_brief(policy, programs);
    if ((header != NULL && credential < 0) ||
        !start_one(gate, gate_program, brief, diagnostics, (int[]){gates_end, credential}, error))
        return false;
    if (!relays)
        return true;

    g_autofree char *relay_program = g_build_filename(programs->libexec, "slop-relay", NULL);
    g_autofree char *json = json_dumps(policy->relays, JSON_COMPACT);
    g_autoptr(GString) rules = g_string_new(json);
    return start_one(relay, relay_program, rules, diagnostics, (int[]){relays_end, -1}, error);
}
