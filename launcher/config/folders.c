#include "launcher/config/folders.h"

#include <fcntl.h>
#include <string.h>

#include "launcher/host/exposure.h"
#include "launcher/host/nearby.h"

/* A path under "folders". */
typedef struct {
    const char *path;
    GPtrArray *accounts; /* that list it */
    Sighting last;       /* with no path if it was never seen */
    bool has_changed;    /* it was ever another folder, or is not that one now */
} FolderEntry;

struct Folders {
    const Places *places;
    Sightings *sightings;
    Exposure *exposure; /* of earlier launches */
    GArray *idle;
    GPtrArray *entries;
    GHashTable *listed; /* those, by their paths */
    GHashTable *bound;  /* a path, to its BoundFolder */
    GPtrArray *nobody;  /* an empty list without the user's file; otherwise NULL */
    char *doubt;
};

static void
bound_folder_free(void *data)
{
    BoundFolder *folder = data;
    g_free(folder->path);
    g_ptr_array_unref(folder->accounts);
    g_free(folder->origin);
    g_free(folder);
}

/* The names in both, or with @is_union in either. The caller owns the list. */
static GPtrArray *
combine(GPtrArray *some, GPtrArray *others, bool is_union)
{
    if (others == NULL)
        return g_ptr_array_ref(some);
    GPtrArray *names = is_union ? g_ptr_array_copy(others, NULL, NULL) : g_ptr_array_new();
    for (unsigned i = 0; i < some->len; i++)
        if (g_ptr_array_find(others, some->pdata[i], NULL) != is_union)
            g_ptr_array_add(names, some->pdata[i]);
    g_ptr_array_sort(names, paths_compare);
    return names;
}

static FolderEntry *
add_entry(Folders *folders, const char *name, const char *path)
{
    FolderEntry *entry = g_hash_table_lookup(folders->listed, path);
    if (entry == NULL) {
        entry = g_new0(FolderEntry, 1);
        entry->path = path;
        g_ptr_array_add(folders->entries, entry);
        g_hash_table_insert(folders->listed, (void *)path, entry);
    }
    g_autoptr(GPtrArray) account = g_ptr_array_new();
    g_ptr_array_add(account, (void *)g_intern_string(name));
    g_autoptr(GPtrArray) others = entry->accounts;
    entry->accounts = combine(account, others, true);
    return entry;
}

static void bind_entry(Folders *folders, const FolderEntry *entry, const char *real);

static bool
overlaps(const IdleEntry *idle, const char *path, size_t length, bool and_below)
{
    size_t last = MIN(length, idle->length) - 1; /* where most differ */
    return idle->seen.path[last] == path[last] &&
           (path_is_within(path, idle->seen.path) ||
            (and_below && path_is_within(idle->seen.path, path)));
}

/* Takes up the idle entries that hold @path, and with @and_below those that lie in it. */
static void
wake(const Folders *folders, const char *path, bool and_below)
{
    size_t length = strlen(path);
    for (unsigned i = 0; length > 0 && i < folders->idle->len; i++) {
        IdleEntry *idle = &g_array_index(folders->idle, IdleEntry, i);
        if (idle->is_awake || !overlaps(idle, path, length, and_below))
            continue;
        idle->is_awake = true;
        bind_entry((Folders *)folders,
                   add_entry((Folders *)folders, idle->account, idle->seen.origin),
                   idle->seen.path);
    }
}

/* Takes @accounts. */
static BoundFolder *
bind_folder(Folders *folders, const char *path, GPtrArray *accounts)
{
    BoundFolder *folder = g_new(BoundFolder, 1);
    *folder = (BoundFolder){g_strdup(path), accounts};
    g_hash_table_replace(folders->bound, folder->path, folder);
    return folder;
}

const BoundFolder *
folders_find_above(const Folders *folders, const char *path)
{
    g_autofree char *above = g_strdup(path);
    const BoundFolder *found = NULL;
    for (char *slash; found == NULL && (slash = strrchr(above, '/')) != NULL;) {
        *slash = '\0';
        found = g_hash_table_lookup(folders->bound, above);
    }
    return found;
}

