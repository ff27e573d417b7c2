/* The tokens that providers issue, by their form. Any thread may ask. */
#pragma once

#include <stddef.h>

/* A few persistent words for a token in these bytes, or NULL. */
const char *tokens_find(const char *bytes, size_t length);
