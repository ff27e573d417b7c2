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

/* The lists end with NULL. Hosts are Host Whitelist entries. In a cloud's host, hosts and routes,
 * {region} and {project} stand for an Account's; session/identity.h fills them in. */
typedef struct {
    const char *name;
    const char *key_variable;
    const char *const *key_aliases; /* where some clients take the same key; or NULL */
    const char *token_start;        /* of a subscription's long-lived token; or NULL */
    const char *const *hosts;
    const char *const *login_hosts;   /* what an OAuth login needs as well */
    const char *const *login_pages;   /* how the addresses start that a Jail may have opened */
    const char *const *sign_in_hosts; /* what only slop accounts login gets; or NULL */
    ProviderApi api;

    /* A cloud's; otherwise all NULL. */
    const char *region_variable;
    const char *usual_region;
    const char *region_pattern; /* any other word might lead to a host that is not its own */
    char *(*find_host)(const char *region); /* if its regions follow no one pattern */
    bool has_projects;

    bool is_described; /* by the user */
    /* The shared login does not reach it. It was built in after 0.1.0, so a provider of its name
     * that the user describes takes its place. */
    bool needs_account;
} Provider;

/* The built-in provider called @name, or NULL. */
const Provider *provider_find(const char *name);

/* Whether it is built in, or the user gave its baseUrl. Otherwise its path is a guess. */
bool provider_has_base_url(const Provider *provider);

/* The URL of @path at its host, which must be known. The caller owns it. */
char *provider_url(const Provider *provider, const char *path);

/* Their names, for a message; without @all, only those that need no Account. The caller owns it. */
char *provider_names(bool all);

/* For a provider that the user describes: the built-in one with this key's @variable, or NULL; its
 * API, or else the usual one; and the routes of inference below a base path. */
const Provider *provider_like(const char *variable);
const ProviderApi *provider_api_like(const char *variable);
extern const char *const provider_usual_routes[];