const BoundFolder *
folders_find(const Folders *folders, const char *path)
{
    wake(folders, path, false);
    const BoundFolder *found = g_hash_table_lookup(folders->bound, path);
    return found != NULL ? found : folders_find_above(folders, path);
}

/* The Accounts of the listed folder that once held @path, and has been listed anew since a move. */
static GPtrArray *
find_moved_accounts(const Folders *folders, const char *path)
{
    const GArray *all = folders->sightings->all;
    for (unsigned i = all->len; i-- > 0;) {
        const Sighting *old = SIGHTING(folders->sightings, i);
        for (unsigned j = 0;
             old->kind == SIGHTING_FOLDER && path_is_within(path, old->path) && j < all->len; j++) {
            const Sighting *other = SIGHTING(folders->sightings, j);
            if (other->kind != SIGHTING_FOLDER || other->inode != old->inode ||
                other->birth != old->birth)
                continue;
            const FolderEntry *entry = g_hash_table_lookup(folders->listed, other->origin);
            if (entry != NULL)
                return entry->accounts;
        }
    }
    return NULL;
}

/* Those of its origin, as the user's file has them now; or NULL. */
static GPtrArray *
find_accounts(const Folders *folders, const Sighting *seen)
{
    const FolderEntry *entry = g_hash_table_lookup(folders->listed, seen->origin);
    if (seen->kind == SIGHTING_FOLDER)
        return entry != NULL ? entry->accounts : folders->nobody;
    if (seen->kind != SIGHTING_WORKTREE)
        return NULL;
    const BoundFolder *folder = folders_find(folders, seen->origin);
    return folder != NULL ? folder->accounts : find_moved_accounts(folders, seen->origin);
}

/* Binds the folder that was @seen, if it is still there. What the user has listed comes first. */
static void
recall(Folders *folders, const Sighting *seen)
{
    const BoundFolder *place = folders_find(folders, seen->path);
    bool is_there = place != NULL && g_str_equal(place->path, seen->path);
    GPtrArray *accounts = is_there && place->origin == NULL ? NULL : find_accounts(folders, seen);
    struct statx status;
    if (accounts == NULL || !host_stat(seen->path, &status) || !sighting_fits(seen, &status))
        return;

    wake(folders, seen->path, true);
    bool narrows = is_there || (place != NULL && seen->is_exposed);
    BoundFolder *folder = bind_folder(folders, seen->path,
                                      combine(accounts, narrows ? place->accounts : NULL, false));
    folder->origin = g_strdup(seen->origin);
    folder->is_worktree = seen->kind == SIGHTING_WORKTREE;
    folder->is_exposed = seen->is_exposed;
}

static void
note(Folders *folders, Sighting seen, const struct statx *status)
{
    seen.inode = status->stx_ino;
    seen.birth = host_birth(status);
    if (sightings_add(folders->sightings, seen))
        recall(folders, &seen);
}

/* Notes that what was @seen is at @path too. */
static void
note_other_path(Folders *folders, Sighting seen, const char *path, const struct statx *status)
{
    wake(folders, seen.path, false);
    if (g_str_equal(seen.path, path) || find_accounts(folders, &seen) == NULL)
        return;
    g_autofree char *parent = g_path_get_dirname(path);
    seen.path = path;
    seen.is_exposed |= exposure_covers(folders->exposure, parent);
    note(folders, seen, status);
}

/* Without a birth time, it could be any folder of another filesystem. */
static void
note_move(Folders *folders, const char *path)
{
    struct statx status;
    if (!host_stat(path, &status) || host_birth(&status) == 0)
        return;
    for (unsigned i = 0, count = folders->sightings->all->len; i < count; i++)
        if (sighting_fits(SIGHTING(folders->sightings, i), &status))
            note_other_path(folders, *SIGHTING(folders->sightings, i), path, &status);
    for (unsigned i = 0; i < folders->idle->len; i++)
        if (sighting_fits(&g_array_index(folders->idle, IdleEntry, i).seen, &status))
            note_other_path(folders, g_array_index(folders->idle, IdleEntry, i).seen, path,
                            &status);
}

