/* slop gc. It leaves alone whatever a running launch uses, and any Exchange with files in it.
 * Nothing tells a deleted project from one that has moved and not been launched since, so only
 * --gone takes the state of either. */
#include "launcher/cli/verbs.h"

#include <errno.h>
#include <unistd.h>

#include "accounts/state.h"
#include "accounts/tree.h"
#include "jail/control.h"
#include "launcher/agents/agent.h"
#include "launcher/host/progress.h"

typedef struct {
    char *path;
    const char *agent;
    const char *project;
    json_t *repository;
} Item;

typedef struct {
    json_t *rows;
    GArray *items;
    Item next; /* all but its path */
    bool takes_gone;
    bool has_spared;
} Garbage;

static void
item_clear(void *item)
{
    g_free(((Item *)item)->path);
}

static void
add_row(Garbage *garbage, const char *kind, const char *path, TreeSize size)
{
    json_array_append_new(
        garbage->rows, json_pack("{sO ss sI so}", "project", garbage->next.repository, "kind", kind,
                                 "bytes", (json_int_t)size.bytes, "path", wire_text_new(path)));
}

static void
note(Garbage *garbage, const char *kind, const char *path, bool even_if_empty)
{
    TreeSize size = tree_measure(path);
    if (size.files == size.links && !even_if_empty) /* each launch makes a link in the cache */
        return;
    add_row(garbage, kind, path, size);
    Item item = garbage->next;
    item.path = g_strdup(path);
    g_array_append_val(garbage->items, item);
}

