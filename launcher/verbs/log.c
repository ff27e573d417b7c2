/* slop log. */
#include "launcher/verbs/verbs.h"

#include "launcher/log.h"

int
verb_log(const Call *call, GError **error)
{
    static const Column columns[] = {
        {"TIME", "time"},       {"PROJECT", "project"},
        {"ACCOUNT", "account"}, {"AGENT", "agent"},
        {"HOST", "host"},       {"PORT", "port"},
        {"VERDICT", "verdict"}, {"COUNT", "count"},
        {"REASON", "reason"},   {0},
    };
    g_autoptr(LogReader) reader = log_reader_new(call->places);
    json_auto_t *entries = log_reader_next(reader, error);
    if (entries == NULL)
        return -1;

    for (size_t i = 0; i < json_array_size(entries); i++) {
        say_as_time(json_array_get(entries, i), "time");
        say_as_time(json_array_get(entries, i), "first");
    }
    call_list(call, entries, columns);
    return 0;
}
