#include "launcher/run/continue/continuation.h"

#include <errno.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "broker/client.h"
#include "launcher/host/progress.h"
#include "launcher/host/say.h"
#include "launcher/run/continue/handover.h"
#include "launcher/run/side-jail.h"

#define LIST_SIZE_MAX (16 << 20) /* of a database's conversations */

struct Continuation {
    const Session *session;
    const JailPrograms *programs;
    Resume resume;
    Lookup lookup;
    Handover handover; /* for a database, only its places */
    int exported;      /* a memfd with the conversation from there; or -1 */
};

static bool
check_account(const Request *request, const char *name, GError **error)
{
    g_autoptr(Message) reply =
        broker_ask_json(&request->places->broker, json_pack("{ss}", "op", "list"), error);
    if (reply == NULL)
        return false;
    g_autoptr(GString) known = g_string_new(NULL);
    const json_t *accounts = json_object_get(reply->body, "accounts");
    for (size_t i = 0; i < json_array_size(accounts); i++) {
        const char *account = wire_text(json_array_get(accounts, i), "name");
        if (g_strcmp0(account, name) == 0)
            return true;
        g_string_append_printf(known, "%s, ", account);
    }
    return fail_with(error,
                     "there is no Account %.100s to continue from. Name one of: %s" STATE_SHARED
                     ", " STATE_LOCAL ", " FROM_OUTSIDE ".",
                     name, known->str);
}

/* An agent may hold a conversation without keeping its file open. */
static bool
find_other_launch(Handover *handover, const Session *session, GError **error)
{
    const Request *request = handover->lookup->request;
    g_autoptr(Message) reply =
        broker_ask_json(&request->places->broker, json_pack("{ss}", "op", "launches"), error);
    size_t i;
    const json_t *other;
    json_array_foreach(reply != NULL ? json_object_get(reply->body, "launches") : NULL, i, other) {
        const char *account = wire_text(other, "account");
        const Agent *agent = agent_find(wire_text(other, "agent"));
        handover->is_busy |=
            wire_number(other, "pid") != getpid() && agent != NULL &&
            g_str_equal(agent->name, request->agent->name) &&
            g_strcmp0(wire_text(other, "project"), session->project_name) == 0 &&
            g_str_equal(account != NULL && *account != '\0' ? account : agent_state_name(agent),
                        handover->receiver);
    }
    return reply != NULL;
}

/* The user may have linked that store to another disk. */
static bool
place_outside(Handover *handover, GError **error)
{
    const Request *request = handover->lookup->request;
    g_autofree char *own = agent_own_folder(request->agent, request->places->home);
    g_autofree char *name = g_path_get_basename(handover->format->store);
    handover->spelled = g_build_filename(own, name, NULL);
    g_autoptr(Trace) trace = path_trace(handover->spelled);
    handover->source = g_strdup(trace->real);
    if (exposure_covers_links(request->exposure, trace))
        return fail_with(error,
                         "a Jail could have made a link on the way to %s. Set %s to the real path.",
                         handover->spelled, request->agent->own.variable);
    for (char *const *root = exposure_state_roots(request->exposure); *root != NULL; root++)
        if (path_is_within(trace->real, *root))
            return fail_with(
                error, "%s is the state of a Jail. Name its Account in place of " FROM_OUTSIDE ".",
                handover->spelled);
    return true;
}

static bool
place_account(Handover *handover, const Session *session, GError **error)
{
    const Request *request = handover->lookup->request;
    const char *name = handover->lookup->from;
    if (g_str_equal(name, STATE_LOCAL))
        name = request->agent->has_local_state ? STATE_LOCAL : STATE_SHARED;
    else if (!g_str_equal(name, STATE_SHARED) && (!check_account(request, name, error) ||
                                                  !request_allows_account(request, name, error)))
        return false;

    g_autofree char *project = g_path_get_dirname(session->state->directory);
    g_autofree char *state = state_directory(project, name);
    handover->source = g_build_filename(state, handover->format->store, NULL);
    handover->spelled = g_strdup(handover->source);
    return !g_str_equal(handover->source, handover->target) ||
           fail_with(
               error,
               "this launch has the conversations of %s already. Choose another with --account, or leave out --continue-from.",
               handover->lookup->from);
}

Continuation *
continuation_new(const Request *request, const Session *session, const JailPrograms *programs,
                 GError **error)
{
    if (!session->has_broker)
        return fail_null(
            error, "a Jail has no other Account's conversations. Use --continue-from outside.");
    if (request_is_bare(request))
        return fail_null(error,
                         "with lightweightArgs there is no project. Leave out --continue-from.");
    const ConversationFormat *format = conversation_format(request->agent, error);
    if (format == NULL)
        return NULL;

    const char *from = options_get(request->options, OPTION_CONTINUE_FROM);
    g_autoptr(Continuation) continuation = g_new(Continuation, 1);
    *continuation = (Continuation){session, programs, .lookup = {request, from}, .exported = -1};
    Handover *handover = &continuation->handover;
    *handover =
        (Handover){format, &continuation->lookup,
                   .target = g_build_filename(session->state->directory, format->store, NULL),
                   .receiver = session->account != NULL ? session->account->name
                                                        : agent_state_name(request->agent)};
    bool is_placed = g_str_equal(from, FROM_OUTSIDE) ? place_outside(handover, error)
                                                     : place_account(handover, session, error);
    return is_placed && (request->is_dry || find_other_launch(handover, session, error))
               ? g_steal_pointer(&continuation)
               : NULL;
}

