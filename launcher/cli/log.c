/* slop log. */
#include "launcher/cli/verbs.h"

#include <stdio.h>
#include <string.h>

#include "launcher/cli/duration.h"
#include "launcher/cli/log-reader.h"
#include "launcher/cli/trust.h"
#include "launcher/host/error.h"
#include "launcher/session/session.h"

#define FOLLOW_MICROSECONDS 200000
#define FOLLOW_BACKLOG 10
#define ADVISED_MAX 20

typedef struct {
    const Options *options;
    char *project; /* or NULL */
    gint64 since;
} Filter;

static const char *
text_of(const json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key));
}

static json_int_t
number_of(const json_t *entry, const char *key)
{
    return json_integer_value(json_object_get(entry, key));
}

static bool
filter_init(Filter *filter, const Call *call, GError **error)
{
    const char *verdict = options_get(call->options, OPTION_VERDICT);
    if (verdict != NULL && !g_str_equal(verdict, "allowed") && !g_str_equal(verdict, "denied")) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "--verdict takes allowed or denied.");
        return false;
    }

    const char *since = options_get(call->options, OPTION_SINCE);
    gint64 seconds = since != NULL ? duration_parse("--since", since, error) : 0;
    if (since != NULL && seconds == 0)
        return false;
    filter->since = since != NULL ? g_get_real_time() / G_TIME_SPAN_SECOND - seconds : 0;

    filter->project = g_strdup(options_get(call->options, OPTION_PROJECT));
    if (filter->project != NULL || !options_has(call->options, OPTION_PROJECT))
        return true;
    g_autoptr(Request) request =
        request_new(call->places, call->options, NULL, trust_prompt(false), error);
    g_autoptr(Session) session = request != NULL ? call_session(request, NULL, error) : NULL;
    if (session == NULL)
        return false;
    filter->project = g_strdup(session->project_name);
    return true;
}

