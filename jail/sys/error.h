#pragma once

#include <glib.h>

#define JAIL_ERROR g_quark_from_static_string("slop-jail")

/* The code is 0, but for a start that may succeed if it is tried again. */
#define JAIL_ERROR_STALE 1
