/* Providers: who issues an Account's credential, and so where it goes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PROVIDER_DEFAULT "anthropic"

/* What it takes to keep a key out of the Jail. */
typedef struct {
    const char *host; /* NULL if that is not known */
    uint16_t port;
    const char *base_path;      /* that the routes of most clients follow */
    const char *url_variable;   /* where its own clients take a base URL, */
    const char *variable_path;  /* and the path that they expect in it */
    const char *const *headers; /* these two as in jail/proxy/credential/provider.h */
    const char *const *routes;
    const char *const *ranges; /* of addresses that are its own; or NULL */

    /* Where its own clients take more headers, and patterns of the variables that name another
     * credential or payer. Either may be NULL. */
    const char *headers_variable;
    const char *const *payer_variables;

    /* The shape of a key. */
    const char *key_start;
    const char *key_end;
    unsigned key_digits;
} ProviderApi;

/* The lists end with NULL. Hosts are Host Whitelist entries. */
typedef struct {
    const char *name;
    const char *key_variable;
    const char *const *hosts;
    const char *const *login_hosts; /* what an OAuth login needs as well */
    const char *const *login_pages; /* how the addresses start that a Jail may have opened */
    ProviderApi api;
} Provider;

/* The built-in provider called @name, or NULL. */
const Provider *provider_find(const char *name);

/* Whether it is built in, or the user gave its baseUrl. Otherwise its path is a guess. */
bool provider_has_base_url(const Provider *provider);

/* The URL of @path at its host, which must be known. The caller owns it. */
char *provider_url(const Provider *provider, const char *path);

/* Their names, for a message. The caller owns the text. */
char *provider_names(void);

/* For a provider that the user describes: the API of the built-in one with this key's @variable, or
 * else the usual one; and the routes of inference below a base path. */
const ProviderApi *provider_api_like(const char *variable);
extern const char *const provider_usual_routes[];
