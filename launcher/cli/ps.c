/* slop ps. */
#include "launcher/cli/verbs.h"

static int
verb_ps(const Call *call, GError **error)
{
    static const Column columns[] = {
        {"PID", "pid"},         {"ACCOUNT", "account"}, {"AGENT", "agent"},
        {"STARTED", "started"}, {"PROJECT", "project"}, {0},
    };

    g_autoptr(Message) reply = call_broker(call, error, "{ss}", "op", "launches");
    if (reply == NULL)
        return -1;

    const json_t *launches = json_object_get(reply->body, "launches");
    for (size_t i = 0; i < json_array_size(launches); i++)
        say_as_time(json_array_get(launches, i), "started");
    call_list(call, launches, columns);
    return 0;
}

const Verb ps_verbs[] = {
    {"ps", NULL, verb_ps, OPERANDS_NONE, TAKES(JSON), "", "Lists running launches.",
     "  slop ps                             List running launches\n"},
    {0},
};
