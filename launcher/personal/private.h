/* What no link, import or setting of a set-up brings into a Jail: credentials, slop's own files,
 * and what agents have recorded of other projects. */
#pragma once

#include "launcher/host/places.h"

/* Whether the @real path is such a thing, or a folder around an agent's own. The first call's
 * @places count for the whole process. */
bool private_holds(const Places *places, const char *real);
