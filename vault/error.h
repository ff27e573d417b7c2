/* The errors of all of slop. Each is a whole sentence for the user, with the cause and the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SLOP_ERROR g_quark_from_static_string("slop")

enum {
    ERROR_FAILED,
    ERROR_MISUSE, /* these three decide the exit status */
    ERROR_NOT_FOUND,
    ERROR_NO_VERB, /* a misuse, even though it looked like a launch */
    ERROR_STALE,   /* a start that may succeed if it is tried again */
    ERROR_MASKED,  /* one of the agent's settings files is */
};

/* These set @error from a format, and give what the function then returns. */
#define fail_as(code, error, ...) (g_set_error(error, SLOP_ERROR, code, __VA_ARGS__), give_false())
#define fail_with(error, ...) fail_as(ERROR_FAILED, error, __VA_ARGS__)
#define fail_null(error, ...) (fail_with(error, __VA_ARGS__), NULL)
#define fail_negative(error, ...) (fail_with(error, __VA_ARGS__), -1)

/* A call, unlike a constant, may go unused. */
static inline bool
give_false(void)
{
    return false;
}
