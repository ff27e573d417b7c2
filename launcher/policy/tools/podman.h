/* The key tools.podman. */
#pragma once

#include "launcher/session/session.h"

/* Call it once the Policy has its files, its environment and its Sandbox. */
bool podman_compose(Policy *policy, const Request *request, const Session *session, GError **error);
