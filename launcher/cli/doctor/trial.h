/* Trying a bubblewrap out, with no environment and a time limit. The caller vouches for @program,
 * and owns what is returned. */
#pragma once

#include <stdbool.h>

/* Of the options in jail/start/frame.c, the one that bubblewrap got last. */
#define TRIAL_NEWEST_OPTION "--disable-userns"

/* Its version; or NULL if it does not answer as bubblewrap does. */
char *trial_version(const char *program);

/* Whether it has the options that a launch uses. A distribution may have added them to an old one.
 */
bool trial_has_options(const char *program);

/* Makes a Jail's namespaces. Returns NULL if that works, and otherwise the complaint. */
char *trial_namespaces(const char *program);
