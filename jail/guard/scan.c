#include "jail/guard/scan.h"

#include <errno.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/worktrees.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/secrets.h"
#include "jail/guard/walk.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"
#include "vault/error.h"

#define CLOSED_FORMAT                                                                              \
    "cannot look for secrets in %.300s: %s. Make it readable, remove it, or list it in filesystem.denied"

static const View *views;
static Records *records;
static char *worktrees;    /* or NULL */
static GHashTable *caches; /* a View to its ScanCache */
static GHashTable *tried;  /* a source to the ScanCache that its View is to have */
static const char *rules;
static const char **trees; /* those whose records are read */
static GSList *closed;     /* paths */
static bool is_first = true;
static bool is_finishing;

static bool
seeks_secrets(const View *view)
{
    return view->scan_level == SCAN_LEVEL_ALL || view->scan_level == SCAN_LEVEL_TOP;
}

/* The guard may open what its user owns only once it is in the Jail's namespace. A file that is
 * closed later than that was written closed, by a test as a rule. */
static void
note_closed(const View *view, const WalkFinding *finding)
{
    if (is_first && !is_finishing) {
        closed = g_slist_prepend(closed, g_strdup(finding->path));
        return;
    }
    if (walk_is_closed_to_jail(finding) ||
        (!is_first && finding->error == EACCES && host_type(finding->path) == S_IFREG))
        return;

    if (seeks_secrets(view) && guard_conf.launch_dir != NULL)
        report_fatal(CLOSED_FORMAT, finding->path, g_strerror(finding->error));
    report_warning("%.300s could not be scanned: %s.", finding->path, g_strerror(finding->error));
}

static void
decide(const View *view, const WalkFinding *finding)
{
    switch (finding->kind) {
    case FINDING_SECRET:
        secrets_consider(finding->path, finding->reason);
        return;
    case FINDING_REPOSITORY:
        repositories_note(finding->path, is_first);
        return;
    case FINDING_SET_ASIDE:
        return;
    case FINDING_AUTORUN:
        autorun_note(finding->path, is_first);
        return;
    case FINDING_CLOSED:
        note_closed(view, finding);
        return;
    }
}

static void
save_cache(void *view, void *cache, void *was_whole)
{
    if (guard_conf.launch_dir != NULL)
        scan_cache_save(cache, was_whole != NULL);
}

static void
note_cut(const View *view, const char *path)
{
    if (!seeks_secrets(view)) {
        report_warning("%.300s is too large to be searched for repositories.", path);
        return;
    }
    g_hash_table_foreach(caches, save_cache, NULL);
    report_fatal(
        "the scan for secrets in %.300s did not end within %d seconds and %d files. Launch again: it goes on from there. Or list the large folders in filesystem.denied",
        path, GUARD_SCAN_SECONDS, WALK_FILES_MAX);
}

static void
scan(const View *view, const char *path)
{
    g_auto(Walk) walk =
        walk_run(path, view->scan_level, records, g_hash_table_lookup(caches, view));
    if (walk.was_cut)
        note_cut(view, path);
    bool has_covered = false;
    for (unsigned i = 0; i < walk.findings->len; i++) {
        const WalkFinding *finding = &g_array_index(walk.findings, WalkFinding, i);
        has_covered |=
            (finding->kind == FINDING_REPOSITORY || finding->kind == FINDING_SET_ASIDE) &&
            worktrees_check(finding->path, is_first);
    }
    for (unsigned i = 0; i < walk.findings->len; i++) {
        const WalkFinding *finding = &g_array_index(walk.findings, WalkFinding, i);
        if (!has_covered || !protected_covers(finding->path))
            decide(view, finding);
    }
}

void
scan_again(void)
{
    for (const View *view = views; view->source != NULL; view++)
        if (seeks_secrets(view) || view->scan_level == SCAN_LEVEL_CHANGES)
            scan(view, view->source);
    const View *holder = worktrees != NULL ? views_find(worktrees) : NULL;
    if (holder != NULL && holder->scan_level != SCAN_LEVEL_RECORDS)
        scan(holder, worktrees);
    if (!is_first)
        secrets_note_records();
}

static const char **
list_trees(void)
{
    GPtrArray *list = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (const View *view = views; view->source != NULL; view++)
        if (seeks_secrets(view) || view->scan_level == SCAN_LEVEL_RECORDS)
            g_ptr_array_add(list, (char *)view->source);
    return (const char **)g_ptr_array_free(list, FALSE);
}

