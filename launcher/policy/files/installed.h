/* What the user has installed beside the programs on PATH. None of it is writable inside. */
#pragma once

#include "launcher/host/toolchain.h"
#include "launcher/session/session.h"

/* The Jail's folder for that tool, in its cache. */
#define PRE_COMMIT "pre-commit"

/* The terminal's entry, and the user's fonts. */
void looks_compose(const Toolchain *toolchain);

/* What tools have downloaded: Pythons, browsers, versions of Node, hooks' environments. Each is
 * mounted at its own path, in a folder that is the Jail's own and lasts. So the tool finds it, can
 * take its locks, and can download another beside it. Call it after managers_link_caches. */
void downloads_compose(const Toolchain *toolchain, const Request *request, const Session *session);

/* The interpreters of the project's Python environments. A Jail can write those, so one is mounted
 * only if it lies where a known manager installs them. Otherwise this warns, and locks the
 * environment, which uv would delete and make anew. Call it after all other grants. */
void venv_compose(const Toolchain *toolchain, const Request *request);