/* Likewise for each folder on the way to @path. */
static void
note_moves(Folders *folders, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!g_str_equal(parent, "/"))
        note_moves(folders, parent);
    note_move(folders, path);
}

/* One that lies in its repository's own bound folder needs no note. git makes none that holds its
 * repository; a Jail would, to have all that lies beside that. */
static void
note_worktree(Folders *folders, const char *root, const char *repository)
{
    note_move(folders, root);
    const BoundFolder *place = folders_find(folders, root);
    struct statx status;
    if (place != folders_find(folders, repository) && !path_is_within(repository, root) &&
        host_stat(root, &status))
        note(folders,
             (Sighting){SIGHTING_WORKTREE, repository, root,
                        exposure_covers(folders->exposure, root)},
             &status);
}

static bool
visit(void *data, const char *path)
{
    Folders *folders = data;
    note_move(folders, path);
    g_autofree char *dot_git = g_build_filename(path, ".git", NULL);
    g_autoptr(Project) project =
        host_type(dot_git) != 0 ? project_find(path, folders->places->real_home, NULL) : NULL;
    if (project == NULL || !g_str_equal(project->root, path))
        return false;
    if (!g_str_equal(project->repository, path))
        note_moves(folders, project->repository);
    if (project->git_dir == NULL || folders_find(folders, project->repository) == NULL)
        return true;

    note_worktree(folders, path, project->repository);
    g_auto(GStrv) worktrees = project_list_worktrees(project->git_dir);
    for (char **root = worktrees; *root != NULL; root++)
        note_worktree(folders, *root, project->repository);
    return true;
}

void
folders_survey(Folders *folders, const char *path)
{
    wake(folders, path, true);
    if (folders->entries->len + folders->idle->len > 0)
        nearby_visit(path, visit, folders);
}

/* Why the folder at the end of @trace cannot be bound, or NULL. It was last seen at @known, which
 * may be NULL. If it has gone since, its path stays bound. */
static const char *
find_flaw(const Places *places, Exposure *exposure, const Trace *trace, const char *known)
{
    if (g_strcmp0(known, trace->real) == 0)
        return NULL;
    if (host_type(trace->real) != S_IFDIR && (known == NULL || trace->exists))
        return "there is no such folder. Create it, or correct the path";
    if (exposure_covers_links(exposure, trace))
        return "a Jail could have made a link on the way to it. Check that, and name the real path";
    if (path_is_within(places->real_home, trace->real) ||
        path_is_within(places->state_home, trace->real))
        return "it holds your home directory or the agents' state, which every Account needs. Name a folder of projects, or use defaultAccount";
    return NULL;
}

char *
folders_resolve(const Places *places, const char *path, GError **error)
{
    g_autoptr(Exposure) exposure = agent_exposure_new(places, NULL);
    g_autoptr(Trace) trace = path_trace(path);
    const char *flaw = find_flaw(places, exposure, trace, NULL);
    return flaw == NULL ? g_steal_pointer(&trace->real)
                        : fail_null(error, "cannot bind %s: %s.", path, flaw);
}

/* The folder above the last entry that was looked at. Most entries share theirs with the next. */
typedef struct {
    char *path; /* as it is spelled */
    char *real;
    int fd;
} Parent;

static void
parent_clear(Parent *parent)
{
    g_free(parent->path);
    g_free(parent->real);
    g_clear_fd(&parent->fd, NULL);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parent, parent_clear)

/* Whether @path is @folder and then @tail, which is a slash and a name. */
static bool
is_joined(const char *path, const char *folder, const char *tail)
{
    return folder != NULL && g_str_has_prefix(path, folder) &&
           g_str_equal(path + strlen(folder), tail);
}

/* Whether @entry leads to the folder that was last seen, at the same path. That takes one call. */
static bool
is_unchanged(const FolderEntry *entry, Parent *parent)
{
    const char *tail = strrchr(entry->path, '/');
    if (!is_joined(entry->path, parent->path, tail)) {
        parent_clear(parent);
        parent->path = g_path_get_dirname(entry->path);
        parent->real = path_real(parent->path);
        parent->fd = path_open_real(parent->real, O_PATH);
    }
    struct statx status;
    return entry->last.path != NULL && is_joined(entry->last.path, parent->real, tail) &&
           host_stat_below(parent->fd, tail + 1, &status) && sighting_fits(&entry->last, &status);
}