static ScanCache *
load_cache(ScanLevel scan_level, const char *source)
{
    g_autofree char *tree = g_strdup_printf("%c%s", (char)scan_level, source);
    return scan_cache_load(guard_conf.store, tree, rules);
}

static Records *
load_records(void)
{
    trees = list_trees();
    g_autoptr(GError) error = NULL;
    Records *loaded = records_load_for(conf_get(guard_conf.text, GUARD_CONF_RECORDS),
                                       guard_conf.store, guard_conf.project, trees, &error);
    if (loaded == NULL)
        report_fatal("%s", error->message);
    return loaded;
}

void
scan_start(const View *all)
{
    views = all;
    if (guard_conf.git_directory != NULL)
        worktrees = g_build_filename(guard_conf.git_directory, GUARD_WORKTREES, NULL);
    records = load_records();
    guard_secrets_init(records);

    rules = rules_init(guard_conf.text);
    caches = g_hash_table_new(NULL, NULL);
    tried = g_hash_table_new(g_str_hash, g_str_equal);
    for (const View *view = views; view->source != NULL; view++)
        if (seeks_secrets(view))
            g_hash_table_insert(caches, (void *)view, load_cache(view->scan_level, view->source));
    scan_again();
    secrets_consider_findings(GUARD_FINDINGS_FD);
}

/* A tree that is new at its path may have brought masked files from anywhere. */
static void
recall(const View *view)
{
    const ScanCache *cache = g_hash_table_lookup(caches, view);
    bool is_new = is_first && view->scan_level == SCAN_LEVEL_ALL && scan_cache_is_new(cache);
    if (seeks_secrets(view) || view->scan_level == SCAN_LEVEL_RECORDS)
        secrets_recall(view->source, is_new && records_miss_a_mask(records));
}

void
scan_recall(void)
{
    for (const View *view = views; view->source != NULL; view++)
        recall(view);
}

void
scan_finish(void)
{
    is_finishing = true;
    for (const GSList *item = closed; item != NULL; item = item->next)
        scan(views_find(item->data), item->data);
    scan_recall();
    is_first = false;
}

static ScanCache *
find_cache(const char *source)
{
    if (!g_hash_table_contains(tried, source))
        g_hash_table_insert(tried, g_strdup(source), load_cache(SCAN_LEVEL_ALL, source));
    return g_hash_table_lookup(tried, source);
}

bool
scan_try(const char *source, GError **error)
{
    g_auto(Walk) walk = walk_run(source, SCAN_LEVEL_ALL, records, find_cache(source));
    if (walk.was_cut)
        return fail_with(
            error,
            "the scan for secrets in %.300s did not end within %d seconds and %d files. Grant it again, which goes on from there, or grant a smaller folder",
            source, GUARD_SCAN_SECONDS, WALK_FILES_MAX);
    for (unsigned i = 0; i < walk.findings->len; i++) {
        const WalkFinding *finding = &g_array_index(walk.findings, WalkFinding, i);
        if (finding->kind == FINDING_CLOSED && !walk_is_closed_to_jail(finding))
            return fail_with(error, CLOSED_FORMAT, finding->path, g_strerror(finding->error));
    }
    return true;
}

void
scan_add(const View *view)
{
    g_autoptr(GError) error = NULL;
    g_free(trees);
    records_set_trees(records, trees = list_trees());
    if (!records_refresh(records, &error))
        report_fatal("%s", error->message);

    g_hash_table_insert(caches, (void *)view, find_cache(view->source));
    is_first = true;
    scan(view, view->source);
    recall(view);
    is_first = false;
}

bool
scan_reconsider(const GString *conf, GError **error)
{
    if (!records_refresh(records, error))
        return false;
    for (const char *path = NULL; (path = conf_next(conf, GUARD_CONF_FILE, path)) != NULL;) {
        secrets_consider(path, NULL);
        scan_change(path);
    }
    return true;
}

void
scan_save(void)
{
    g_hash_table_foreach(caches, save_cache, caches);
}

void
scan_change(const char *path)
{
    const View *view = views_find(path);
    if (path_is_within(path, records_folder(records))) {
        secrets_note_records();
        return;
    }
    if (view == NULL || view->scan_level == SCAN_LEVEL_RECORDS)
        return;
    scan(view, path);
    if (seeks_secrets(view) && records_find_path(records, path) != NULL)
        secrets_consider(path, NULL);
}
