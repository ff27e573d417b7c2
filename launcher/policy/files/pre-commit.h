/* pre-commit finds an environment only by a row in its database, which it also writes. So the
 * Jail's own database gets the rows of the host's environments, from slop-pre-commit. */
#pragma once

#include "launcher/session/session.h"

/* The Jail's folder for it, in its cache. */
#define PRE_COMMIT "pre-commit"

/* @downloads are the Policy's, and @cache is the launch's. Returns false after a warning. */
bool pre_commit_update(const Request *request, const Session *session, const GPtrArray *downloads,
                       int cache);
