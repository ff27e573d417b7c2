/* What the user has installed beside the programs on PATH. None of it is writable inside. */
#pragma once

#include "launcher/host/toolchain.h"
#include "launcher/session/session.h"

/* The Jail's folder for that tool, in its cache. */
#define PRE_COMMIT "pre-commit"

/* Copies the variables by which version managers and Nix find their installations, and grants
 * those. */
void managers_compose(const Toolchain *toolchain, const Request *request);

/* The launch's own cache, the terminal's entry, the user's fonts, and what tools have downloaded:
 * Pythons, browsers, versions of Node, hooks' environments. Call it after the other grants. */
void installed_compose(Policy *policy, const Request *request, const Session *session);

/* Its last part: the interpreters of the project's Python environments. A Jail can write those, so
 * one is mounted only if it lies where a known manager installs them. Otherwise this warns, and
 * locks the environment, which uv would delete and make anew. */
void venv_compose(const Toolchain *toolchain, const Request *request);
