/* Routing: what could send a launch's work under another credential than its Account's, or to
 * another provider. The rules here are as in agents/preflight/rules.h. */
#pragma once

#include "jail/policy.h"
#include "launcher/session/session.h"

/* Adds a rule to an array that owns its strings, and has a NULL after them. */
void routing_add(GPtrArray *rules, const char *format, ...) G_GNUC_PRINTF(2, 3);
GPtrArray *routing_new_rules(void);

/* Forbids each header that names a credential, where @start and its name make a key. */
void routing_forbid_headers(GPtrArray *rules, const Session *session, const char *start);

/* Exempts the settings @key whose value is a URL of the launch's own provider. */
void routing_exempt_own_urls(GPtrArray *rules, const Session *session, const char *key);

/* Forbids the variables that choose a provider or a credential, with @start before their names. */
void routing_forbid_variables(GPtrArray *rules, const Request *request, const Session *session,
                              const char *start);

/* Of those, the ones that choose a provider. */
void routing_forbid_routes(GPtrArray *rules, const Request *request, const Session *session,
                           const char *start);

/* Likewise for a proxy, which could read what is sent. */
void routing_forbid_proxies(GPtrArray *rules, const char *start);

/* Rules for the variables that the launch must not be given. The caller owns them. */
GPtrArray *routing_list_reserved(const Request *request, const Session *session);

/* A NULL @value is not known yet. */
bool routing_forbids(const GPtrArray *rules, const char *key, const char *value);

/* Without an Account, refuses an exported variable that chooses a provider, unless @policy has one
 * of that name. */
bool routing_check_exported(const Policy *policy, const Request *request, const Session *session,
                            GError **error);

/* The exported variables that would have chosen a provider or a credential, and that @policy lacks.
 * The caller owns the text, which may be empty. */
char *routing_list_ignored(const Policy *policy, const Request *request, const Session *session);

/* Where the key of an Account goes, as most clients spell it; NULL if it has no key, or the user
 * has not said. The caller owns it. */
char *routing_base_url(const Session *session);
