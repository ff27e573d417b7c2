/* Routing: the variables that could send a launch's work under another credential than its
 * Account's, or to another provider. The rules here are as in agents/preflight/rules.h. */
#pragma once

#include "launcher/session/session.h"

/* The first part of a Setup, from which rules are made. It borrows from its arguments. */
Setup routing_describe(const Request *request, const Session *session);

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
