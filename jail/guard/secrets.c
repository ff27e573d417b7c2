#include "jail/guard/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>

#include "jail/fs/path.h"
#include "jail/gate/brief.h"
#include "jail/guard/claims.h"
#include "jail/guard/git-index.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/report.h"

#include "jail/guard/walk.h"
#include "jail/guard/watch.h"

#define FINDINGS_SIZE_MAX (256U << 20)
#define REASON_LENGTH_MAX 80
#define NAMED_MAX 5

typedef enum {
    MASK_EARLY = 1,
    MASK_FRESH,
    MASK_STAGED
} MaskKind;

static const GString *orders;
static Records *records;
static GHashTable *masks; /* in this launch: a path to its MaskKind */
static GHashTable *tracked;
static GPtrArray *newly_tracked;
static bool is_enforcing;
static bool has_news;

void
secrets_init(const GString *given, Records *loaded)
{
    orders = given;
    records = loaded;
    masks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tracked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    newly_tracked = g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

static void
mount_mask(void *path, void *unused, void *unused_too)
{
    g_autofree char *folder = g_path_get_dirname(path);
    watch_path(folder, WATCH_TREE); /* it may be one that is skipped */
    if (!views_apply(path, GUISE_MASKED))
        report_failure("mask", path);
}

static Standing
decide(const char *path, const struct statx *status, const Record *of_file, const Record *of_path)
{
    if (of_path != NULL && of_path->standing == STANDING_LIFTED)
        return STANDING_LIFTED;
    if (of_file != NULL && of_file->standing == STANDING_MASKED)
        return STANDING_MASKED;
    if ((of_file != NULL && of_file->standing == STANDING_OWN &&
         record_is_current(of_file, status)) ||
        claims_cover(path, status))
        return STANDING_OWN;
    if (of_path != NULL && of_path->standing == STANDING_MASKED)
        return STANDING_MASKED;
    return git_index_tracks(path) ? STANDING_TRACKED : STANDING_MASKED;
}

/* A record alone masks a file. Any other must still look like a secret. */
static char *
find_reason(const char *path, const struct statx *status, const Record *of_file,
            const Record *of_path)
{
    const Record *const candidates[] = {of_file, of_path};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (candidates[i] != NULL && (candidates[i]->standing == STANDING_MASKED ||
                                      record_is_current(candidates[i], status)))
            return g_strdup(candidates[i]->reason);
    return NULL;
}

static void
forget_former_place(const Record *of_file, const char *path)
{
    struct statx status;
    if (of_file == NULL || g_str_equal(of_file->path, path) ||
        of_file->standing == STANDING_LIFTED || host_stat(of_file->path, &status))
        return;
    g_hash_table_remove(masks, of_file->path);
    records_drop(records, of_file->path);
}

void
secrets_consider(const char *path, const char *given_reason)
{
    struct statx status;
    const View *view = views_find(path);
    if (view == NULL || !host_stat(path, &status) || !S_ISREG(status.stx_mode) || kept_covers(path))
        return;

    const Record *of_file = records_find_file(records, &status);
    const Record *of_path = records_find_path(records, path);
    g_autofree char *reason = given_reason != NULL ? g_strdup(given_reason)
                                                   : find_reason(path, &status, of_file, of_path);
    if (reason == NULL)
        return;

    Standing standing = decide(path, &status, of_file, of_path);
    bool was_known = of_path != NULL && of_path->standing == standing;
    bool is_fresh =
        is_enforcing && !was_known && (of_file == NULL || of_file->standing != STANDING_MASKED);
    if (standing == STANDING_MASKED && is_enforcing)
        mount_mask((void *)path, NULL, NULL);
    if (standing == STANDING_MASKED && !g_hash_table_contains(masks, path)) {
        g_hash_table_insert(masks, g_strdup(path),
                            GINT_TO_POINTER(is_fresh ? MASK_FRESH : MASK_EARLY));
        has_news = true;
    }
    if (standing == STANDING_TRACKED && g_hash_table_add(tracked, g_strdup(path)) && !was_known)
        g_ptr_array_add(newly_tracked, g_strdup(path));

    forget_former_place(of_file, path);
    if (standing != STANDING_LIFTED)
        records_put(records, standing, path, &status, reason);
}

void
secrets_consider_findings(int fd)
{
    g_autoptr(GString) text = host_read_fd(fd, FINDINGS_SIZE_MAX);
    if (text == NULL)
        return;

    /* An array for each folder that was scanned. */
    for (size_t at = 0; (at += strspn(text->str + at, " \t\r\n")) < text->len;) {
        json_error_t end;
        json_auto_t *findings =
            json_loadb(text->str + at, text->len - at,
                       JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &end);
        errno = EBADMSG;
        if (!json_is_array(findings))
            report_failure("read the report of", "filesystem.secretScanner");
        at += (size_t)end.position;

        for (size_t i = 0; i < json_array_size(findings); i++) {
            const char *file = NULL, *rule = "a secret";
            if (json_unpack(json_array_get(findings, i), "{ss s?s}", "File", &file, "RuleID",
                            &rule) < 0)
                report_failure("find \"File\" in the report of", "filesystem.secretScanner");
            g_autofree char *path = g_canonicalize_filename(file, brief_get(orders, ORDER_PROJECT));
            g_autofree char *reason = g_strdelimit(
                g_strdup_printf("your scanner: %.*s", REASON_LENGTH_MAX, rule), "\t", ' ');
            secrets_consider(path, reason);
        }
    }
}

static bool
is_in_place(const Record *record)
{
    struct statx status;
    return host_stat(record->path, &status) && record_is_of(record, &status);
}

void
secrets_recall(const char *tree)
{
    g_auto(GStrv) paths = records_list(records, tree);
    bool any_is_lost = false;
    for (char **path = paths; *path != NULL; path++) {
        const Record *record = records_find_path(records, *path);
        any_is_lost |= record->standing == STANDING_MASKED && !is_in_place(record);
    }

    g_auto(Walk) walk = walk_new(SIGHT_RECORDS, records, NULL);
    if (any_is_lost)
        walk_path(&walk, tree);
    for (unsigned i = 0; i < walk.finds->len; i++) {
        const Find *find = &g_array_index(walk.finds, Find, i);
        walk.was_cut |= find->kind == FIND_CLOSED;
        secrets_consider(find->path, NULL);
    }

    for (char **path = paths; *path != NULL; path++) {
        const Record *record = records_find_path(records, *path);
        if (record == NULL || record->standing == STANDING_LIFTED)
            continue;
        if (host_type(*path) == S_IFREG)
            secrets_consider(*path, NULL);
        else if (walk.was_cut && record->standing == STANDING_MASKED)
            report_warning(
                "%s was masked, and has not been found. If it was moved, it may be visible.",
                *path);
        else
            records_drop(records, *path);
    }
}

void
secrets_enforce(void)
{
    is_enforcing = has_news = true;
    g_hash_table_foreach(masks, mount_mask, NULL);
}

static gboolean
lift_if_checked_out(void *path, void *kind, void *unused)
{
    struct statx status;
    const Record *record = records_find_path(records, path);
    if (GPOINTER_TO_INT(kind) != MASK_FRESH || record == NULL || !git_index_holds_content(path) ||
        !host_stat(path, &status))
        return FALSE;

    g_autofree char *reason = g_strdup(record->reason);
    views_unmask(path);
    records_put(records, STANDING_TRACKED, path, &status, reason);
    return has_news = true;
}

void
secrets_heed_index(void)
{
    g_hash_table_foreach_remove(masks, lift_if_checked_out, NULL);
}

/* The length of the checkout's path that holds @path; a project may be a folder of them. */
static size_t
checkout_length(const char *path, const char *project)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *dot_git = g_build_filename(folder, ".git", NULL);
    if (strlen(folder) <= strlen(project))
        return strlen(project);
    return host_type(dot_git) != 0 ? strlen(folder) : checkout_length(folder, project);
}

