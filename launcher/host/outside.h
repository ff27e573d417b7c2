/* Running programs outside any Jail, with nothing that a Jail could have written in their way. */
#pragma once

#include "launcher/host/exposure.h"

/* Whether @path is absolute, and a Jail could have had a say in it. */
bool outside_is_tainted(Exposure *exposure, const char *path);

/* This process's environment, less such paths. The caller owns it. */
GStrv outside_environment(Exposure *exposure);

/* The text of the plain file @path, if it has at most @limit bytes and is not tainted; or NULL. */
char *outside_read(Exposure *exposure, const char *path, size_t limit);
