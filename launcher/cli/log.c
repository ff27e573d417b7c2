/* slop log: reads what Gates write, as jail/net/outer/log.h describes it. A damaged line is passed
 * over. */
#include "launcher/cli/verbs.h"

#include <errno.h>
#include <stdio.h>

#include "jail/control.h"

#define FOLLOW_MICROSECONDS 200000
#define FOLLOW_BACKLOG 10
#define ADVISED_MAX 20

typedef struct {
    const Options *options;
    char *project; /* or NULL */
    gint64 since;
} LogFilter;

typedef struct {
    const char *path;
    FILE *file; /* at first the older log; or NULL */
} LogReader;

static bool
filter_init(LogFilter *filter, const Call *call, GError **error)
{
    const char *verdict = options_get(call->options, OPTION_VERDICT);
    if (verdict != NULL && !g_str_equal(verdict, "allowed") && !g_str_equal(verdict, "denied"))
        return fail_as(ERROR_MISUSE, error, "--verdict takes allowed or denied.");

    gint64 seconds;
    if (!call_duration(call, OPTION_SINCE, &seconds, error))
        return false;
    filter->since = seconds != 0 ? g_get_real_time() / G_TIME_SPAN_SECOND - seconds : 0;

    filter->project = g_strdup(options_get(call->options, OPTION_PROJECT));
    if (filter->project != NULL || !options_has(call->options, OPTION_PROJECT))
        return true;
    g_autoptr(Request) request = call_request(call, error);
    g_autoptr(Session) session = request != NULL && request_complete(request, true, error)
                                     ? session_new(request, error)
                                     : NULL;
    if (session == NULL)
        return false;
    filter->project = g_strdup(session->project_name);
    return true;
}

