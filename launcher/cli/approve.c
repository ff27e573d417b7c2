/* slop approve. */
#include "launcher/cli/verbs.h"

#include "launcher/run/personal.h"

static int
verb_approve(const Call *call, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (char **word = call->words; *word != NULL; word++) {
        g_autofree char *path = g_canonicalize_filename(*word, NULL);
        g_ptr_array_add(paths, path_real(path));
    }

    if (personal_approve_all(call->places, paths, error))
        say("Approved, for all projects.");
    else if (*error == NULL && paths->len > 0)
        fail_with(error, "your set-up is kept from no such path. See: slop validate --as AGENT");
    else if (*error == NULL)
        say("Your set-up is as you last approved it.");
    return *error == NULL ? 0 : -1;
}

const Verb approve_verbs[] = {
    {"approve", NULL, verb_approve, OPERANDS_ANY, 0, "[PATH...]",
     "Lists what has changed in your set-up of the agents and git where a Jail could have written, "
     "and approves it for all projects. A link or an import there leads out of its project only to "
     "a `PATH` that you name.",
     "  slop approve [PATH...]               Approve a change that a Jail could have made to your set-up\n"},
    {0},
};
