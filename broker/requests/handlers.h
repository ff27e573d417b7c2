/* The handlers of the requests in broker/requests.h, and what they share. A handler fills in
 * @reply, or returns false with @error set. */
#pragma once

#include "broker/broker.h"

typedef bool Handler(Broker *broker, const Message *request, Message *reply, GError **error);

Handler handle_launch, handle_rejoin, handle_release, handle_launches, handle_projects;
Handler handle_add, handle_declare, handle_list, handle_show, handle_default, handle_seal,
    handle_remove;
Handler handle_settle, handle_import, handle_logout, handle_generations, handle_restore;
Handler handle_vault, handle_unlock, handle_lock, handle_rekey;
Handler handle_probe, handle_endpoints;

/* Returns false. */
bool request_refuse(const char *key, GError **error);

/* The name at @key, checked as an Account's is, since it may become part of a path; or NULL. */
const char *request_name(const Message *request, const char *key, GError **error);

/* The Account at "name", which the caller owns; or NULL. */
Account *request_account(Broker *broker, const Message *request, GError **error);
