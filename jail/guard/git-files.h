/* The files of a git directory whose content is checked: a config, the index, and HEAD. */
#pragma once

#include "jail/guard/git-spot.h"

/* Puts a copy of @source at @spot, if a Jail may. The Jail may still hold @source open, so only
 * what was read and checked is written. A lock is taken for the index's. */
CallResult git_files_put(const Spot *spot, const Spot *source);

CallResult git_files_refuse(const char *what, const char *reason, const char *advice);
