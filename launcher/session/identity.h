/* Making an Identity: matching an Account's provider with those that an agent works with. */
#pragma once

#include "launcher/config/request.h"
#include "vault/secret.h"

/* A NULL @account is the shared login. Refuses an Account that the agent cannot use. @request must
 * outlive the result. */
Identity *identity_new(const Request *request, const Account *account, GError **error);

/* That of a launch with no Account: all the agent's usual providers, and no key. */
Identity *identity_new_anonymous(const Agent *agent);

/* Once the @key is known: if it is a subscription's token, has it go where @agent takes one. */
bool identity_meet_key(Identity *identity, const Agent *agent, const Account *account,
                       const Secret *key, GError **error);

void identity_free(Identity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Identity, identity_free)

/* For an @account that is being added: gives one for a built-in cloud a region, if it has none. */
void identity_complete_account(Account *account, const Config *user);

/* Refuses a provider that is neither built in nor described by the user, or that does not go with
 * the rest of @account. */
bool identity_check_provider(const Account *account, const Config *user, GError **error);

/* Refuses to have the relay send a subscription's token. */
bool identity_check_sealed_key(const Account *account, const Secret *key, GError **error);
