#include "jail/guard/scan.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/gate/brief.h"
#include "jail/guard/host.h"
#include "jail/guard/notable.h"
#include "jail/guard/report.h"
#include "jail/guard/repositories.h"
#include "jail/guard/rules.h"
#include "jail/guard/secrets.h"
#include "jail/guard/store.h"
#include "jail/guard/walk.h"
#include "jail/guard/watch.h"

static const View *views;
static Records *records;
static char *worktrees;    /* or NULL */
static GHashTable *caches; /* a View to its Seen */
static GSList *unsaved;
static GSList *closed; /* paths */
static bool is_first = true;
static bool is_finishing;
static void (*prepare)(void);

static bool
seeks_secrets(const View *view)
{
    return view->sight == SIGHT_ALL || view->sight == SIGHT_TOP;
}

/* Another's folder is of no concern, unless the user can pass through it. */
static void
note_closed(const char *path)
{
    struct statx status;
    if (is_first && !is_finishing)
        closed = g_slist_prepend(closed, g_strdup(path));
    else if (!host_stat(path, &status) || status.stx_uid == getuid() ||
             (status.stx_mode & (S_IXGRP | S_IXOTH)))
        report_warning("%.300s could not be scanned for secrets.", path);
}

static void
decide(const Find *find)
{
    switch (find->kind) {
    case FIND_SECRET:
        secrets_consider(find->path, find->reason);
        return;
    case FIND_REPOSITORY:
        repositories_note(find->path, is_first);
        return;
    case FIND_NOTABLE:
        notable_note(find->path, is_first);
        return;
    case FIND_CLOSED:
        note_closed(find->path);
        return;
    }
}

static void
scan(const View *view, const char *path)
{
    Seen *seen = g_hash_table_lookup(caches, view);
    g_auto(Walk) walk = walk_new(view->sight, records, seen);
    walk_path(&walk, path);
    if (prepare != NULL)
        prepare();
    for (unsigned i = 0; i < walk.finds->len; i++)
        decide(&g_array_index(walk.finds, Find, i));

    if (walk.has_read && is_first && g_slist_find(unsaved, seen) == NULL)
        unsaved = g_slist_prepend(unsaved, seen);
    if (walk.was_cut)
        report_warning(
            "the scan of %s stopped early, after %d seconds or %d files, so secrets there may be visible. The next launch goes on with it.",
            path, GUARD_SCAN_SECONDS, WALK_FILES_MAX);
}

void
scan_again(void)
{
    for (const View *view = views; view->source != NULL; view++)
        if (seeks_secrets(view) || view->sight == SIGHT_CHANGES)
            scan(view, view->source);
    const View *holder = worktrees != NULL ? views_find(worktrees) : NULL;
    if (holder != NULL && holder->sight != SIGHT_RECORDS)
        scan(holder, worktrees);
}

void
scan_start(const GString *orders, const View *all)
{
    g_autoptr(GError) error = NULL;
    views = all;
    store_hold(brief_get(orders, ORDER_STORE));
    if (brief_get(orders, ORDER_GIT_DIRECTORY) != NULL)
        worktrees = g_build_filename(brief_get(orders, ORDER_GIT_DIRECTORY), GUARD_WORKTREES, NULL);
    records = records_load(brief_get(orders, ORDER_RECORDS), &error);
    if (records == NULL) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        _exit(1);
    }
    secrets_init(orders, records);

    const char *rules = rules_init(orders);
    caches = g_hash_table_new(NULL, NULL);
    for (const View *view = views; view->source != NULL; view++) {
        if (!seeks_secrets(view))
            continue;
        g_autofree char *tree = g_strdup_printf("%c%s", (char)view->sight, view->source);
        g_hash_table_insert(caches, (void *)view,
                            seen_load(brief_get(orders, ORDER_STORE), tree, rules));
    }
    scan_again();
    secrets_consider_findings(GUARD_FINDINGS_FD);
}

void
scan_recall(void)
{
    for (const View *view = views; view->source != NULL; view++)
        if (seeks_secrets(view) || view->sight == SIGHT_RECORDS)
            secrets_recall(view->source);
}

void
scan_finish(void (*before_deciding)(void))
{
    is_finishing = true;
    for (const GSList *item = closed; item != NULL; item = item->next)
        scan(views_find(item->data), item->data);
    scan_recall();
    is_first = false;
    prepare = before_deciding;
}

void
scan_save(void)
{
    for (const GSList *item = unsaved; item != NULL; item = item->next)
        seen_save(item->data);
}

void
scan_change(const char *path)
{
    const View *view = views_find(path);
    if (view == NULL || view->sight == SIGHT_RECORDS)
        return;
    scan(view, path);
    if (seeks_secrets(view) && records_find_path(records, path) != NULL)
        secrets_consider(path, NULL);
}
