#include "jail/guard/secrets/secrets.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "jail/guard/git/index.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/claims.h"
#include "jail/guard/secrets/masks.h"
#include "jail/guard/store.h"
#include "jail/guard/walk.h"
#include "jail/guard/watch.h"
#include "jail/policy/git/inside.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define FINDINGS_SIZE_MAX (256U << 20)
#define REASON_LENGTH_MAX 80
#define NAMED_MAX 5

typedef struct {
    guint64 inode;
    bool is_fresh; /* made while the Jail ran, for a file that had none */
} Mask;

static Records *records;
static int store;            /* held */
static GHashTable *masks;    /* in this launch: a path to its Mask */
static GHashTable *suspects; /* the paths that the scanner has named */
static GHashTable *tracked;
static GPtrArray *newly_tracked;
static bool is_enforcing;
static bool has_news;
static bool has_new_mask; /* which another launch may yet say is of its Jail's file */
static bool must_refresh;

void
guard_secrets_init(Records *loaded)
{
    records = loaded;
    store = store_hold(guard_conf.store);
    masks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    suspects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    tracked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    newly_tracked = g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

static void
mount_mask(void *path, void *unused, void *unused_too)
{
    g_autofree char *folder = g_path_get_dirname(path);
    watch_path(folder, WATCH_TREE); /* it may be one that is skipped */
    if (!masks_mount(path, g_hash_table_contains(suspects, path)))
        report_failure("mask", (char *)path);
}

static bool
is_masked(const Record *record)
{
    return record != NULL && record->mask_state == MASK_STATE_MASKED;
}

static bool
jail_wrote(const char *path, const struct statx *status, const Record *of_file,
           const Record *of_path)
{
    if (records_find_own(records, path, status) != NULL)
        return true;

    const Mask *mask = g_hash_table_lookup(masks, path);
    if (is_masked(of_file) && mask != NULL && mask->inode == status->stx_ino)
        return false;
    ClaimKind claim = claims_judge(path, status);
    return claim == CLAIM_WHOLE ||
           (claim == CLAIM_CHANGED && !is_masked(of_file) && !is_masked(of_path));
}

/* An editor saves under another name first, and that draft may have been masked. */
static bool
was_draft_of_tracked(const Record *of_file, const Record *of_path)
{
    const Mask *mask = g_hash_table_lookup(masks, of_file->path);
    return of_path != NULL && of_path->mask_state == MASK_STATE_TRACKED && mask != NULL &&
           mask->is_fresh && record_has_its_folder(of_file);
}

static MaskState
decide(const char *path, const struct statx *status, const Record *of_file, const Record *of_path)
{
    if (jail_wrote(path, status, of_file, of_path))
        return MASK_STATE_OWN;
    if ((is_masked(of_file) && !was_draft_of_tracked(of_file, of_path)) || is_masked(of_path))
        return MASK_STATE_MASKED;
    return git_index_tracks(path) ? MASK_STATE_TRACKED : MASK_STATE_MASKED;
}

/* A record alone masks a file. Any other must still look like a secret, or be the Jail's as before:
 * inotify is silent when that sets a file's times. */
static char *
find_reason(const char *path, const struct statx *status, const Record *of_file,
            const Record *of_path)
{
    if (of_file != NULL && of_file->mask_state == MASK_STATE_OWN &&
        claims_judge(path, status) == CLAIM_WHOLE)
        return g_strdup(of_file->reason);

    const Record *const candidates[] = {of_file, of_path};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (candidates[i] != NULL && (candidates[i]->mask_state == MASK_STATE_MASKED ||
                                      record_has_content(candidates[i], path, status)))
            return g_strdup(candidates[i]->reason);
    return NULL;
}

static void
add_mask(const char *path, const struct statx *status, bool is_new)
{
    if (is_enforcing)
        mount_mask((void *)path, NULL, NULL);
    Mask *mask = g_hash_table_lookup(masks, path);
    if (mask == NULL) {
        mask = g_memdup2(&(Mask){.is_fresh = is_enforcing && is_new}, sizeof *mask);
        g_hash_table_insert(masks, g_strdup(path), mask);
        has_news = true;
    }
    mask->inode = status->stx_ino;

    if (is_new && !has_new_mask) {
        watch_path(records_folder(records), WATCH_TREE);
        has_new_mask = true;
    }
}

static void
remove_mask(const char *path)
{
    has_news |= g_hash_table_remove(masks, path);
    if (is_enforcing)
        masks_remove(path); /* one may have come along with the file */
}

static void
remember(MaskState mask_state, const char *path, const struct statx *status, const char *reason,
         const Record *before)
{
    if (before == NULL || before->mask_state != mask_state || before->is_away ||
        !record_is_current(before, status) || !g_str_equal(before->path, path)) {
        Record record = record_make(mask_state, path, status, reason);
        records_put(records, &record);
    }
    records_note_place(records, path, status);
}

/* The mask is remembered beneath the lift, so that it follows the file once that is revoked; unless
 * that would end the lift, as in a folder that has been made anew. */
static void
show_lifted(const char *path, const struct statx *status, const char *reason, const Record *of_file)
{
    const Record *lift = records_find_lift(records, path);
    remove_mask(path);
    if (record_is_of(lift, status) || record_has_its_folder(lift))
        remember(MASK_STATE_MASKED, path, status, reason, of_file);
}

bool
secrets_is_lifted(const char *path)
{
    return records_have_lift(records, path);
}

void
secrets_consider(const char *path, const char *given_reason)
{
    struct statx status;
    if (views_find(path) == NULL || !host_stat(path, &status) || !S_ISREG(status.stx_mode) ||
        protected_covers(path))
        return;

    const Record *of_file = records_find_file(records, &status);
    const Record *of_path = records_find_path(records, path);
    g_autofree char *reason = given_reason != NULL ? g_strdup(given_reason)
                                                   : find_reason(path, &status, of_file, of_path);
    if (reason == NULL)
        return;

    MaskState mask_state = decide(path, &status, of_file, of_path);
    if (mask_state == MASK_STATE_MASKED && records_lift_holds(records, path, &status)) {
        show_lifted(path, &status, reason, of_file);
        return;
    }
    if (mask_state != MASK_STATE_MASKED)
        remove_mask(path);

    bool was_known = of_path != NULL && of_path->mask_state == mask_state;
    if (mask_state == MASK_STATE_MASKED)
        add_mask(path, &status, !was_known && !is_masked(of_file));
    if (mask_state == MASK_STATE_OWN)
        claims_adopt(path, &status);
    if (mask_state == MASK_STATE_TRACKED && !secrets_is_lifted(path) &&
        g_hash_table_add(tracked, g_strdup(path)) && !was_known)
        g_ptr_array_add(newly_tracked, g_strdup(path));

    if (is_masked(of_file) && !g_str_equal(of_file->path, path) && host_type(of_file->path) == 0)
        g_hash_table_remove(masks, of_file->path);
    bool has_other_link = of_file != NULL && of_path != NULL && record_is_of(of_path, &status);
    remember(mask_state, path, &status, reason, has_other_link ? of_path : of_file);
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
            g_autofree char *path = g_canonicalize_filename(file, guard_conf.project);
            g_autofree char *reason = g_strdelimit(
                g_strdup_printf("your scanner: %.*s", REASON_LENGTH_MAX, rule), "\t", ' ');
            g_hash_table_add(suspects, g_strdup(path));
            secrets_consider(path, reason);
        }
    }
}

