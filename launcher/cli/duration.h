/* Lengths of time as the user writes them: 90s, 30m, 1h, 2d, 1w, 1h30m. */
#pragma once

#include <glib.h>

/* The seconds in @text, or 0 with @error naming @option. */
gint64 duration_parse(const char *option, const char *text, GError **error);
