#include "broker/requests/handlers.h"

bool
request_refuse(const char *key, GError **error)
{
    return fail_with(error, "the broker got a request with a bad \"%s\".", key);
}

const char *
request_name(const Message *request, const char *key, GError **error)
{
    const char *name = message_text(request, key);
    return account_check_name(name != NULL ? name : "", error) ? name : NULL;
}

Account *
request_account(Broker *broker, const Message *request, GError **error)
{
    const char *name = request_name(request, "name", error);
    Account *account = NULL;
    if (name != NULL && registry_find(broker->vault.registry, name, &account, error) &&
        account == NULL)
        fail_with(error, "there is no Account %s. See: slop accounts list", name);
    return account;
}
