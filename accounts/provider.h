/* Providers: who issues an Account's credential, and so where it goes. */
#pragma once

#include <glib.h>

#define PROVIDER_DEFAULT "anthropic"

/* The lists end with NULL. Hosts are Host Whitelist entries. */
typedef struct {
    const char *name;
    const char *key_variable;
    const char *const *hosts;
    const char *const *login_hosts; /* what an OAuth login needs as well */
    const char *const *login_pages; /* how the addresses start that a Jail may have opened */
} Provider;

/* The built-in provider called @name, or NULL. */
const Provider *provider_find(const char *name);

/* Their names, for a message. The caller owns the text. */
char *provider_names(void);
