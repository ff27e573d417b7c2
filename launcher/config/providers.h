/* The key "providers": those that the user describes. */
#pragma once

#include "accounts/provider.h"
#include "launcher/config/document.h"

/* A table of Providers by name, which owns them, and its reader. */
GHashTable *providers_table_new(void);
NodeReader providers_read;
