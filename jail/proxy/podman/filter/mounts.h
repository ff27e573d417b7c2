/* A new container's mounts. */
#pragma once

#include <jansson.h>

#include "jail/proxy/podman/filter/filter.h"

/* Checks the mounts and volumes in @spec, which has been rebuilt, and puts a slot's paths in the
 * place of the Jail's. Returns the slot's number, or 0. */
unsigned mounts_pin(const Filter *filter, json_t *spec, GError **error);
