/* Preparing the launch's own cache, which lasts between launches, for what the Policy puts there. A
 * Jail has written all that is in it, so no link is followed and nothing is parsed here. */
#pragma once

#include "launcher/session/session.h"

/* Makes the folders of the Policy's caches. */
bool cache_create_folders(const Policy *policy, const State *state, GError **error);

/* Brings it up to date with the downloads that the host has gained or lost. */
void cache_update_downloads(const Policy *policy, const Request *request, const Session *session);
