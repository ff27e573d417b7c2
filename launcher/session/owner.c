#include "launcher/session/owner.h"

#include <string.h>

#include "accounts/owner.h"
#include "broker/client.h"
#include "jail/control.h"
#include "launcher/agents/owner.h"
#include "launcher/host/say.h"

#define OWNER_FILE_SIZE_MAX (64 << 20)

char *
owner_describe(const json_t *owner)
{
    const char *address = wire_text(owner, "address");
    const char *organisation = wire_text(owner, "organisation");
    return address != NULL && organisation != NULL
               ? g_strdup_printf("%s (%s)", address, organisation)
               : g_strdup(address != NULL ? address : organisation);
}

static char *
describe(const Session *session, const char *which, const char *unnamed)
{
    json_auto_t *owner = owner_to_json(wire_text(session->owners, which));
    char *text = owner_describe(owner);
    return text != NULL ? text : g_strdup(unnamed);
}

/* A clause, or NULL if there is no change. */
static char *
describe_change(const Session *session, const Request *request)
{
    if (session->owners == NULL ||
        owner_equal(wire_text(session->owners, "accepted"), wire_text(session->owners, "current")))
        return NULL;
    g_autofree char *before = describe(session, "accepted", "its first owner");
    g_autofree char *now = describe(session, "current", "a new login");
    return g_strdup_printf("the %s login of Account %s has changed from %s to %s",
                           request->agent->name, session->account->name, before, now);
}

/* Takes the object @more. */
static json_t *
tell_broker(const Places *places, const char *account, const Agent *agent, json_t *more,
            GError **error)
{
    json_object_update_new(
        more, json_pack("{ss ss ss}", "op", "owner", "name", account, "agent", agent->name));
    g_autoptr(Message) reply = broker_ask_json(&places->broker, more, error);
    return reply != NULL ? json_incref(json_object_get(reply->body, "owners")) : NULL;
}

static char *
find_in_text(const void *text, GError **error)
{
    json_auto_t *file = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    return owner_find(file);
}

json_t *
owner_label(const Places *places, const char *account, const Agent *agent, const char *path,
            bool is_sure)
{
    g_autoptr(GString) text = host_read(path, OWNER_FILE_SIZE_MAX);
    g_autofree char *owner = text != NULL && strstr(text->str, "Uuid") != NULL
                                 ? confined_call(find_in_text, text->str, path, NULL)
                                 : NULL;
    return owner != NULL && owner_is_valid(owner)
               ? tell_broker(places, account, agent,
                             json_pack("{ss sb}", "label", owner, "sure", is_sure), NULL)
               : NULL;
}

static void
label_from_state(Session *session, const Request *request)
{
    json_auto_t *known = owner_to_json(wire_text(session->owners, "current"));
    if (request->is_dry || request->agent->owner_file == NULL ||
        wire_number(session->owners, "generation") == 0 ||
        (wire_text(known, "address") != NULL && !request->is_login))
        return;
    g_autofree char *path =
        g_build_filename(session->state->directory, request->agent->owner_file, NULL);
    json_t *owners =
        owner_label(request->places, session->account->name, request->agent, path, false);
    if (owners != NULL) {
        json_decref(session->owners);
        session->owners = owners;
    }
}

bool
owner_confirm(Session *session, const Request *request, GError **error)
{
    if (session->owners == NULL || request->is_login)
        return true;
    label_from_state(session, request);
    const char *name = session->account->name;
    g_autofree char *change = describe_change(session, request);
    if (change != NULL && request->is_dry)
        say("warning: %s. A launch would ask, or be refused.", change);
    if (change == NULL || request->is_dry)
        return true;

    if (say_can_ask())
        say("Inside a Jail, %s.", change);
    if (!say_can_ask() || !say_confirm("Use that login for this Account, in every project?"))
        return fail_with(
            error,
            "%s. To keep that, launch on a terminal and answer yes. To go back, run: slop accounts restore %s --as %s; or log in anew: slop accounts login %s --as %s",
            change, name, request->agent->name, name, request->agent->name);

    json_auto_t *owners = tell_broker(
        request->places, name, request->agent,
        json_pack("{sO}", "accept", json_object_get(session->owners, "current")), error);
    return owners != NULL &&
           (owner_equal(wire_text(owners, "accepted"), wire_text(owners, "current")) ||
            fail_with(error, "the login of Account %s has just changed again. Launch again.",
                      name));
}

bool
owner_report(Session *session, const Request *request, const json_t *before, bool has_succeeded,
             GError **error)
{
    if (session->owners == NULL)
        return true;
    bool has_logged_in =
        request->is_login && has_succeeded &&
        wire_number(session->owners, "generation") > wire_number(before, "generation");
    label_from_state(session, request);
    g_autofree char *change = describe_change(session, request);
    if (change != NULL && has_logged_in)
        say("slop: %s.", change);
    else if (change != NULL)
        say("warning: %s, in every project. The next launch will ask. To go back, run: slop accounts restore %s --as %s",
            change, session->account->name, request->agent->name);
    else if (wire_number(session->owners, "changes") != wire_number(before, "changes"))
        say("warning: for a part of this launch, the %s login of Account %s was somebody else's than at its start. See: slop accounts show %s",
            request->agent->name, session->account->name, session->account->name);
    if (!has_logged_in)
        return true;

    json_auto_t *owners = tell_broker(
        request->places, session->account->name, request->agent,
        json_pack("{sb ss*}", "loggedIn", true, "provider", session->login_provider), error);
    return owners != NULL;
}
