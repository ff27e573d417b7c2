#include "jail/sandbox.h"

#include <string.h>

#include "jail/channel.h"
#include "jail/error.h"
#include "jail/gate/brief.h"

G_STATIC_ASSERT(RELAY_CHANNEL_FD == HELPER_FIRST_EXTRA_FD);

static GString *
write_brief(const Policy *policy)
{
    GString *brief = g_string_new(NULL);
    g_auto(GStrv) entries = whitelist_entries(policy->hosts);
    for (char **entry = entries; *entry != NULL; entry++)
        brief_add(brief, BRIEF_ALLOW, *entry);
    for (size_t i = 0; i < json_array_size(policy->relays); i++)
        brief_add_number(brief, BRIEF_RELAYED,
                         (unsigned)json_integer_value(
                             json_object_get(json_array_get(policy->relays, i), "port")));

    g_autofree char *label = json_dumps(policy->label, JSON_COMPACT | JSON_EMBED);
    brief_add(brief, BRIEF_LOG, policy->log);
    brief_add(brief, BRIEF_LABEL, label);
    brief_add(brief, BRIEF_TURN_HOST, policy->turns.host);
    brief_add(brief, BRIEF_TURN_LOCK, policy->turns.lock);
    brief_add(brief, BRIEF_TURN_FILE, policy->turns.file);
    return brief;
}

/* @peer is its end of the channel between the two, or -1. */
static bool
start_one(Helper *helper, const char *program, const GString *input, int diagnostics, int peer,
          GError **error)
{
    g_autofd int fd = helper_memory_file(input->str, input->len, error);
    HelperStart start = {
        .argv = (const char *[]){program, NULL},
        .input = fd,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = &peer,
        .extra_count = peer >= 0,
    };
    return fd >= 0 && helper_start(helper, &start, error);
}

bool
sandbox_start(Helper *gate, Helper *relay, const Policy *policy, const char *libexec,
              int diagnostics, GError **error)
{
    g_autofree char *gate_program = g_build_filename(libexec, "slop-gate", NULL);
    g_autoptr(GString) brief = write_brief(policy);
    if (json_array_size(policy->relays) == 0)
        return start_one(gate, gate_program, brief, diagnostics, -1, error);

    int ends[2];
    if (!channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot connect the relay: %m");
        return false;
    }
    g_autofd int gates_end = ends[0];
    g_autofd int relays_end = ends[1];
    g_autofree char *relay_program = g_build_filename(libexec, "slop-relay", NULL);
    g_autofree char *json = json_dumps(policy->relays, JSON_COMPACT);
    g_autoptr(GString) rules = g_string_new(json);
    return start_one(gate, gate_program, brief, diagnostics, gates_end, error) &&
           start_one(relay, relay_program, rules, diagnostics, relays_end, error);
}
