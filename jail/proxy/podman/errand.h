/* Doing one thing in another mount namespace. The Jail's and Podman's belong to different user
 * namespaces, and no process can leave one of those, so each errand is a child. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ERRAND_SECONDS 10

/* Runs with every capability there. Its working directory is the host's /proc/self/fd, by which
 * descriptors have names. It may set @result to a descriptor. */
typedef bool Errand(const void *data, int *result, GError **error);

/* Sets @result, unless that is NULL, to the errand's descriptor, which the caller owns. */
bool errand_run(int namespace, Errand *errand, const void *data, int *result, GError **error);

/* Sets @error to say, with errno, that this process cannot do @what. Returns false. */
bool errand_fail(GError **error, const char *what);
