#include "launcher/run/personal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/setup.h"
#include "launcher/host/say.h"
#include "launcher/personal/parts.h"

#define CHANGES_SHOWN_MAX 200
#define LACKS_SHOWN_MAX 10

static void
show_changes(const GPtrArray *changes)
{
    say("Your set-up is not as you last approved it, where a Jail could have written:");
    for (unsigned i = 0; i < MIN(changes->len, CHANGES_SHOWN_MAX); i++)
        say("  %-8s %s", ((const Link *)changes->pdata[i])->text,
            ((const Link *)changes->pdata[i])->path);
    if (changes->len > CHANGES_SHOWN_MAX)
        say("  and %u more", changes->len - CHANGES_SHOWN_MAX);
}

static bool
show_and_ask(const GPtrArray *changes)
{
    if (!say_can_ask())
        return false;
    show_changes(changes);
    return say_confirm("Give that to all projects?");
}

/* One agent's set-up, or git's. */
typedef struct {
    Inventory *inventory;
    GitSettings *git;
} Subject;

static void
subject_clear(Subject *subject)
{
    g_clear_pointer(&subject->inventory, inventory_free);
    g_clear_pointer(&subject->git, git_settings_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

static void
set_variable(const char *name, const char *value)
{
    if (value != NULL)
        g_setenv(name, value, TRUE);
    else
        g_unsetenv(name);
}

/* Of the Ledger @name, also one that another value of the agent's variable has chosen. Returns NULL
 * if it cannot be read. */
static Ledger *
read_subject(Subject *subject, const Places *places, const char *name, GError **error)
{
    g_autofree char *start = g_strndup(name, strcspn(name, "-"));
    const Agent *agent = agent_find(start);
    if (agent == NULL) {
        g_autoptr(Exposure) exposure = agent_exposure_new(places, NULL);
        subject->git = git_settings_read(places, NULL, exposure);
        return subject->git->ledger;
    }

    const char *variable = agent_settings_variable(agent);
    g_autofree char *own = inventory_name(places, agent);
    g_autofree char *before = g_strdup(g_getenv(variable));
    g_autofree char *origin =
        g_str_equal(own, name) ? g_strdup(before) : ledger_read_origin(places, name);
    set_variable(variable, origin);
    subject->inventory = parts_find(places, agent, error);
    set_variable(variable, before);
    return subject->inventory != NULL ? subject->inventory->ledger : NULL;
}

/* The Ledgers that are saved, and those that a launch from here would have. */
static GStrv
list_subjects(const Places *places)
{
    g_auto(GStrv) saved = ledger_list_overlapping(places, "/");
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_strv_builder_addv(names, (const char **)saved);
    for (size_t i = 0; i == 0 || agents[i - 1] != NULL; i++) {
        g_autofree char *name =
            agents[i] != NULL ? inventory_name(places, agents[i]) : g_strdup(GIT_LEDGER);
        if (!g_strv_contains((const char *const *)saved, name))
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

/* Whether it is as it was approved. @changes gets what is not, and @known the answer. */
static bool
is_unchanged(const Places *places, const char *name, json_t *known, GPtrArray *changes)
{
    if (json_object_get(known, name) == NULL) {
        g_auto(Subject) subject = {0};
        Ledger *ledger = read_subject(&subject, places, name, NULL);
        unsigned count = changes->len;
        if (ledger != NULL)
            g_ptr_array_extend_and_steal(changes, ledger_list_changes(ledger));
        json_object_set_new(known, name, json_boolean(ledger != NULL && changes->len == count));
    }
    return json_is_true(json_object_get(known, name));
}

/* Removes the links of Jails that have ended, and have changed no set-up. */
static GPtrArray *
settle(const Places *places, bool own)
{
    GPtrArray *changes = link_list_new();
    g_autoptr(GPtrArray) writers = writers_list(places, own);
    json_auto_t *known = json_object();
    for (unsigned i = 0; i < writers->len; i++) {
        const Link *writer = writers->pdata[i];
        g_auto(GStrv) names = ledger_list_overlapping(places, writer->text);
        bool is_clean = true;
        for (char **name = names; *name != NULL; name++)
            is_clean &= is_unchanged(places, *name, known, changes);
        if (is_clean)
            unlink(writer->path);
    }
    return changes;
}

void
personal_settle(const Places *places)
{
    g_autoptr(GPtrArray) changes = settle(places, true);
    if (changes->len == 0)
        return;
    const Link *first = changes->pdata[0];
    say("slop: your set-up for all projects lies here, and %s is %s%s. No other project launches with that until you undo it, or run: slop approve",
        first->path, first->text, changes->len > 1 ? ", among others" : "");
}

/* What lies there before the first Jail does is the user's own. */
static void
approve_as_they_are(const Places *places, const char *folder)
{
    g_auto(GStrv) names = list_subjects(places);
    for (char **name = names; *name != NULL; name++) {
        g_auto(Subject) subject = {0};
        Ledger *ledger = read_subject(&subject, places, *name, NULL);
        if (ledger != NULL && ledger_lies_in(ledger, folder))
            personal_approve(ledger, NULL, NULL, false, &(bool){false}, NULL);
    }
}

/* A full disk stops only a launch that could change a set-up. */
bool
personal_note_writer(const Places *places, const char *folder, GError **error)
{
    if (places->outer != NULL)
        return true;
    g_autoptr(Exposure) earlier = agent_exposure_new(places, NULL);
    g_auto(GStrv) names = ledger_list_overlapping(places, folder);
    if (*names != NULL || !exposure_covers(earlier, folder))
        approve_as_they_are(places, folder);
    return writers_add(places, folder) || *names == NULL ||
           fail_with(error, "cannot record that a Jail writes %s: %m", folder);
}

GPtrArray *
personal_load_all(const Request *request, const GitSettings *git, GError **error)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)personal_free);
    if (git != NULL && request->places->outer == NULL &&
        !personal_approve(git->ledger, request->project, show_and_ask,
                          request->is_dry || !ledger_is_at_risk(git->ledger), &(bool){false},
                          error))
        return NULL;

    for (const Agent *const *agent = agents; !request_is_bare(request) && *agent != NULL; agent++) {
        bool is_own = request->agent != NULL && g_str_equal(request->agent->name, (*agent)->name);
        if (is_own ? request->agent->is_defined : !request_may_nest(request))
            continue;
        g_autoptr(GError) flaw = NULL;
        Personal *personal = personal_load(request, *agent, is_own ? show_and_ask : NULL, &flaw);
        if (personal == NULL && is_own)
            return fail_null(error, "%s", flaw->message);
        g_ptr_array_add(all,
                        personal != NULL ? personal : personal_new_refused(*agent, flaw->message));
    }
    if (!request->is_dry && request->places->outer == NULL)
        g_ptr_array_unref(settle(request->places, false));
    return g_steal_pointer(&all);
}

bool
personal_update(const Places *places, const Options *options, const TrustPrompt *prompt,
                const char *path, GError **error)
{
    g_auto(GStrv) names = ledger_list_overlapping(places, path);
    for (const Agent *const *agent = agents; *agent != NULL; agent++) {
        g_autofree char *name = inventory_name(places, *agent);
        if (!g_strv_contains((const char *const *)names, name))
            continue;
        g_autoptr(Settings) settings = settings_load_here(places, options, prompt, error);
        g_autoptr(Personal) personal =
            settings != NULL
                ? personal_load(&(Request){places, .settings = settings}, *agent, NULL, error)
                : NULL;
        if (personal == NULL)
            return false;
    }
    return true;
}

static bool
is_new(const char *folder, const char *project, const Link *lack)
{
    g_autofree char *both = g_strjoin("\n", project, lack->path, lack->text, NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) < 0 && (g_mkdir_with_parents(folder, 0700) < 0 ||
                                      mknod(path, S_IFREG | 0600, 0) == 0 || errno != EEXIST);
}

void
personal_tell_lacks(const Personal *personal, const Request *request)
{
    g_autofree char *folder = ledger_folder(request->places, "told");
    unsigned count = 0;
    for (unsigned i = 0; i < personal->lacks->len; i++) {
        const Link *lack = personal->lacks->pdata[i];
        if (!g_str_equal(lack->text, WHY_UNUSED) &&
            is_new(folder, request->project->repository, lack) && ++count <= LACKS_SHOWN_MAX)
            say("slop: your set-up does without %s: %s", lack->path, lack->text);
    }
    if (count > 0)
        say("slop: that is said only once%s. To see it all again, run: slop validate --as %s",
            count > LACKS_SHOWN_MAX ? ", and there is more" : "", personal->agent->name);
}

bool
personal_approve_all(const Places *places, const GPtrArray *paths, GError **error)
{
    bool any = false;
    g_auto(GStrv) names = list_subjects(places);
    for (char **name = names; *name != NULL; name++) {
        g_auto(Subject) subject = {0};
        g_autoptr(GError) flaw = NULL;
        Ledger *ledger = read_subject(&subject, places, *name, &flaw);
        g_autoptr(GPtrArray) changes =
            ledger != NULL ? ledger_list_changes(ledger) : link_list_new();
        bool is_altered = changes->len > 0;
        if (flaw != NULL)
            say("warning: %s", flaw->message);
        if (changes->len > 0 && say_can_ask() && !show_and_ask(changes))
            return fail_with(error, "that is not approved.");
        if (changes->len > 0 && !say_can_ask())
            show_changes(changes);

        for (unsigned i = 0; ledger != NULL && i < paths->len; i++)
            is_altered |= ledger_allow(ledger, paths->pdata[i]);
        if (is_altered && !ledger_save(ledger, error))
            return false;
        any |= is_altered;
        if (is_altered)
            copy_expire(places, *name);
    }
    g_ptr_array_unref(settle(places, false));
    return any;
}
