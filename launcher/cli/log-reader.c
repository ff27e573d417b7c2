#include "launcher/cli/log-reader.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "jail/net/outer/log.h"
#include "launcher/host/error.h"

struct LogReader {
    const char *path;
    FILE *file; /* or NULL */
    bool has_begun;
};

LogReader *
log_reader_new(const char *path)
{
    LogReader *reader = g_new0(LogReader, 1);
    reader->path = path;
    return reader;
}

void
log_reader_free(LogReader *reader)
{
    if (reader->file != NULL)
        fclose(reader->file);
    g_free(reader);
}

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
        log_add(entry, sums[i], json_integer_value(json_object_get(earlier, sums[i])));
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

json_t *
log_reader_next(LogReader *reader, GError **error)
{
    json_auto_t *entries = json_object();
    if (!reader->has_begun) {
        g_autofree char *older = g_strconcat(reader->path, LOG_OLDER, NULL);
        reader->file = fopen(older, "re");
        reader->has_begun = true;
    }

    bool moved = has_moved(reader);
    if (reader->file != NULL)
        read_lines(reader->file, entries);
    if (moved) {
        if (reader->file != NULL)
            fclose(reader->file);
        reader->file = fopen(reader->path, "re");
        if (reader->file == NULL && errno != ENOENT) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot read %s: %m", reader->path);
            return NULL;
        }
        if (reader->file != NULL)
            read_lines(reader->file, entries);
    }

    json_t *list = json_array();
    const char *key;
    json_t *entry;
    json_object_foreach(entries, key, entry)
        json_array_append(list, entry);
    return list;
}

void
log_add(json_t *entry, const char *key, json_int_t more)
{
    guint64 sum = (guint64)json_integer_value(json_object_get(entry, key)) + (guint64)more;
    json_object_set_new(entry, key, json_integer((json_int_t)sum));
}
