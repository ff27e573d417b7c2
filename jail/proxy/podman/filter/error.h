/* Why a request for Podman has failed. In both domains, the code is the status of the reply. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FILTER_ERROR g_quark_from_static_string("slop-podman-filter")
#define PODMAN_ERROR g_quark_from_static_string("slop-podman") /* in Podman's own words */

#define STATUS_BLOCKED 403
#define STATUS_NO_ANSWER 502

/* Sets @error to a refusal, and is false. */
#define filter_refuse(error, ...)                                                                  \
    (g_set_error(error, FILTER_ERROR, STATUS_BLOCKED, __VA_ARGS__), false)
