/* What version managers, Nix and package managers need beyond the folders on PATH. */
#pragma once

#include "accounts/state.h"
#include "launcher/config/request.h"
#include "launcher/host/toolchain.h"

/* Copies the variables by which they find their installations, and grants those. */
void managers_compose(const Toolchain *toolchain, const Request *request);

/* Puts the launch's own cache, which lasts, at ~/.cache, and folders of it where other caches lie.
 */
void managers_link_caches(Policy *policy, const State *state);

/* What projectEnv or passEnv has set stands. @value may be NULL. */
void managers_offer_variable(Policy *policy, const char *name, const char *value);