static void
add_pattern(GString *patterns, const char *path)
{
    const char *project = brief_get(orders, ORDER_PROJECT);
    if (!path_is_within(path, project))
        return;
    for (const char *at = path + checkout_length(path, project); *at != '\0'; at++) {
        if (strchr("\\*?[ ", *at) != NULL)
            g_string_append_c(patterns, '\\');
        g_string_append_c(patterns, *at == '\n' || *at == '\r' ? '?' : *at);
    }
    g_string_append_c(patterns, '\n');
}

static void
tell_git(void)
{
    g_autoptr(GString) patterns = g_string_new(NULL);
    g_autoptr(GList) paths = g_hash_table_get_keys(masks);
    for (const GList *item = paths; item != NULL; item = item->next)
        add_pattern(patterns, item->data);
    for (const char *path = NULL; (path = brief_next(orders, ORDER_COVERED, path)) != NULL;)
        add_pattern(patterns, path);
    if (patterns->len == 0)
        return;

    g_autofree char *file = g_strconcat(brief_get(orders, ORDER_POST), POST_IGNORE, NULL);
    g_string_prepend_c(patterns, '\n');
    host_replace(file, patterns, false);
}

void
secrets_settle(void)
{
    g_autoptr(GError) error = NULL;
    if (has_news)
        tell_git();
    has_news = false;
    if (!records_save(records, &error))
        report_warning("%s. The next launch will not know what is masked now.", error->message);
}

static void
report_all(const char *key, GHashTable *set)
{
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(set), (GCompareFunc)strcmp);
    for (const GList *item = paths; item != NULL; item = item->next) {
        const Record *record = records_find_path(records, item->data);
        report_file(key, record != NULL ? record->reason : "a record", item->data);
    }
}

static void
report_newly_tracked(void)
{
    unsigned count = newly_tracked->len;
    g_ptr_array_set_size(newly_tracked, (int)MIN(count, NAMED_MAX));
    g_autofree char *list = g_strjoinv(", ", (char **)newly_tracked->pdata);
    if (count > 0 && brief_get(orders, ORDER_POST) != NULL)
        report_warning(
            "git tracks files that look like secrets, so they are not masked: %s%s. See: slop validate",
            list, count > NAMED_MAX ? " and more" : "");
    g_ptr_array_set_size(newly_tracked, 0);
}

void
secrets_report_start(void)
{
    report_all(REPORT_MASKED, masks);
    report_all(REPORT_TRACKED, tracked);
    report_newly_tracked();
}

void
secrets_report_end(void)
{
    report_newly_tracked();
    g_autoptr(GList) paths = g_hash_table_get_keys(masks);
    for (const GList *item = paths; item != NULL; item = item->next)
        if (git_index_holds_nothing(item->data))
            report_warning(
                "git has the masked file %s as an empty one, and a checkout could overwrite yours. Run: git rm --cached on it",
                (const char *)item->data);
}
