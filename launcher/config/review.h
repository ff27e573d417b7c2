/* What a project's file would grant, by the trust column of keys.h. Until the user accepts it, the
 * file is a Jail's bytes, so it is parsed in a confined child. */
#pragma once

#include "accounts/project.h"
#include "launcher/host/places.h"

/* A line for each grant of @text, the project's file or NULL, and for each choice of Accounts that
 * it would undo; or NULL if it is malformed. @registered has the registry's Accounts by name. The
 * caller owns the lines, and must escape them: they are the child's. */
GStrv review_describe(const Places *places, const Project *project, GBytes *text,
                      const json_t *registered, GError **error);
