/* The network of an unrestricted Jail's containers: one namespace, laid out as the Jail's own is.
 * They cannot join that one, and the networks that Podman makes lead to link-local addresses and,
 * depending on its settings, to the host's loopback. */
#pragma once

#include <glib.h>

/* Makes it, and mounts it at @path in @podman's mount namespace. Returns as pasta_start does. */
int uplink_start(const char *pasta, const char *path, int podman, GError **error);