static bool
filter_takes(const LogFilter *filter, const json_t *entry)
{
    const char *const wanted[][2] = {
        {"project", filter->project},
        {"account", options_get(filter->options, OPTION_ACCOUNT)},
        {"agent", options_get(filter->options, OPTION_AGENT)},
        {"verdict", options_get(filter->options, OPTION_VERDICT)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        if (wanted[i][1] != NULL && g_strcmp0(wire_text(entry, wanted[i][0]), wanted[i][1]) != 0)
            return false;

    const char *host = options_get(filter->options, OPTION_HOST);
    g_autofree char *pattern = g_ascii_strdown(host != NULL ? host : "*", -1);
    return wire_number(entry, "time") >= filter->since &&
           g_pattern_match_simple(pattern, wire_text(entry, "host"));
}

/* The sum wraps round if a damaged log makes it overflow. */
static void
log_add(json_t *entry, const char *key, json_int_t more)
{
    guint64 sum = (guint64)wire_number(entry, key) + (guint64)more;
    json_object_set_new(entry, key, json_integer((json_int_t)sum));
}

/* Adds up the lines of one launch, host, port, verdict and reason. */
static void
fold(json_t *entries, const char *line)
{
    static const char *const sums[] = {"count", "sent", "received"};
    json_auto_t *entry = json_loads(line, 0, NULL);
    const char *launch, *host, *verdict, *reason = "";
    json_int_t port, time;
    if (json_unpack(entry, "{ss ss ss ss ss s?s sI sI}", "launch", &launch, "project",
                    &(const char *){NULL}, "agent", &(const char *){NULL}, "host", &host, "verdict",
                    &verdict, "reason", &reason, "port", &port, "time", &time) < 0)
        return;

    g_autofree char *key = g_strdup_printf("%s %s %" JSON_INTEGER_FORMAT " %s %s", launch, host,
                                           port, verdict, reason);
    const json_t *earlier = json_object_get(entries, key);
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        log_add(entry, sums[i], wire_number(earlier, sums[i]));
    json_object_set(entry, "first",
                    earlier != NULL ? json_object_get(earlier, "first")
                                    : json_object_get(entry, "time"));
    json_object_del(entries, key); /* an object keeps the order of insertion */
    json_object_set(entries, key, entry);
}

/* Leaves a line that is not finished for the next time. */
static void
read_lines(FILE *file, json_t *entries)
{
    g_autofree char *line = NULL;
    size_t room = 0;
    clearerr(file);
    for (ssize_t length; (length = getline(&line, &room, file)) > 0; fold(entries, line)) {
        if (line[length - 1] != '\n') {
            fseek(file, -length, SEEK_CUR);
            return;
        }
    }
}

static bool
has_moved(const LogReader *reader)
{
    struct stat open, named;
    return reader->file == NULL || (fstat(fileno(reader->file), &open) == 0 &&
                                    stat(reader->path, &named) == 0 && open.st_ino != named.st_ino);
}

/* The entries since the last call that pass @filter, oldest first. The caller owns them. */
static json_t *
read_more(LogReader *reader, const LogFilter *filter, GError **error)
{
    json_auto_t *entries = json_object();
    bool moved = has_moved(reader);
    if (reader->file != NULL)
        read_lines(reader->file, entries);
    if (moved) {
        if (reader->file != NULL)
            fclose(reader->file);
        reader->file = fopen(reader->path, "re");
        if (reader->file == NULL && errno != ENOENT)
            return fail_null(error, "cannot read %s: %m", reader->path);
        if (reader->file != NULL)
            read_lines(reader->file, entries);
    }

    json_t *list = json_array();
    const char *key;
    json_t *entry;
    json_object_foreach(entries, key, entry) {
        if (!filter_takes(filter, entry))
            continue;
        say_as_time(entry, "time");
        say_as_time(entry, "first");
        json_array_append(list, entry);
    }
    return list;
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
        const char *host = wire_text(entry, "host");
        g_autofree char *name = whitelist_entry_for(host, (uint16_t)wire_number(entry, "port"));
        if (json_object_get(rows, name) == NULL)
            json_object_set_new(rows, name,
                                json_pack("{ss si si si si}", "host", name, "allowed", 0, "denied",
                                          0, "sent", 0, "received", 0));

        json_t *row = json_object_get(rows, name);
        bool denied = g_str_equal(wire_text(entry, "verdict"), "denied");
        log_add(row, denied ? "denied" : "allowed", wire_number(entry, "count"));
        log_add(row, "sent", wire_number(entry, "sent"));
        log_add(row, "received", wire_number(entry, "received"));
        json_object_set(row, "last", json_object_get(entry, "time"));
        bool can_add = denied && wire_text(entry, "reason") == NULL && whitelist_can_list(host);
        g_autofree char *port = g_strdup_printf("%s %d", name, (int)wire_number(entry, "port"));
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
        g_autofree char *option = g_strdup_printf(" --forward %d", (int)wire_number(entry, "port"));
        const char *reason = wire_text(entry, "reason");
        if (g_str_equal(wire_text(entry, "host"), LOOPBACK_NAME) && reason == NULL)
            json_object_del(ports, option);
        else if (g_str_equal(wire_text(entry, "host"), LOOPBACK_NAME) &&
                 g_str_has_suffix(reason, option))
            json_object_set_new(ports, option, json_true());
    }

    g_autoptr(GString) options = g_string_new(NULL);
    const char *option;
    json_object_foreach(ports, option, entry)
        g_string_append(options, option);
    if (options->len > 0)
        say_result("To reach your own loopback, run `slop grant%s`, or launch with%s", options->str,
                   options->str);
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
    if (options_has(call->options, OPTION_JSON))
        return;

    g_autoptr(GString) words = g_string_new(NULL);
    int count = 0;
    for (size_t i = json_array_size(rows); i-- > 0 && count < ADVISED_MAX;) {
        const char *entry = wire_text(json_array_get(rows, i), "allow");
        g_autofree char *word = entry != NULL ? say_as_word(entry) : NULL;
        if (word != NULL) {
            g_string_prepend_c(g_string_prepend(words, word), ' ');
            count++;
        }
    }
    if (count > 0) {
        bool for_project = options_has(call->options, OPTION_PROJECT);
        say_result("%s", "");
        say_result("To allow %s, %s:",
                   count < ADVISED_MAX ? "the denied ones" : "the newest of the denied ones",
                   for_project ? "run this in that project" : "in every project");
        say_result("  slop hosts add%s%s", for_project ? " --project" : "", words->str);
    }
    advise_forwarding(entries);
}

static void
show_line(const Call *call, const json_t *entry)
{
    if (options_has(call->options, OPTION_JSON)) {
        say_json_line(entry);
        return;
    }
    const char *account = wire_text(entry, "account");
    const char *reason = wire_text(entry, "reason");
    say_result(
        "%s  %s  %s  %s  %-7s  %s  port %d  count %" JSON_INTEGER_FORMAT
        "  sent %" JSON_INTEGER_FORMAT "  received %" JSON_INTEGER_FORMAT "%s%s",
        wire_text(entry, "time"), wire_text(entry, "project"), account != NULL ? account : "-",
        wire_text(entry, "agent"), wire_text(entry, "verdict"), wire_text(entry, "host"),
        (int)wire_number(entry, "port"), wire_number(entry, "count"), wire_number(entry, "sent"),
        wire_number(entry, "received"), reason != NULL ? "  " : "", reason != NULL ? reason : "");
}

static bool
follow(const Call *call, LogReader *reader, const LogFilter *filter, GError **error)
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
show(const Call *call, LogReader *reader, const LogFilter *filter, GError **error)
{
    static const Column columns[] = {
        {"TIME", "time"}, {"PROJECT", "project"},   {"ACCOUNT", "account"}, {"AGENT", "agent"},
        {"HOST", "host"}, {"PORT", "port"},         {"VERDICT", "verdict"}, {"COUNT", "count"},
        {"SENT", "sent"}, {"RECEIVED", "received"}, {"REASON", "reason"},   {0},
    };
    if (options_has(call->options, OPTION_FOLLOW) && options_has(call->options, OPTION_SUMMARY))
        return fail_as(ERROR_MISUSE, error, "--follow does not go with --summary.");

    g_autofree char *older = g_strconcat(reader->path, LOG_OLDER, NULL);
    reader->file = fopen(older, "re");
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
    LogFilter filter = {.options = call->options};
    LogReader reader = {call->places->is_inside ? g_getenv(POLICY_LOG_VARIABLE)
                                                : call->places->log};
    bool shown = filter_init(&filter, call, error) && show(call, &reader, &filter, error);
    g_free(filter.project);
    g_clear_pointer(&reader.file, fclose);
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
