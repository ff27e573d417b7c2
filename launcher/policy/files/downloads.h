/* What tools have downloaded on the host: Pythons, browsers, versions of Node, hooks' environments.
 * Each is mounted read-only at its own path, in a folder that is the Jail's own and lasts. So the
 * tool finds it, can take its locks, and can download another beside it. */
#pragma once

#include "launcher/host/toolchain.h"
#include "launcher/session/session.h"

/* The Jail's folder for that tool, in its cache. */
#define PRE_COMMIT "pre-commit"

/* Call it after managers_link_caches. */
void downloads_compose(const Toolchain *toolchain, const Request *request, const Session *session);

/* Brings the launch's cache up to date with what the host has gained or lost. */
void downloads_prepare(const Policy *policy, const Request *request, const Session *session);
