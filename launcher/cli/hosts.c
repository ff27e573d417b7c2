/* slop hosts add | remove | list | review. */
#include "launcher/cli/verbs.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/cli/running.h"

#define REVIEW_POLL_MILLISECONDS 250

/* The scope of the project here, which the caller owns. */
static char *
find_scope(const Call *call, GError **error)
{
    g_autoptr(Project) project = call_project(call, error);
    return project != NULL ? g_strdup(project->repository) : NULL;
}

/* Starts a change to the hosts that the words name. Sets @entries to those, and @here to the
 * project's scope if there is one. The caller owns all three. */
static PersistentChange *
begin(const Call *call, GStrv *entries, char **here, GError **error)
{
    bool for_project = options_has(call->options, OPTION_PROJECT);
    *here = find_scope(call, for_project ? error : NULL);
    if (*here == NULL && for_project)
        return NULL;

    *entries = g_new0(char *, g_strv_length(call->words) + 1);
    for (size_t i = 0; call->words[i] != NULL; i++) {
        if (((*entries)[i] = whitelist_normal_form(call->words[i], error)) == NULL) {
            (*error)->code = ERROR_MISUSE;
            return NULL;
        }
    }
    if (options_get(call->options, OPTION_PROJECT) != NULL) {
        call_misuse(error, "here --project takes no value. Run this in that project's folder.");
        return NULL;
    }
    g_mkdir_with_parents(call->places->state, 0700);
    return persistent_begin(call->places->whitelist, error);
}

/* Returns once every running launch has the change. */
static bool
commit(const Call *call, PersistentChange *change, GError **error)
{
    bool stored = persistent_commit(change, error);
    g_clear_fd(&change->lock, NULL); /* a Gate may be waiting to store an answer */
    g_autofree char *folder = stored ? running_find_folder(call, error) : NULL;
    if (folder == NULL)
        return false;

    g_auto(GStrv) launch_dirs = launch_dir_list(folder);
    bool all = true;
    for (char **launch_dir = launch_dirs; *launch_dir != NULL; launch_dir++) {
        int fd = control_socket_send(*launch_dir, "reload");
        g_autofree char *answer = control_socket_receive(fd);
        if (fd < 0 || g_strcmp0(answer, CONTROL_OK) == 0)
            continue;
        g_autofree char *socket = g_strconcat(*launch_dir, LAUNCH_DIR_CONTROL, NULL);
        g_usleep(G_USEC_PER_SEC / 10); /* it may have been ending */
        if (all && access(socket, F_OK) == 0) {
            fail_with(
                error,
                "the change is stored, but a running launch did not take it (%s). Start that launch again.",
                answer != NULL ? answer : "no answer");
            all = false;
        }
    }
    return all;
}

static void
warn_if_denied(const PersistentChange *change, const char *entry, const char *here)
{
    for (unsigned i = 0; i < change->list->len; i++) {
        const Persistent *item = change->list->pdata[i];
        size_t length = strlen(item->entry);
        if (item->denies && persistent_applies(item, here) &&
            g_str_has_prefix(entry, item->entry) && (entry[length] == '\0' || entry[length] == ':'))
            say("warning: you answered \"never\" for %s here, and that wins. Lift it with: slop hosts remove --project %s",
                item->entry, item->entry);
    }
}

static const Persistent *
find(const PersistentChange *change, const char *entry, const char *scope)
{
    for (unsigned i = 0; i < change->list->len; i++) {
        const Persistent *item = change->list->pdata[i];
        if (g_str_equal(item->entry, entry) && g_strcmp0(item->scope, scope) == 0)
            return item;
    }
    return NULL;
}

