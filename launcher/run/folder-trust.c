#include "launcher/run/folder-trust.h"

#include <string.h>

#include "launcher/host/say.h"
#include "launcher/policy/folder-trust.h"

bool
folder_trust_ask(const Request *request, const Session *session, GError **error)
{
    g_autoptr(GPtrArray) found = say_can_ask() ? folder_trust_list(request, session) : NULL;
    if (found == NULL || found->len == 0)
        return true;

    say("These files can have %s run programs, in the Jail and with its credential:",
        request->agent->name);
    for (unsigned i = 0; i < MIN(found->len, FOLDER_TRUST_NAMES_MAX); i++)
        say("  %s", (const char *)found->pdata[i] + strlen(request->project->root) + 1);
    if (found->len > FOLDER_TRUST_NAMES_MAX)
        say("  and more");
    if (!say_confirm("Do you trust this folder?"))
        return fail_with(
            error,
            "this folder is not trusted. Read those files or move them away, and launch again.");

    g_autofree char *record = folder_trust_record(request);
    g_autofree char *folder = g_path_get_dirname(record);
    g_mkdir_with_parents(folder, 0700);
    return g_file_set_contents_full(record, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error);
}