void
continuation_free(Continuation *continuation)
{
    resume_clear(&continuation->resume);
    lookup_clear(&continuation->lookup);
    handover_clear(&continuation->handover);
    g_clear_fd(&continuation->exported, NULL);
    g_free(continuation);
}

/* What slop-conversations lists, or NULL. The caller owns it. */
static GString *
list_database(const Continuation *continuation, const Policy *policy, const char *database)
{
    g_autofd int listed = side_jail_export(policy, continuation->lookup.request,
                                           continuation->programs, database, NULL);
    return host_read_fd(listed, LIST_SIZE_MAX);
}

static bool
choose_line(Lookup *lookup, const char *list, GError **error)
{
    g_autoptr(GRegex) line = g_regex_new("^!?(" CONVERSATION_ID ") ([!-~]{0,100}) (/.*)$",
                                         G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(line, list, 0, &match);
         g_match_info_matches(match) && !lookup_is_settled(lookup);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        if (lookup_wants(lookup, groups[1], NULL) &&
            !lookup_offer(lookup, groups[1], NULL, groups[2], groups[3], error))
            return false;
    }
    return true;
}

/* At its next prompt, opencode would delete all that comes after what was undone. */
static bool
check_undone(const Continuation *continuation, const Policy *policy, GError **error)
{
    const Lookup *lookup = &continuation->lookup;
    const Handover *handover = &continuation->handover;
    g_autofree char *database =
        g_build_filename(handover->target, handover->format->database, NULL);
    if (host_type(database) == 0 && errno == ENOENT)
        return true;
    g_autoptr(GString) list = list_database(continuation, policy, database);
    if (list == NULL)
        return fail_with(error, "cannot read %s. Check that %s starts with it, or move it away.",
                         database, handover->format->agent);
    g_autofree char *line = g_strconcat("!", lookup->id, " ", NULL);
    return strstr(list->str, line) == NULL ||
           fail_with(
               error,
               "%s has undone messages of conversation %s, and would drop the new ones with them. Launch with -s %s, and /redo those or send a prompt.",
               handover->receiver, lookup->id, lookup->id);
}

static bool
read_database(Continuation *continuation, const Policy *policy, GError **error)
{
    Lookup *lookup = &continuation->lookup;
    const Request *request = lookup->request;
    const ConversationFormat *format = continuation->handover.format;
    g_autofree char *database =
        g_build_filename(continuation->handover.source, format->database, NULL);
    if (host_type(database) != S_IFREG)
        return lookup_require(lookup, database, error);
    if (request->is_dry) { /* which starts no side jail */
        lookup->id = g_strdup("(the conversation's id)");
        return true;
    }

    g_autoptr(GString) list = list_database(continuation, policy, database);
    if (list != NULL) {
        if (!choose_line(lookup, list->str, error) || !lookup_require(lookup, database, error) ||
            !format->check_provider(&continuation->resume, policy, lookup->provider, error) ||
            !check_undone(continuation, policy, error))
            return false;
        continuation->exported =
            side_jail_export(policy, request, continuation->programs, database, lookup->id);
    }
    return continuation->exported >= 0 ||
           fail_with(error,
                     "cannot read a conversation from %s. Check that %s still resumes it there.",
                     database, format->agent);
}

bool
continuation_find(Continuation *continuation, Policy *policy, GError **error)
{
    Lookup *lookup = &continuation->lookup;
    Handover *handover = &continuation->handover;
    const ConversationFormat *format = handover->format;
    if (!resume_read(&continuation->resume, format, policy->arguments, error))
        return false;
    lookup->wanted = continuation->resume.wanted;

    progress_start("looking for the conversation");
    bool is_found = format->database != NULL ? read_database(continuation, policy, error)
                                             : handover_read(handover, policy, error);
    progress_end();
    if (!is_found)
        return false;

    if (!lookup->is_here || host_type(lookup->folder) != S_IFDIR)
        resume_move(&continuation->resume, format, policy->directory);
    g_autofree char *name =
        format->database != NULL ? g_strdup(lookup->id) : handover_name(handover);
    g_strfreev(policy->arguments);
    policy->arguments = resume_command(&continuation->resume, name);
    return true;
}

static void
tell(const Lookup *lookup, const Handover *handover)
{
    if (!options_has(lookup->request->options, OPTION_QUIET))
        say("slop: continuing conversation %s from %s", lookup->id, lookup->from);
    if (!lookup->is_here)
        say("slop: it began in %.300s", lookup->folder);
    if (g_str_equal(lookup->from, STATE_LOCAL) && g_str_equal(handover->format->agent, "claude"))
        say("slop: claude resumes a conversation with the model that it had. To leave the local one, use --model or /model");
    if (handover->branch != NULL)
        say("slop: the copy that was here has changed too, or is in use, and is kept. This one goes on as %s",
            handover->branch);
    if (handover->is_behind)
        say("slop: the copy that was here has all of it and more, so that one goes on");
}

bool
continuation_copy(Continuation *continuation, const Policy *policy, GError **error)
{
    const Session *session = continuation->session;
    Handover *handover = &continuation->handover;
    g_autofd int store = tree_make_folder(session->state->directory, handover->format->store, 0700);
    if (store < 0)
        return fail_with(error, "cannot create %s: %m. Remove what is in the way.",
                         handover->target);

    progress_start("copying the conversation");
    g_autofd int exported = g_steal_fd(&continuation->exported);
    bool is_copied =
        exported >= 0 ? side_jail_import(policy, continuation->lookup.request, session,
                                         continuation->programs, handover->target, exported, error)
                      : handover_write(handover, store, error);
    progress_end();
    if (is_copied)
        tell(&continuation->lookup, handover);
    return is_copied;
}
