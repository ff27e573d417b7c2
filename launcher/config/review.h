/* Showing what a project's file would grant. Until the user accepts it, the file is a Jail's bytes,
 * so it is parsed in a confined child. */
#pragma once

#include "launcher/places.h"

/* Prints the grants of @text, the content of @path, on standard error. Refuses a malformed file. */
bool review_show(const Places *places, const char *path, GBytes *text, GError **error);
