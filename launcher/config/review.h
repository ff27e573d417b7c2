/* Showing what a project's file would grant. Until the user accepts it, the file is a Jail's bytes,
 * so it is parsed in a confined child. */
#pragma once

#include "accounts/project.h"
#include "launcher/host/places.h"

/* Prints the grants of @text, the content of the project's file or NULL, on standard error, and any
 * choice of Accounts that it would undo. Refuses a malformed file. */
bool review_show(const Places *places, const Project *project, GBytes *text, GError **error);