/* Another launch may have given up on a file that this one has masked. */
static bool
is_lost(const Record *record)
{
    const Mask *mask = g_hash_table_lookup(masks, record->path);
    return is_masked(record) &&
           (!record->is_away || (mask != NULL && mask->inode == record->inode)) &&
           !record_is_in_place(record);
}

static void
search(const char *tree, const Record *lost)
{
    g_auto(Walk) walk = walk_run(tree, SCAN_LEVEL_RECORDS, records, NULL);
    const char *unsearched = walk.was_cut ? tree : NULL;
    for (unsigned i = 0; i < walk.findings->len; i++) {
        const WalkFinding *finding = &g_array_index(walk.findings, WalkFinding, i);
        if (finding->kind == FINDING_SECRET)
            secrets_consider(finding->path, NULL);
        else if (!walk_is_closed_to_jail(finding))
            unsearched = finding->path;
    }
    if (unsearched == NULL || lost == NULL || guard_conf.launch_dir == NULL)
        return;

    g_autoptr(GPtrArray) left = records_list(records, tree);
    for (unsigned i = 0; i < left->len; i++)
        if (is_lost(left->pdata[i]))
            report_fatal(
                "%.300s was masked, and may have been moved into %.300s, which cannot be searched. Make that readable, remove it, or list it in filesystem.denied",
                ((const Record *)left->pdata[i])->path, unsearched);
}

