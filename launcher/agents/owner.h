/* Finding whose a login is, in what the agents record. The files are hostile, so call this only in
 * a confined process. */
#pragma once

#include <jansson.h>

/* The owner, as in accounts/owner.h, that an agent's credential file or its owner_file names; empty
 * if it names none. The caller owns it. */
char *owner_find(json_t *file);
