/* What a new container may be: Podman's SpecGenerator, as far as it is known to be harmless. */
#pragma once

#include <jansson.h>

#include "jail/proxy/podman/filter/filter.h"

/* What to ask Podman for, in place of @asked. The caller owns it. */
json_t *spec_rebuild(const Filter *filter, const json_t *asked, GError **error);
