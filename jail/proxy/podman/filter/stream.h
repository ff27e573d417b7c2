/* Bytes on sockets that do not block. A @deadline is a monotonic time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

gint64 stream_deadline(int seconds);

/* How many bytes it has read: 0 at the end, and -1 on failure or at the deadline. */
gssize stream_read(int fd, char *bytes, size_t size, gint64 deadline);

bool podman_stream_write(int fd, const char *bytes, size_t length, gint64 deadline);

/* Copies the reply from @server to @client, for as long as both stay. If the request @has_input and
 * the reply accepts it, also copies the other way. */
void stream_relay(int server, int client, bool has_input);

/* The status in a reply that starts with these bytes, or 0. */
int stream_status(const char *bytes, size_t length);