void
secrets_recall(const char *tree, bool must_search)
{
    g_autoptr(GPtrArray) before = records_list(records, tree);
    const Record *lost = NULL;
    for (unsigned i = 0; i < before->len && lost == NULL; i++)
        lost = is_lost(before->pdata[i]) ? before->pdata[i] : NULL;
    if (lost != NULL || must_search)
        search(tree, lost);

    g_autoptr(GPtrArray) list = records_list(records, tree);
    for (unsigned i = 0; i < list->len; i++) {
        Record *record = list->pdata[i];
        bool is_in_place = record_is_in_place(record);
        if (is_in_place || !record->is_away)
            secrets_consider(record->path, NULL);
        if (is_in_place || record->is_away)
            continue;

        /* Without birth times, a file that has changed is known only by its path. */
        const Record *now = records_find_path(records, record->path);
        record->is_away = true;
        if (now == NULL || now->inode != record->inode || now->born != record->born ||
            !record_is_in_place(now))
            records_put(records, record);
    }
}

void
secrets_enforce(void)
{
    is_enforcing = has_news = true;
    g_hash_table_foreach(masks, mount_mask, NULL);
}

void
secrets_hold_back(void)
{
    is_enforcing = false;
}

unsigned
secrets_count(const char *folder)
{
    unsigned count = 0;
    g_autoptr(GList) paths = g_hash_table_get_keys(masks);
    for (const GList *item = paths; item != NULL; item = item->next)
        count += path_is_within(item->data, folder);
    return count;
}

static gboolean
lift_if_checked_out(void *path, void *mask, void *unused)
{
    struct statx status;
    const Record *record = records_find_path(records, path);
    if (!((const Mask *)mask)->is_fresh || record == NULL || !git_index_holds_content(path) ||
        !host_stat(path, &status))
        return FALSE;

    g_autofree char *reason = g_strdup(record->reason);
    masks_remove(path);
    remember(MASK_STATE_TRACKED, path, &status, reason, NULL);
    return has_news = true;
}

void
secrets_note_index(void)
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
    const char *project = guard_conf.project;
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
    for (const char **path = guard_conf.covered; *path != NULL; path++)
        add_pattern(patterns, *path);
    static bool has_told;
    if (patterns->len == 0 && !has_told)
        return;
    has_told = true;

    g_autofree char *file = g_strconcat(guard_conf.launch_dir, LAUNCH_DIR_IGNORE, NULL);
    host_replace(file, g_string_prepend_c(patterns, '\n'), false);
}

static void
tell_agent(void)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(masks), (GCompareFunc)strcmp);
    for (const GList *item = paths; item != NULL; item = item->next) {
        g_autofree char *line = g_strdelimit(g_strdup(item->data), "\r\n", '?');
        g_string_append_c(g_string_append(lines, line), '\n');
    }
    g_autofree char *file = g_strconcat(guard_conf.launch_dir, LAUNCH_DIR_MASKED, NULL);
    host_replace(file, lines, false);
}

void
secrets_note_records(void)
{
    must_refresh = has_new_mask;
}

static void
take_back_masks_of_other_jails_files(void)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    GHashTableIter iter;
    void *path;
    for (g_hash_table_iter_init(&iter, masks); g_hash_table_iter_next(&iter, &path, NULL);) {
        if (!is_masked(records_find_path(records, path)))
            g_ptr_array_add(paths, g_strdup(path));
    }
    for (unsigned i = 0; i < paths->len; i++)
        secrets_consider(paths->pdata[i], NULL);
}

/* A mask that is not stored is lost if the Jail moves its folder, or has git track the file. */
void
secrets_settle(void)
{
    g_autoptr(GError) error = NULL;
    if (must_refresh)
        records_refresh(records, NULL);
    must_refresh = false;

    const Record *mask = NULL;
    if (!records_save(records, &error) && (mask = records_find_unsaved_mask(records)) != NULL)
        report_fatal("%s. Mend that: the mask on %.300s cannot be remembered", error->message,
                     mask->path);
    if (error != NULL)
        report_warning("%s. Until that works, later launches may mask files that the agent wrote.",
                       error->message);

    take_back_masks_of_other_jails_files();
    if (has_news) {
        tell_git();
        tell_agent();
    }
    has_news = false;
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
    if (count > 0 && guard_conf.launch_dir != NULL)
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
    g_clear_fd(&store, NULL); /* the guard takes a while to exit, and gc may come next */
    report_newly_tracked();
    g_autoptr(GList) paths = g_hash_table_get_keys(masks);
    for (const GList *item = paths; item != NULL; item = item->next) {
        g_autoptr(GString) shown = masks_read(item->data);
        if (shown != NULL && git_index_holds_instead(item->data, shown))
            report_warning(
                "git has the masked file %s without its content, and a checkout could overwrite yours. Run: git rm --cached on it",
                (const char *)item->data);
    }
}
