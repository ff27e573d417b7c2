/* In a launch by root, keeping the Jail from what not every user may read in the system's trees.
 * Without capabilities it is still uid 0, and so the owner of a file with mode 0600.
 *
 * Each tree is mounted again with its owners unmapped. The kernel then takes the Jail for any other
 * user there, at each access and at no cost. That needs CAP_SYS_ADMIN on the host and filesystems
 * that support it; a container has neither. There the whole tree is searched at each launch, and
 * what is found is masked. No cache would do: a chmod changes no folder's time. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Gives each Step of @plan that is_roots its mount, or adds masks below it. For the builder, while
 * it is still in the host's namespaces. */
bool root_only_exclude(GPtrArray *plan, GError **error);
