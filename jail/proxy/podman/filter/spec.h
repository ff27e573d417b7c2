/* What a new container may be: Podman's SpecGenerator, as far as it is known to be harmless. What
 * is asked for is hostile. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *launch;  /* its name, which its containers have in a label */
    const char *staging; /* see ../staging.h */
    bool has_network;
} FilterConf;

/* What to ask Podman for, in place of @asked. It takes a slot, whose paths stand in the place of
 * the Jail's. The caller owns it. */
json_t *spec_rebuild(const FilterConf *filter, const json_t *asked, GError **error);
