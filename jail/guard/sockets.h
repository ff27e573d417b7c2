/* The host's servers that clients reach by a Unix socket unless they are told otherwise. A Jail has
 * no such socket, and the client then says only that the server is not running. */
#pragma once

/* What the caller is told if it connects to such a @path, or NULL. The caller owns it. */
char *sockets_explain(const char *path);
