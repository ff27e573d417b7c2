/* Providers: who issues an Account's credential, and so where it goes. */
#pragma once

#include <glib.h>

#define PROVIDER_DEFAULT "anthropic"

typedef struct {
    const char *name;
    const char *key_variable;
    const char *const *hosts; /* Host Whitelist entries; ends with NULL */
} Provider;

/* The provider called @name, or NULL with @error naming the known ones. */
const Provider *provider_find(const char *name, GError **error);
