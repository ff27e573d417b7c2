/* The key tools.podman. */
#pragma once

#include "jail/policy.h"
#include "launcher/session/launch.h"

/* Call it once the Policy has its files, its environment and its Sandbox. */
bool podman_compose(Policy *policy, const Launch *launch, GError **error);
