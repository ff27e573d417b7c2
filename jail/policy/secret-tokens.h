/* The tokens that providers issue, by their form. Any thread may ask. */
#pragma once

#include <stddef.h>

/* What kind of token these bytes hold, as a static text; or NULL. */
const char *tokens_find(const char *bytes, size_t length);
