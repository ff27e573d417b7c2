/* What a worker asks of the supervisor, which it trusts, over the channel at CHANNEL_FD. */
#pragma once

#include "jail/proxy/podman/filter/error.h"

/* A connection to Podman, which does not block; or -1. */
int supervisor_dial(GError **error);

/* The number of a new slot, or 0. ../staging.h describes @request. A worker gets one at most. */
unsigned supervisor_take_slot(const GString *request, GError **error);

/* Whether the container at @slot may be started now. */
bool supervisor_permits_start(unsigned slot, GError **error);

/* Has a refusal reported when the launch ends. */
void supervisor_report(const char *reason);