static void
bind_entry(Folders *folders, const FolderEntry *entry, const char *real)
{
    wake(folders, real, true);
    const BoundFolder *same = g_hash_table_lookup(folders->bound, real);
    bind_folder(folders, real,
                combine(entry->accounts, same != NULL ? same->accounts : NULL, true));
}

static bool
stat_git(const char *root, struct statx *status)
{
    g_autofree char *dot_git = g_build_filename(root, ".git", NULL);
    return host_stat(dot_git, status);
}

static void
note_checkout(Folders *folders, const char *real)
{
    g_autofree char *parent = g_path_get_dirname(real);
    g_autoptr(Project) around = project_find(parent, folders->places->real_home, NULL);
    struct statx status;
    if (around != NULL && stat_git(around->root, &status))
        note(folders, (Sighting){SIGHTING_CHECKOUT, real, around->root}, &status);
}

bool
folders_know_checkout(const Folders *folders, const BoundFolder *folder, const char *root)
{
    struct statx status;
    return stat_git(root, &status) &&
           sightings_have(folders->sightings,
                          &(Sighting){SIGHTING_CHECKOUT, folder->path, root,
                                      .inode = status.stx_ino, .birth = host_birth(&status)});
}

/* Appends its real path to @fresh, if the entry is new. */
static void
resolve_entry(Folders *folders, const FolderEntry *entry, GPtrArray *fresh, GError **error)
{
    g_autoptr(Trace) trace = path_trace(entry->path);
    const char *flaw = find_flaw(folders->places, folders->exposure, trace, entry->last.path);
    if (flaw != NULL) {
        g_autofree char *text = g_strdup_printf(
            "%s: Account %s cannot have the folder %s: %s.", folders->places->config_file,
            (const char *)entry->accounts->pdata[0], entry->path, flaw);
        if (entry->last.path == NULL) {
            fail_with(error, "%s", text);
            return;
        }
        bind_entry(folders, entry, entry->last.path); /* so that no Jail can stop all launches */
        g_free(folders->doubt);
        folders->doubt = g_strdup_printf("%s Until then, %s stays bound.", text, entry->last.path);
        return;
    }

    bind_entry(folders, entry, trace->real);
    struct statx status;
    if (host_stat(trace->real, &status))
        note(folders, (Sighting){SIGHTING_FOLDER, entry->path, trace->real}, &status);
    if (entry->last.path == NULL)
        g_ptr_array_add(fresh, g_steal_pointer(&trace->real));
}

/* Whoever binds a folder means the worktrees that it has then. */
static void
note_fresh(Folders *folders, const char *real)
{
    unsigned start = folders->sightings->all->len;
    note_checkout(folders, real);
    folders_survey(folders, real);
    for (unsigned i = start; i < folders->sightings->all->len; i++) {
        const Sighting *seen = SIGHTING(folders->sightings, i);
        if (seen->kind == SIGHTING_WORKTREE && path_is_within(seen->origin, real))
            sightings_add(folders->sightings,
                          (Sighting){SIGHTING_CONFIRMED, seen->origin, seen->path});
    }
}

static void
entry_free(void *entry)
{
    g_ptr_array_unref(((FolderEntry *)entry)->accounts);
    g_free(entry);
}

/* Gives each entry its latest Sighting. Returns the others, with the worktrees last, since their
 * repositories may lie in folders that have moved. */
