/* A launch's own containers. They are known by a label, which the filter sets and no Jail can.
 * The names that it is given are the Jail's, and have passed name_is_plain. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define OWNED_PREFIX "slop."
#define OWNED_LAUNCH OWNED_PREFIX "launch"
#define OWNED_SLOT OWNED_PREFIX "berth" /* the number of its slot; see ../staging.h */

/* The full id of the container @name, if it is this @launch's. The caller owns it. Sets @slot, if
 * it is given. */
char *owned_find_container(const char *launch, const char *name, unsigned *slot, GError **error);

/* Likewise for a command that is run in one. */
char *owned_find_exec(const char *launch, const char *name, GError **error);

/* Narrows the filters in @query, which is as in service.h, to them. */
void owned_narrow(const char *launch, json_t *query);

/* As Podman lists them for @query, which is narrowed; all of them for NULL. The caller owns it. */
json_t *owned_list(const char *launch, json_t *query, GError **error);

/* Kills and removes them, with their volumes. Returns whether none is left. */
bool owned_remove_all(const char *launch);