static bool
filter_takes(const Filter *filter, const json_t *entry)
{
    const char *const wanted[][2] = {
        {"project", filter->project},
        {"account", options_get(filter->options, OPTION_ACCOUNT)},
        {"agent", options_get(filter->options, OPTION_AGENT)},
        {"verdict", options_get(filter->options, OPTION_VERDICT)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        if (wanted[i][1] != NULL && g_strcmp0(text_of(entry, wanted[i][0]), wanted[i][1]) != 0)
            return false;

    const char *host = options_get(filter->options, OPTION_HOST);
    g_autofree char *pattern = g_ascii_strdown(host != NULL ? host : "*", -1);
    return number_of(entry, "time") >= filter->since &&
           g_pattern_match_simple(pattern, text_of(entry, "host"));
}

static json_t *
read_more(LogReader *reader, const Filter *filter, GError **error)
{
    json_auto_t *all = log_reader_next(reader, error);
    json_t *taken = all != NULL ? json_array() : NULL;
    size_t i;
    json_t *entry;
    json_array_foreach(all, i, entry) {
        if (!filter_takes(filter, entry))
            continue;
        say_as_time(entry, "time");
        say_as_time(entry, "first");
        json_array_append(taken, entry);
    }
    return taken;
}

/* A row for each entry that a user would write. "allow" is that entry, if it was denied last. */
static json_t *
summarise(const json_t *entries)
{
    json_auto_t *rows = json_object();
    json_auto_t *lacking = json_object(); /* for each port that was denied last, its row's name */
    size_t i;
    const json_t *entry;
    json_array_foreach(entries, i, entry) {
        const char *host = text_of(entry, "host");
        g_autofree char *name = whitelist_entry_for(host, (uint16_t)number_of(entry, "port"));
        if (json_object_get(rows, name) == NULL)
            json_object_set_new(rows, name,
                                json_pack("{ss si si si si}", "host", name, "allowed", 0, "denied",
                                          0, "sent", 0, "received", 0));

        json_t *row = json_object_get(rows, name);
        bool denied = g_str_equal(text_of(entry, "verdict"), "denied");
        log_add(row, denied ? "denied" : "allowed", number_of(entry, "count"));
        log_add(row, "sent", number_of(entry, "sent"));
        log_add(row, "received", number_of(entry, "received"));
        json_object_set(row, "last", json_object_get(entry, "time"));
        bool can_add = denied && text_of(entry, "reason") == NULL && whitelist_can_list(host);
        g_autofree char *port = g_strdup_printf("%s %d", name, (int)number_of(entry, "port"));
        g_autofree char *lookup = g_strconcat(name, " 0", NULL);
        if (!denied)
            json_object_del(lacking, lookup);
        json_object_del(lacking, port);
        if (can_add)
            json_object_set_new(lacking, port, json_string(name));
        json_object_set_new(row, "allow", json_null());
    }

    json_t *list = json_array();
    const char *name;
    json_t *row;
    json_object_foreach(lacking, name, row)
        json_object_set(json_object_get(rows, json_string_value(row)), "allow", row);
    json_object_foreach(rows, name, row)
        json_array_append(list, row);
    return list;
}

/* Each port of the loopback that was denied last. */
static void
advise_forwarding(const json_t *entries)
{
    json_auto_t *ports = json_object();
    size_t i;
    const json_t *entry;
    json_array_foreach(entries, i, entry) {
        g_autofree char *option = g_strdup_printf(" --forward %d", (int)number_of(entry, "port"));
        const char *reason = text_of(entry, "reason");
        if (g_str_equal(text_of(entry, "host"), LOOPBACK_NAME) && reason == NULL)
            json_object_del(ports, option);
        else if (g_str_equal(text_of(entry, "host"), LOOPBACK_NAME) &&
                 g_str_has_suffix(reason, option))
            json_object_set_new(ports, option, json_true());
    }

    g_autoptr(GString) options = g_string_new(NULL);
    const char *option;
    json_object_foreach(ports, option, entry)
        g_string_append(options, option);
    if (options->len > 0)
        say_result("To reach your own loopback, launch with%s", options->str);
}

static void
show_summary(const Call *call, const json_t *entries)
{
    static const Column columns[] = {
        {"HOST", "host"},
        {"ALLOWED", "allowed"},
        {"DENIED", "denied"},
        {"SENT", "sent"},
        {"RECEIVED", "received"},
        {"LAST", "last"},
        {0},
    };
    json_auto_t *rows = summarise(entries);
    call_list(call, rows, columns);

    g_autoptr(GString) words = g_string_new(NULL);
    int count = 0;
    for (size_t i = json_array_size(rows); i-- > 0 && count < ADVISED_MAX;) {
        const char *entry = text_of(json_array_get(rows, i), "allow");
        g_autofree char *word = entry != NULL ? say_as_word(entry) : NULL;
        if (word != NULL) {
            g_string_prepend_c(g_string_prepend(words, word), ' ');
            count++;
        }
    }
    if (count > 0 && !options_has(call->options, OPTION_JSON)) {
        say_result("%s", "");
        say_result("To allow %s, %s:",
                   count < ADVISED_MAX ? "the denied ones" : "the newest of the denied ones",
                   options_has(call->options, OPTION_PROJECT) ? "run this in that project"
                                                              : "in every project");
        say_result("  slop hosts add%s%s",
                   options_has(call->options, OPTION_PROJECT) ? " --project" : "", words->str);
    }
    if (!options_has(call->options, OPTION_JSON))
        advise_forwarding(entries);
}

static void
show_line(const Call *call, const json_t *entry)
{
    if (options_has(call->options, OPTION_JSON)) {
        say_json_line(entry);
        return;
    }
    const char *account = text_of(entry, "account");
    const char *reason = text_of(entry, "reason");
    say_result("%s  %s  %s  %s  %-7s  %s  port %d  count %" JSON_INTEGER_FORMAT
               "  sent %" JSON_INTEGER_FORMAT "  received %" JSON_INTEGER_FORMAT "%s%s",
               text_of(entry, "time"), text_of(entry, "project"), account != NULL ? account : "-",
               text_of(entry, "agent"), text_of(entry, "verdict"), text_of(entry, "host"),
               (int)number_of(entry, "port"), number_of(entry, "count"), number_of(entry, "sent"),
               number_of(entry, "received"), reason != NULL ? "  " : "",
               reason != NULL ? reason : "");
}

static bool
follow(const Call *call, LogReader *reader, const Filter *filter, GError **error)
{
    for (size_t most = FOLLOW_BACKLOG; fflush(stdout) == 0; most = SIZE_MAX) {
        if (most == SIZE_MAX)
            g_usleep(FOLLOW_MICROSECONDS);
        json_auto_t *entries = read_more(reader, filter, error);
        if (entries == NULL)
            return false;
        for (size_t i = json_array_size(entries) - MIN(json_array_size(entries), most);
             i < json_array_size(entries); i++)
            show_line(call, json_array_get(entries, i));
    }
    return true;
}

static bool
show(const Call *call, const Filter *filter, GError **error)
{
    static const Column columns[] = {
        {"TIME", "time"}, {"PROJECT", "project"},   {"ACCOUNT", "account"}, {"AGENT", "agent"},
        {"HOST", "host"}, {"PORT", "port"},         {"VERDICT", "verdict"}, {"COUNT", "count"},
        {"SENT", "sent"}, {"RECEIVED", "received"}, {"REASON", "reason"},   {0},
    };
    g_autoptr(LogReader) reader =
        log_reader_new(call->places->is_inside ? g_getenv(POLICY_LOG_VARIABLE) : call->places->log);
    if (options_has(call->options, OPTION_FOLLOW) && options_has(call->options, OPTION_SUMMARY)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "--follow does not go with --summary.");
        return false;
    }
    if (options_has(call->options, OPTION_FOLLOW))
        return follow(call, reader, filter, error);

    json_auto_t *entries = read_more(reader, filter, error);
    if (entries != NULL && options_has(call->options, OPTION_SUMMARY))
        show_summary(call, entries);
    else if (entries != NULL)
        call_list(call, entries, columns);
    return entries != NULL;
}

static int
verb_log(const Call *call, GError **error)
{
    Filter filter = {.options = call->options};
    bool shown = filter_init(&filter, call, error) && show(call, &filter, error);
    g_free(filter.project);
    return shown ? 0 : -1;
}

const Verb log_verbs[] = {
    {"log", NULL, verb_log, OPERANDS_NONE,
     TAKES(PROJECT) | TAKES(ACCOUNT) | TAKES(AGENT) | TAKES(HOST) | TAKES(VERDICT) | TAKES(SINCE) |
         TAKES(FOLLOW) | TAKES(SUMMARY) | TAKES(JSON),
     "[-f | --follow | --summary]",
     "Lists what was reached and what was denied. Filter it with `--project[=NAME]`, `--account "
     "NAME`, `--agent AGENT`, `--host PATTERN`, `--verdict allowed|denied` and `--since TIME`. "
     "Also spelled `--log`.",
     "  slop log [--follow | --summary] [--project[=NAME]] [--account NAME] [--agent AGENT]\n"
     "           [--host PATTERN] [--verdict allowed|denied] [--since 1h]\n",
     .works_inside = true},
    {0},
};