static GArray *
sort_sightings(Folders *folders)
{
    GArray *others = g_array_new(FALSE, FALSE, sizeof(Sighting));
    for (unsigned i = 0; i < folders->sightings->all->len; i++) {
        const Sighting *seen = SIGHTING(folders->sightings, i);
        FolderEntry *entry = seen->kind == SIGHTING_FOLDER
                                 ? g_hash_table_lookup(folders->listed, seen->origin)
                                 : NULL;
        if (seen->kind == SIGHTING_WORKTREE)
            g_array_append_val(others, *seen);
        if (seen->kind == SIGHTING_FOLDER && folders->nobody != NULL)
            g_array_prepend_val(others, *seen);
        if (entry == NULL)
            continue;
        if ((entry->has_changed = entry->last.path != NULL))
            g_array_prepend_val(others, entry->last);
        entry->last = *seen;
    }
    return others;
}

Folders *
folders_new(const Places *places, const Config *user, GArray *idle, Sightings *sightings,
            GError **flaw)
{
    Folders *folders = g_new(Folders, 1);
    *folders =
        (Folders){places,
                  sightings,
                  agent_exposure_new(places, NULL),
                  user != NULL && idle != NULL ? g_array_ref(idle)
                                               : g_array_new(FALSE, FALSE, sizeof(IdleEntry)),
                  g_ptr_array_new_with_free_func(entry_free),
                  g_hash_table_new(g_str_hash, g_str_equal),
                  g_hash_table_new_full(g_str_hash, g_str_equal, NULL, bound_folder_free),
                  user == NULL ? g_ptr_array_new() : NULL};
    g_autoptr(GList) names = user != NULL ? g_hash_table_get_keys(user->account_settings) : NULL;
    for (const GList *name = names; name != NULL; name = name->next) {
        const Config *layer = g_hash_table_lookup(user->account_settings, name->data);
        for (unsigned i = 0; i < layer->folders->len; i++)
            add_entry(folders, name->data, layer->folders->pdata[i]);
    }

    g_autoptr(GArray) others = sort_sightings(folders);
    g_autoptr(GPtrArray) fresh = g_ptr_array_new_with_free_func(g_free);
    g_auto(Parent) parent = {.fd = -1};
    for (unsigned i = 0, count = folders->entries->len; i < count; i++) {
        FolderEntry *entry = folders->entries->pdata[i];
        if (is_unchanged(entry, &parent)) {
            bind_entry(folders, entry, entry->last.path);
            continue;
        }
        entry->has_changed = true;
        if (entry->last.path != NULL)
            g_array_prepend_val(others, entry->last);
        resolve_entry(folders, entry, fresh, *flaw == NULL ? flaw : NULL);
    }
    for (unsigned i = 0; i < others->len; i++)
        recall(folders, &g_array_index(others, Sighting, i));
    for (unsigned i = 0; i < fresh->len; i++)
        note_fresh(folders, fresh->pdata[i]);
    return folders;
}

void
folders_free(Folders *folders)
{
    exposure_free(folders->exposure);
    g_array_unref(folders->idle);
    g_ptr_array_unref(folders->entries);
    g_hash_table_unref(folders->listed);
    g_hash_table_unref(folders->bound);
    g_clear_pointer(&folders->nobody, g_ptr_array_unref);
    g_free(folders->doubt);
    g_free(folders);
}

const char *
folders_doubt(const Folders *folders)
{
    return folders->doubt;
}

GHashTable *
folders_all(const Folders *folders)
{
    return folders->bound;
}

const GArray *
folders_idle(const Folders *folders)
{
    return folders->idle;
}

const Sighting *
folders_find_unchanged(const Folders *folders, const char *path)
{
    const FolderEntry *entry = g_hash_table_lookup(folders->listed, path);
    return entry->has_changed ? NULL : &entry->last;
}

char *
folder_describe(const BoundFolder *folder)
{
    GString *text = g_string_new(folder->path);
    if (folder->origin != NULL && !g_str_equal(folder->origin, folder->path))
        g_string_append_printf(
            text, folder->is_worktree ? ", a worktree of %s," : ", which was %s,", folder->origin);
    unsigned count = folder->accounts->len;
    g_string_append(text, count == 0   ? " is claimed for different Accounts"
                          : count == 1 ? " is bound to Account"
                                       : " is bound to the Accounts");
    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(text, "%s %s", i > 0 ? "," : "",
                               (const char *)folder->accounts->pdata[i]);
    return g_string_free(text, FALSE);
}
