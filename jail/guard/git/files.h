/* The files of a git directory whose content is checked: a config, the index, and HEAD. */
#pragma once

#include "jail/guard/git/spot.h"

/* Puts a copy of @source at @spot, if a Jail may. The Jail may still hold @source open, so only
 * what was read and checked is written. A lock is taken for the index's. */
CallResult git_files_put(const Spot *spot, const Spot *source);

/* The same for the text of a config, whose @source may be NULL. What the user's git must not get
 * goes to the Jail's layer. */
CallResult git_files_put_config(const Spot *spot, const GString *given, const Spot *source);

CallResult git_files_refuse(const char *what, const char *reason, const char *advice);