static int
verb_hosts_add(const Call *call, GError **error)
{
    const char *time = options_get(call->options, OPTION_FOR);
    gint64 seconds;
    if (!call_duration(call, OPTION_FOR, &seconds, error))
        return -1;

    bool for_project = options_has(call->options, OPTION_PROJECT);
    g_autofree char *here = NULL;
    g_auto(GStrv) entries = NULL;
    g_autoptr(PersistentChange) change = begin(call, &entries, &here, error);
    if (change == NULL)
        return -1;

    gint64 expiry =
        seconds != 0 ? (g_get_real_time() + G_TIME_SPAN_SECOND - 1) / G_TIME_SPAN_SECOND + seconds
                     : 0;
    for (char **entry = entries; *entry != NULL; entry++) {
        const Persistent *before = find(change, *entry, for_project ? here : NULL);
        if (expiry != 0 && before != NULL && before->expiry == 0 && !before->denies)
            say("warning: %s is allowed for good already, and stays so.", *entry);
        else
            persistent_put(change, &(Persistent){*entry, for_project ? here : NULL, expiry});
        warn_if_denied(change, *entry, here);
    }
    if (!commit(call, change, error))
        return -1;

    g_autofree char *list = g_strjoinv(", ", entries);
    if (!options_has(call->options, OPTION_QUIET))
        say("Allowed %s in %s%s%s.", list, for_project ? "this project" : "every project",
            time != NULL ? ", for " : "", time != NULL ? time : "");
    return 0;
}

static void
add_row(json_t *rows, const Persistent *item, const char *source)
{
    const HostSet *set = host_set_find(item->entry);
    json_t *members = set != NULL ? json_array() : NULL;
    for (size_t i = 0; set != NULL && set->entries[i] != NULL; i++)
        json_array_append_new(members, json_string(set->entries[i]));

    json_t *row = json_pack("{ss ss so sI so?}", "host", item->entry, "verdict",
                            item->denies ? "denied" : "allowed", "source", wire_text_new(source),
                            "expires", (json_int_t)item->expiry, "members", members);
    say_as_time(row, "expires");
    json_array_append_new(rows, row);
}

static void
add_rows(json_t *rows, const GPtrArray *entries, const char *source)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **entry = (char **)entries->pdata; *entry != NULL; entry++)
        if (g_hash_table_add(seen, *entry))
            add_row(rows, &(Persistent){*entry}, source);
}

static bool
add_providers_rows(json_t *rows, const Call *call, GError **error)
{
    g_autoptr(Request) request = call_request(call, error);
    g_autoptr(Session) session = request != NULL ? call_session(call, request, error) : NULL;
    if (session == NULL)
        return false;

    g_autofree char *source = g_strconcat("agent ", request->agent->name, NULL);
    if (session->identity != NULL)
        add_rows(rows, session->identity->hosts, source);
    const Settings *settings = request->settings;
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++)
        if (*layer != settings->user && *layer != settings->project)
            add_rows(rows, (*layer)->network.hosts, (*layer)->origin);
    return true;
}

static json_t *
list_all(const Call *call, GError **error)
{
    g_autoptr(Settings) settings =
        settings_load_here(call->places, call->options, call->trust, error);
    g_autoptr(GPtrArray) persistent =
        settings != NULL ? persistent_load(call->places->whitelist, error) : NULL;
    if (persistent == NULL)
        return NULL;

    /* The agent's depend on a project and an Account. They are an error only if they were asked
     * for. */
    g_autoptr(json_t) rows = json_array();
    bool is_asked =
        options_has(call->options, OPTION_AS) || options_has(call->options, OPTION_ACCOUNT);
    if (!add_providers_rows(rows, call, is_asked ? error : NULL) && is_asked)
        return NULL;

    add_rows(rows, settings->user->network.hosts, call->places->config_file);
    add_rows(rows, settings->project->network.hosts,
             settings->named_file != NULL ? settings->named_file : CONFIG_PROJECT_FILE);

    g_autofree char *here = find_scope(call, NULL);
    for (unsigned i = 0; i < persistent->len; i++) {
        const Persistent *item = persistent->pdata[i];
        if (persistent_applies(item, here))
            add_row(rows, item, item->scope != NULL ? "project" : "user");
    }
    return g_steal_pointer(&rows);
}

static int
verb_hosts_list(const Call *call, GError **error)
{
    static const Column columns[] = {
        {"HOST", "host"},       {"VERDICT", "verdict"}, {"SOURCE", "source"},
        {"EXPIRES", "expires"}, {"MEMBERS", "members"}, {0},
    };
    g_autoptr(json_t) rows = list_all(call, error);
    if (rows == NULL)
        return -1;
    call_list(call, rows, columns);
    return 0;
}

