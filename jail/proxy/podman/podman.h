/* Finding the Podman behind a socket. */
#pragma once

#include <glib.h>

/* The mount namespace in which it resolves the sources of mounts; or -1, unless it is this user's
 * own rootless Podman. The caller owns it. */
int podman_open_mounts(const char *socket, GError **error);