static bool
is_real_directory(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void
survey_state(Garbage *garbage, const char *directory, bool is_gone)
{
    g_autoptr(State) state = state_new(directory);
    bool is_stale = is_gone && tree_measure(state->exchange).files == 0;
    garbage->has_spared |= is_stale && !garbage->takes_gone;
    if (is_stale && garbage->takes_gone) {
        note(garbage, "state", directory, true);
    } else {
        note(garbage, "scratch", state->scratch, false);
        note(garbage, "cache", state->cache, false);
    }
}

/* A launch is listed by its verb, which may be a built-in agent's offline one. */
static bool
is_running(const json_t *launches, const char *agent, const char *project)
{
    for (size_t i = 0; i < json_array_size(launches); i++) {
        const char *verb = wire_text(json_array_get(launches, i), "agent");
        const Agent *built_in = agent_find(verb);
        if ((g_str_equal(verb, agent) ||
             (built_in != NULL && g_str_equal(built_in->name, agent))) &&
            g_strcmp0(wire_text(json_array_get(launches, i), "project"), project) == 0)
            return true;
    }
    return false;
}

/* With its parent missing too, it may be on a disk that is not mounted. */
static bool
has_parent(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return access(parent, F_OK) == 0;
}

static bool
repository_is_gone(const json_t *repository)
{
    g_autofree char *path = wire_path_get(repository);
    return path != NULL && access(path, F_OK) < 0 && errno == ENOENT && has_parent(path);
}

/* Returns the guard's Stores that are to be removed. The masks of a project that has only moved
 * outlast that. */
static GPtrArray *
survey_masks(Garbage *garbage, const Places *places)
{
    GPtrArray *stores = stores_list_orphans(places->state);
    for (unsigned i = stores->len; i-- > 0;) {
        const Store *store = stores->pdata[i];
        if (store->project != NULL && !has_parent(store->project)) {
            g_ptr_array_remove_index(stores, i);
            continue;
        }
        g_autoptr(json_t) project = wire_path_new(store->project != NULL ? store->project : "");
        garbage->next.repository = project;
        add_row(garbage, "masks", store->folder, tree_measure(store->folder));
    }
    garbage->next.repository = NULL;
    return stores;
}

static void
survey_agent(Garbage *garbage, const Places *places, const Message *known, const char *agent)
{
    const char *project;
    json_t *repository;
    json_object_foreach(json_object_get(known->body, "projects"), project, repository) {
        g_autofree char *folder = state_project_directory(places->state_home, agent, project);
        g_autoptr(GDir) accounts = g_dir_open(folder, 0, NULL);
        if (accounts == NULL ||
            is_running(json_object_get(known->body, "launches"), agent, project))
            continue;

        garbage->next = (Item){NULL, agent, project, repository};
        for (const char *name; (name = g_dir_read_name(accounts)) != NULL;) {
            g_autofree char *directory = g_build_filename(folder, name, NULL);
            if (is_real_directory(directory) && state_is_one(directory))
                survey_state(garbage, directory, repository_is_gone(repository));
        }
    }
}

/* Measuring and removing take time, in which the project may have been launched, or found moved. */
static void
remove_item(const Call *call, const Item *item, GError **error)
{
    g_autoptr(Message) now = call_broker(call, error, "{ss}", "op", "projects");
    if (now == NULL ||
        is_running(json_object_get(now->body, "launches"), item->agent, item->project) ||
        !json_equal(json_object_get(json_object_get(now->body, "projects"), item->project),
                    item->repository))
        return;
    if (!tree_remove(item->path))
        fail_with(error, "cannot remove %s: %m. Remove it by hand.", item->path);
}

/* A name is free for another repository only when no state is left under it. */
static void
forget_emptied_projects(const Call *call, const Message *known, GStrv names)
{
    const char *project;
    json_t *repository;
    json_object_foreach(json_object_get(known->body, "projects"), project, repository) {
        bool emptied = repository_is_gone(repository);
        for (char **name = names; emptied && *name != NULL; name++) {
            g_autofree char *folder =
                state_project_directory(call->places->state_home, *name, project);
            emptied = rmdir(folder) == 0 || errno == ENOENT;
        }
        if (emptied)
            message_free(call_broker(call, NULL, "{ss ss}", "op", "projects", "forget", project));
    }
}

static int
verb_gc(const Call *call, GError **error)
{
    static const Column columns[] = {
        {"KIND", "kind"}, {"BYTES", "bytes"}, {"PROJECT", "project"}, {"PATH", "path"}, {0}};

    g_autoptr(Message) known = call_broker(call, error, "{ss}", "op", "projects");
    if (known == NULL)
        return -1;

    g_autoptr(json_t) rows = json_array();
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(Item));
    g_array_set_clear_func(items, item_clear);
    Garbage garbage = {rows, items, .takes_gone = options_has(call->options, OPTION_GONE)};
    g_auto(GStrv) names = agent_list_stateful(call->places->state);
    progress_start("measuring what can be removed");
    for (char **name = names; *name != NULL; name++)
        survey_agent(&garbage, call->places, known, *name);
    g_autoptr(GPtrArray) stores = survey_masks(&garbage, call->places);
    progress_end();
    call_list(call, rows, columns);
    fflush(stdout);
    if (garbage.has_spared)
        say("The state of projects whose folder is gone is kept, and follows one that has moved at "
            "its next launch. To list it: slop gc --gone");
    if (!options_has(call->options, OPTION_YES)) {
        if (json_array_size(rows) == 0)
            say("There is nothing to remove.");
        else
            say("To remove these, run: slop gc%s --yes", garbage.takes_gone ? " --gone" : "");
        return 0;
    }

    progress_start("removing");
    for (unsigned i = 0; i < items->len; i++)
        remove_item(call, &g_array_index(items, Item, i), *error == NULL ? error : NULL);
    for (unsigned i = 0; i < stores->len; i++)
        store_remove(stores->pdata[i], *error == NULL ? error : NULL);
    records_tidy(call->places->masks, *error == NULL ? error : NULL);
    progress_end();
    forget_emptied_projects(call, known, names);
    return *error != NULL ? -1 : 0;
}

const Verb gc_verbs[] = {
    {"gc", NULL, verb_gc, OPERANDS_NONE, TAKES(GONE) | TAKES(YES) | TAKES(JSON), "[--gone] [--yes]",
     "Lists, or removes, Scratch, caches, and the guard's records of projects whose folder is "
     "gone. With `--gone`, also the agents' state of those, even of one that was only moved and "
     "not launched since.",
     "  slop gc [--gone] [--yes]            List, or remove, Scratch, caches and stale state\n"},
    {0},
};