/* Where else @entry is allowed from, or NULL. The caller owns it. */
static char *
find_other_source(const Call *call, const char *entry)
{
    g_autoptr(json_t) rows = list_all(call, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *listed = wire_text(row, "host");
        g_autoptr(Whitelist) one = whitelist_new();
        if (g_str_equal(wire_text(row, "verdict"), "allowed") &&
            (g_str_equal(listed, entry) ||
             (whitelist_add(one, listed, NULL) && whitelist_match(one, entry, 0) > MATCH_NONE)))
            return g_strdup_printf("%s, as %s", wire_text(row, "source"), listed);
    }
    return NULL;
}

static int
verb_hosts_remove(const Call *call, GError **error)
{
    bool for_project = options_has(call->options, OPTION_PROJECT);
    g_autofree char *here = NULL;
    g_auto(GStrv) entries = NULL;
    g_autoptr(PersistentChange) change = begin(call, &entries, &here, error);
    if (change == NULL)
        return -1;

    for (char **entry = entries; *entry != NULL; entry++) {
        bool was_users = !for_project && persistent_drop(change, *entry, NULL);
        const Persistent *own = here != NULL ? find(change, *entry, here) : NULL;
        bool keeps_denial = own != NULL && own->denies && was_users;
        if ((own != NULL && !keeps_denial && persistent_drop(change, *entry, here)) || was_users)
            continue;
        g_autofree char *source = find_other_source(call, *entry);
        return fail_negative(
            error, "%s was not added here%s%s. Nothing was removed. See: slop hosts list", *entry,
            source != NULL ? "; its source is " : "", source != NULL ? source : "");
    }
    if (!commit(call, change, error))
        return -1;

    for (char **entry = entries; *entry != NULL; entry++) {
        g_autofree char *source = find_other_source(call, *entry);
        if (source != NULL)
            say("warning: %s is still listed; its source is %s.", *entry, source);
        else if (!options_has(call->options, OPTION_QUIET))
            say("Removed %s.", *entry);
    }
    return 0;
}

/* slop hosts review answers for the hosts that launches in the ask mode hold. */
static const char *const answers[] = {"once", "always", "never", NULL};

static const char *
text_of(const json_t *question, const char *key)
{
    const char *text = wire_text(question, key);
    return text != NULL ? text : "";
}

static json_t *
list_questions(const char *folder)
{
    json_t *all = json_array();
    g_auto(GStrv) launch_dirs = launch_dir_list(folder);
    for (char **launch_dir = launch_dirs; *launch_dir != NULL; launch_dir++) {
        g_autofree char *text =
            control_socket_receive(control_socket_send(*launch_dir, "questions"));
        json_auto_t *questions = text != NULL ? json_loads(text, 0, NULL) : NULL;
        json_array_extend(all, questions);
    }
    return all;
}

static bool
answer(const char *folder, const json_t *question, const char *word)
{
    g_autofree char *launch_dir = g_build_filename(folder, text_of(question, "launch"), NULL);
    g_autofree char *request = g_strdup_printf("answer %s %s", word, text_of(question, "host"));
    g_autofree char *reply = control_socket_receive(control_socket_send(launch_dir, request));
    return g_strcmp0(reply, CONTROL_OK) == 0;
}

/* The answer that @typed begins, or NULL. */
static const char *
find_answer(const char *typed)
{
    for (const char *const *word = answers; *typed != '\0' && *word != NULL; word++)
        if (g_str_has_prefix(*word, typed))
            return *word;
    return NULL;
}

static bool
answer_by_name(const char *folder, char **words, GError **error)
{
    g_autofree char *entry = whitelist_normal_form(words[0], NULL);
    if (entry == NULL || g_strv_length(words) != 2 || !g_strv_contains(answers, words[1]))
        return fail_as(ERROR_MISUSE, error, "usage: slop hosts review [HOST once|always|never]");

    json_auto_t *questions = list_questions(folder);
    bool any = false;
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (g_str_equal(text_of(json_array_get(questions, i), "host"), entry))
            any |= answer(folder, json_array_get(questions, i), words[1]);
    return any ||
           fail_with(error, "no launch is waiting for %s. To allow it anyway: slop hosts add %s",
                     entry, entry);
}

