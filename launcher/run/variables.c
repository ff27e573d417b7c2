#include "launcher/run/variables.h"

#include <string.h>

#include "launcher/policy/environment.h"
#include "launcher/policy/sealed.h"
#include "launcher/session/key-command.h"

#define VALUE_SIZE_MAX (64 << 10)

static Secret *
run_command(const Request *request, const VariableEntry *entry, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Secret) output = key_command_run(entry->command, request->places->home,
                                               request->exposure, VALUE_SIZE_MAX, &cause);
    if (output == NULL || strlen((const char *)output->bytes) != output->length)
        return fail_null(
            error,
            "the command of projectEnv's %s gives no value: %s. Try it in your home directory.",
            entry->name, cause != NULL ? cause->message : "it prints a NUL");

    size_t length = output->length;
    while (length > 0 && (output->bytes[length - 1] == '\n' || output->bytes[length - 1] == '\r'))
        length--;
    size_t start = strlen(entry->name) + 1;
    Secret *pair = secret_new(start + length);
    g_snprintf((char *)pair->bytes, start + 1, "%s=", entry->name);
    memcpy(pair->bytes + start, output->bytes, length);
    return pair;
}

bool
variables_run_commands(const Policy *policy, const Request *request, const Session *session,
                       GPtrArray *pairs, GError **error)
{
    g_autoptr(GPtrArray) entries = environment_list_commands(request, session);
    for (unsigned i = 0; i < entries->len; i++) {
        Secret *pair = run_command(request, entries->pdata[i], error);
        if (pair == NULL)
            return false;
        g_ptr_array_add(pairs, pair);
        if (!sealed_check_variable(policy, session, (const char *)pair->bytes, error))
            return false;
    }
    return true;
}
