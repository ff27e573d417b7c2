/* The files of a git directory whose content is checked: a config, the index, and HEAD. What the
 * Jail wrote is hostile. The caller holds the lock of repositories.h. */
#pragma once

#include "jail/guard/git/location.h"

/* Puts a copy of @source at @where, if a Jail may. The Jail may still hold @source open, so only
 * what was read and checked is written. A lock is taken for the index's. */
CallResult git_files_put(const GitLocation *where, const GitLocation *source);

/* The same for the text of a config, whose @source may be NULL. What the user's git must not get
 * goes to the Jail's layer. */
CallResult git_files_put_config(const GitLocation *where, const GString *given,
                                const GitLocation *source);

CallResult git_files_refuse(const char *what, const char *reason, const char *advice);
