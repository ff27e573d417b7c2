/* Making an Identity: matching an Account's provider with those that an agent works with. */
#pragma once

#include "launcher/config/config.h"

/* A NULL @account is the shared login. Refuses an Account that @agent cannot use. @user is the
 * user's configuration, which must outlive the result. */
Identity *identity_new(const Agent *agent, const Account *account, const Config *user,
                       GError **error);

/* That of a launch with no Account: all the agent's providers, and no key. */
Identity *identity_new_anonymous(const Agent *agent);

void identity_free(Identity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)

/* Refuses a provider that is neither built in nor described by the user. */
bool identity_check_provider(const Account *account, const Config *user, GError **error);
