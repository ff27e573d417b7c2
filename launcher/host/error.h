#pragma once

#include <glib.h>

#define LAUNCHER_ERROR g_quark_from_static_string("slop-launcher")

/* What decides the exit status. An error of any other domain is a failure. */
enum {
    ERROR_FAILED,
    ERROR_MISUSE,
    ERROR_NOT_FOUND,
    ERROR_NO_VERB, /* a misuse, even though it looked like a launch */
};
