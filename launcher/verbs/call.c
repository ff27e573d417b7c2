/* What several verbs do with their Call. */
#include "launcher/verbs/verbs.h"

#include "accounts/account.h"
#include "launcher/error.h"

const char *
call_account(const Call *call, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    if (account_check_name(call->words[0] != NULL ? call->words[0] : "", &flaw))
        return call->words[0];
    g_set_error_literal(error, LAUNCHER_ERROR, ERROR_MISUSE, flaw->message);
    return NULL;
}

void
call_list(const Call *call, const json_t *rows, const Column *columns)
{
    if (options_has(call->options, OPTION_JSON))
        say_json(rows);
    else
        say_table(rows, columns);
}
