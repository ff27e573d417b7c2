/* Reaching the user's running launches from another terminal. run/grants.h says what a launcher may
 * be asked. The caller owns what these return. */
#pragma once

#include "launcher/cli/call.h"

/* The folder that has their launch directories. */
char *running_find_folder(const Call *call, GError **error);

/* Those directories. Some of their launches may have ended. */
GStrv running_list(const Call *call, GError **error);

/* Its launcher's, as slop ps shows it. */
int running_pid(const char *launch_dir);

/* The launcher's reply to @verb, with the keys in @more unless that is NULL. A refusal is an error.
 * So is a launch that has ended, with ERROR_STALE. */
GString *running_ask(const char *launch_dir, const char *verb, const GString *more, GError **error);
