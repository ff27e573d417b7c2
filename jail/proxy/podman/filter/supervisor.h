/* What a worker asks of the keeper, over the channel at CHANNEL_FD. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A connection to Podman, which does not block; or -1. */
int keeper_dial(GError **error);

/* The number of a new berth, or 0. ../berths.h describes @request. A worker gets one at most. */
unsigned keeper_take_berth(const GString *request, GError **error);

/* Whether the container at @berth may be started now. */
bool keeper_permits_start(unsigned berth, GError **error);

/* Has a refusal reported when the launch ends. */
void keeper_report(const char *reason);
