/* slop broker status | stop. Neither starts one. */
#include "launcher/cli/verbs.h"

static int
verb_broker_status(const Call *call, GError **error)
{
    g_autoptr(Message) reply = NULL;
    if (!broker_status(&call->places->broker, &reply, error))
        return -1;

    g_autoptr(json_t) listing = json_array();
    if (reply != NULL)
        json_array_append(listing, reply->body);

    if (options_has(call->options, OPTION_JSON)) {
        say_json(listing);
    } else {
        say_result("broker: %s", reply != NULL ? "running" : "not running");
        if (reply != NULL)
            say_members(reply->body);
    }
    return reply != NULL ? 0 : 1;
}

static int
verb_broker_stop(const Call *call, GError **error)
{
    bool was_running = false;
    if (!broker_stop(&call->places->broker, &was_running, error))
        return -1;
    if (!options_has(call->options, OPTION_QUIET))
        say(was_running ? "Stopped the broker." : "The broker was not running.");
    return 0;
}

const Verb broker_verbs[] = {
    {"broker", "status", verb_broker_status, OPERANDS_NONE, TAKES(JSON)},
    {"broker", "stop", verb_broker_stop, OPERANDS_NONE, 0, "",
     "The broker holds the Accounts. It starts by itself, and leaves after 2 to 4 idle minutes. "
     "Running launches outlive it. After `systemctl --user enable --now slop-broker.socket` it "
     "runs as a service of your systemd.",
     "  slop broker status | stop\n"},
    {0},
};
