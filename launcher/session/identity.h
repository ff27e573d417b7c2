/* What an agent needs in order to use an Account: where its key goes, and which hosts it reaches.
 */
#pragma once

#include "launcher/config/config.h"

typedef struct {
    const char *key_variable; /* NULL unless it is an API key */
    const Provider *provider; /* likewise */
    const Support *login;     /* NULL for an API key */
    GPtrArray *hosts;         /* borrowed strings, and then NULL */
    GPtrArray *login_pages;   /* likewise */
    GPtrArray *providers;     /* likewise: the built-in ones that it is for */
} Identity;

/* A NULL @account is the shared login. Refuses an Account that @agent cannot use. @user is the
 * user's configuration, which must outlive the result. */
Identity *identity_new(const Agent *agent, const Account *account, const Config *user,
                       GError **error);
void identity_free(Identity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)

/* Refuses a provider that is neither built in nor described by the user. */
bool identity_check_provider(const Account *account, const Config *user, GError **error);
