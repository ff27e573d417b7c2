/* Running a parser on hostile bytes, in a child that can do nothing but compute. */
#pragma once

#include <glib.h>

/* Returns text, or NULL with @error set. It cannot open anything. */
typedef char *ConfinedWork(const void *data, GError **error);

/* What @work returns, which is not trusted and which the caller owns. The child is a copy of this
 * process less its environment, its descriptors and its Secrets. @subject is what an error calls
 * the input. */
char *confined_call(ConfinedWork *work, const void *data, const char *subject, GError **error);
