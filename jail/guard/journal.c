#include "jail/guard/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define SINCE "since"
#define TREE "tree"
#define GRANTED "granted" /* a time of its own, and a tree */
#define GUARDED "guarded"
#define KNOWN "known"
#define INCLUDE "include"

#define EARLIER "from an earlier launch: "

static int own = -1;
static GSList *finished; /* the descriptors of other launches' files */
static GString *entry;

static GHashTable *
read_set(const GString *text, const char *key)
{
    GHashTable *set = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *value = NULL; (value = conf_next(text, key, value)) != NULL;)
        g_hash_table_add(set, (void *)value);
    return set;
}

/* The project may have been moved since. */
static char *
follow_project(const GString *text, const char *path)
{
    const char *then = conf_get(text, GUARD_CONF_PROJECT);
    return path_is_within(path, then) ? g_strconcat(guard_conf.project, path + strlen(then), NULL)
                                      : g_strdup(path);
}

static void
sweep(const GString *text, void (*changed)(const char *))
{
    g_autoptr(GHashTable) guarded = read_set(text, GUARDED);
    g_autoptr(GHashTable) known = read_set(text, KNOWN);
    Baseline baseline = {g_ascii_strtoll(conf_get(text, SINCE), NULL, 10), guarded, known};
    for (const char *value = NULL; (value = conf_next(text, INCLUDE, value)) != NULL;) {
        g_autofree char *path = follow_project(text, value);
        disarm_include(path);
    }
    for (const char *value = NULL; (value = conf_next(text, TREE, value)) != NULL;) {
        g_autofree char *path = follow_project(text, value);
        disarm_tree(&baseline, path, changed);
    }
    for (const char *value = NULL; (value = conf_next(text, GRANTED, value)) != NULL;) {
        char *tree;
        baseline.since = g_ascii_strtoll(value, &tree, 10);
        disarm_tree(&baseline, tree, changed);
    }
}

/* Returns whether there was anything to do. */
static bool
finish(int fd)
{
    g_autoptr(GString) text = conf_read(fd);
    if (text == NULL || *text->str == '\0')
        return false;

    for (const char *said = NULL; (said = conf_next(text, REPORT_WARNING, said)) != NULL;)
        report_warning("%s%s", g_str_has_prefix(said, EARLIER) ? "" : EARLIER, said);
    if (conf_get(text, SINCE) != NULL && conf_get(text, GUARD_CONF_PROJECT) != NULL) {
        sweep(text, autorun_note_changed);
        autorun_report_changed();
    }
    return true;
}

void
journal_open(void)
{
    for (unsigned number = 0;; number++) {
        g_autofree char *path = g_strdup_printf("%s/launch-%u", guard_conf.store, number);
        g_autofd int fd = host_open_own(path, O_RDWR | (own < 0 ? O_CREAT : 0));
        if (fd < 0 && own < 0)
            report_failure("write", path);
        if (fd < 0)
            return;
        if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
            if (errno != EWOULDBLOCK)
                report_failure("lock", path);
            continue;
        }

        bool was_left = finish(fd);
        if (own < 0)
            own = g_steal_fd(&fd);
        else if (was_left)
            finished = g_slist_prepend(finished, GINT_TO_POINTER(g_steal_fd(&fd)));
    }
}

/* With the warnings so far, which stand for all that other launches had left. */
static bool
store(GString *text)
{
    report_copy_warnings(text);
    if (!host_overwrite(own, g_string_append_c(text, '\0')))
        return false;
    for (; finished != NULL; finished = g_slist_delete_link(finished, finished)) {
        g_autofd int fd = GPOINTER_TO_INT(finished->data);
        journal_mark_shown(fd);
    }
    return true;
}

static void
add_set(const char *key, GHashTable *set)
{
    g_autoptr(GList) values = g_hash_table_get_keys(set);
    for (const GList *item = values; item != NULL; item = item->next)
        conf_add(entry, key, item->data);
}

static void
store_entry(const Baseline *baseline)
{
    for (const char *const *path = git_sources_missing(); *path != NULL; path++)
        conf_add(entry, INCLUDE, *path);
    add_set(GUARDED, baseline->guarded);
    add_set(KNOWN, baseline->known);
    g_autoptr(GString) text = g_string_new_len(entry->str, (gssize)entry->len);
    if (!store(text))
        report_failure("write in", guard_conf.store);
}

void
journal_begin(const Baseline *baseline)
{
    g_autofree char *since = g_strdup_printf("%" G_GINT64_FORMAT, baseline->since);
    entry = g_string_new(NULL);
    conf_add(entry, SINCE, since);
    conf_add(entry, GUARD_CONF_PROJECT, guard_conf.project);
    for (const char **tree = guard_conf.writable; *tree != NULL; tree++) {
        g_autofree char *parent = g_path_get_dirname(*tree);
        if (views_is_swept(*tree) && !views_is_swept(parent))
            conf_add(entry, TREE, *tree);
    }
    conf_add(entry, TREE, guard_conf.exchange);
    store_entry(baseline);
}

/* By the clock that files are stamped by. */
void
journal_add(const Baseline *baseline, const char *tree)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    g_autofree char *value = g_strdup_printf("%" G_GINT64_FORMAT "%s",
                                             now.tv_sec * (gint64)1000000000 + now.tv_nsec, tree);
    conf_add(entry, GRANTED, value);
    store_entry(baseline);
}

void
journal_sweep(void)
{
    sweep(entry, NULL);
}

int
journal_end(void)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!store(text))
        journal_mark_shown(own);
    return own;
}
