/* Reading the log that Gates write, as jail/net/outer/log.h describes it. */
#pragma once

#include <glib.h>
#include <jansson.h>

typedef struct LogReader LogReader;

LogReader *log_reader_new(const char *path);
void log_reader_free(LogReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogReader, log_reader_free)

/* The entries that were written since the last call, oldest first, as an array that the caller
 * owns. The lines of one launch, host, port, verdict and reason are added up, and have the last
 * "time" and the "first". A damaged line is passed over. */
json_t *log_reader_next(LogReader *reader, GError **error);

/* Adds @more to the number at @key, which wraps round if a damaged log makes it overflow. */
void log_add(json_t *entry, const char *key, json_int_t more);
