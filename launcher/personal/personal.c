#include "launcher/personal/personal.h"

#include "broker/wire.h"
#include "launcher/agents/lay/config.h"
#include "launcher/personal/parts.h"

#define TRIES 3 /* for a set-up that changes while it is copied */

static bool
lie_in(const GPtrArray *changes, const Project *project)
{
    for (unsigned i = 0; i < changes->len; i++)
        if (project == NULL ||
            !path_is_within(((const Link *)changes->pdata[i])->path, project->root))
            return false;
    return true;
}

bool
personal_approve(Ledger *ledger, const Project *own, PersonalAsk *ask, bool is_dry, bool *is_behind,
                 GError **error)
{
    g_autoptr(GPtrArray) changes = ledger_list_changes(ledger);
    *is_behind = changes->len > 0 && lie_in(changes, own);
    if (changes->len > 0 && !*is_behind && (is_dry || ask == NULL || !ask(changes))) {
        const Link *first = changes->pdata[0];
        return fail_with(
            error,
            "your set-up is not as you last approved it, where a Jail could have written: %s is %s%s. Check that, and undo it or run: slop approve",
            first->path, first->text, changes->len > 1 ? ", among others" : "");
    }
    return is_dry || *is_behind || ledger_save(ledger, error);
}

static bool
refresh(Personal *personal, const Request *request, PersonalAsk *ask, GError **error)
{
    const Places *places = request->places;
    const Config *user = request->settings->user;
    bool is_current = false;
    json_decref(personal->summary);
    personal->summary = copy_find(places, personal->agent, user, &is_current);
    if (is_current && parts_keys_hold(places, personal->agent, personal->summary))
        return true;

    g_autoptr(Inventory) inventory = parts_find(places, personal->agent, error);
    if (inventory == NULL)
        return false;
    bool has_copy = personal->summary != NULL;
    bool is_empty = !has_copy && json_array_size(json_object_get(inventory->summary, "parts")) == 0;
    if (!personal_approve(inventory->ledger, has_copy ? request->project : NULL, ask,
                          request->is_dry || is_empty, &personal->is_behind, error))
        return false;
    if (personal->is_behind)
        return true;

    bool is_dry = request->is_dry || is_empty;
    g_autofd int lock = is_dry ? -1 : copy_lock(places, personal->agent, error);
    json_decref(personal->summary);
    personal->summary = json_incref(inventory->summary);
    return (is_dry || lock >= 0) && copy_update(inventory, user, is_dry, error);
}

static void
inherit(Personal *personal)
{
    g_autofree char *path = g_build_filename(PERSONAL_INHERITED, personal->agent->name, NULL);
    personal->summary = json_load_file(path, 0, NULL);
    personal->copy = g_build_filename(LAY_COPIES, personal->agent->name, NULL);
}

static Personal *
personal_new(const Agent *agent)
{
    Personal *personal = g_new(Personal, 1);
    *personal =
        (Personal){agent, .settings = json_object(), .came = g_ptr_array_new_with_free_func(g_free),
                   .lacks = link_list_new()};
    return personal;
}

Personal *
personal_new_refused(const Agent *agent, const char *reason)
{
    Personal *personal = personal_new(agent);
    personal->summary = json_pack("{so}", "refusal", wire_text_new(reason));
    return personal;
}

Personal *
personal_load(const Request *request, const Agent *agent, PersonalAsk *ask, GError **error)
{
    g_autoptr(Personal) personal = personal_new(agent);
    if (request->places->outer != NULL) {
        inherit(personal);
        const char *refusal = json_string_value(json_object_get(personal->summary, "refusal"));
        if (refusal != NULL)
            return fail_null(error, "%s (That is outside, and this Jail must then start anew.)",
                             refusal);
    } else {
        personal->copy = copy_folder(request->places, agent);
        g_autoptr(GError) failure = NULL;
        for (int tries = 1; !refresh(personal, request, ask, &failure); tries++) {
            if (tries == TRIES || !g_error_matches(failure, SLOP_ERROR, ERROR_STALE))
                return fail_null(error, "%s", failure->message);
            g_clear_error(&failure);
        }
    }
    if (host_type(personal->copy) != S_IFDIR)
        g_clear_pointer(&personal->copy, g_free);
    return g_steal_pointer(&personal);
}

void
personal_free(Personal *personal)
{
    json_decref(personal->summary);
    json_decref(personal->settings);
    g_free(personal->copy);
    g_ptr_array_unref(personal->came);
    g_ptr_array_unref(personal->lacks);
    g_free(personal);
}