/* Returns false at the end of the input. What was typed before the question is no answer to it. */
static bool
ask(const char *folder, const json_t *question, json_t *skipped)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
    say("%s in project %s wants to connect to %s.", text_of(question, "agent"),
        text_of(question, "project"), text_of(question, "host"));
    fputs(
        "Allow it [o]nce (this launch), [a]lways (that project) or [n]ever (there, whatever is listed)? ",
        stderr);

    char line[64];
    if (fgets(line, sizeof line, stdin) == NULL) {
        fputc('\n', stderr);
        return false;
    }
    g_autofree char *typed = g_strstrip(g_ascii_strdown(line, -1));
    if (find_answer(typed) == NULL) {
        say("Left unanswered.");
        json_array_append(skipped, (json_t *)question);
    } else if (!answer(folder, question, find_answer(typed))) {
        say("That launch is not waiting any more. To allow it anyway: slop hosts add %s",
            text_of(question, "host"));
    }
    return true;
}

static bool
holds(const json_t *questions, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(questions); i++) {
        const json_t *question = json_array_get(questions, i);
        if (g_str_equal(text_of(question, "launch"), text_of(wanted, "launch")) &&
            g_str_equal(text_of(question, "host"), text_of(wanted, "host")))
            return true;
    }
    return false;
}

/* On a terminal it waits for further questions. */
static void
ask_all(const char *folder)
{
    json_auto_t *skipped = json_array();
    for (bool has_said = false;;) {
        json_auto_t *questions = list_questions(folder);
        for (size_t i = json_array_size(skipped); i-- > 0;)
            if (!holds(questions, json_array_get(skipped, i)))
                json_array_remove(skipped, i);
        size_t next = 0;
        while (next < json_array_size(questions) && holds(skipped, json_array_get(questions, next)))
            next++;

        if (next < json_array_size(questions)) {
            if (!ask(folder, json_array_get(questions, next), skipped))
                return;
            has_said = false;
            continue;
        }
        if (!has_said)
            say("No more questions%s.", say_can_ask() ? " for now. Press Enter to leave" : "");
        has_said = true;
        if (!say_can_ask() || poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                                   REVIEW_POLL_MILLISECONDS) != 0) {
            tcflush(STDIN_FILENO, TCIFLUSH);
            return;
        }
    }
}

static int
verb_hosts_review(const Call *call, GError **error)
{
    g_autofree char *folder = running_find_folder(call, error);
    if (folder == NULL)
        return -1;
    if (call->words[0] != NULL)
        return answer_by_name(folder, call->words, error) ? 0 : -1;

    if (options_has(call->options, OPTION_JSON)) {
        json_auto_t *questions = list_questions(folder);
        say_json(questions);
    } else {
        ask_all(folder);
    }
    return 0;
}

const Verb hosts_verbs[] = {
    {"hosts", "add", verb_hosts_add, OPERANDS_HOSTS, TAKES(PROJECT) | TAKES(FOR),
     "[--project] [--for TIME] HOST...",
     "Allows hosts in every project or in this one, also in running launches. A time is like 90s, "
     "1h30m or 2d. Also spelled `--wl-add`.",
     "  slop hosts add [--project] [--for 1h] HOST...\n"},
    {"hosts", "remove", verb_hosts_remove, OPERANDS_HOSTS, TAKES(PROJECT), "[--project] HOST...",
     "Takes them off, and resets their connections. Also spelled `--wl-del`.",
     "  slop hosts remove [--project] HOST... | list [--as AGENT]\n"},
    {"hosts", "list", verb_hosts_list, OPERANDS_NONE,
     TAKES_SELECTION | TAKES(PROFILE) | TAKES(AS) | TAKES(JSON), "[--as AGENT]",
     "Lists the hosts, and where each comes from. Also spelled `--wl-list`."},
    {"hosts", "review", verb_hosts_review, OPERANDS_ANY, TAKES(JSON), "[HOST once|always|never]",
     "Answers the questions of launches in the `ask` mode.",
     "  slop hosts review [HOST once|always|never]\n", .second_operands = "once, always, never"},
    {0},
};
