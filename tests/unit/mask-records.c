#include "jail/guard/secrets/records.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "jail/sys/host.h"
#include "jail/sys/path.h"
#include "tests/unit/unit.h"

#define ROUND_TRIPS 2000

/* A state folder with the stores of two projects, in a temporary folder that is the working one. */
static char *top, *common;

static char *
at(const char *name)
{
    return g_build_filename(top, name, NULL);
}

static int
set_up(void **state)
{
    static const char *const folders[] = {"guard/a", "guard/b", "a", "b"};
    g_autofree char *made = g_dir_make_tmp("slop-records-XXXXXX", NULL);
    top = path_real(made);
    common = at("masks");
    assert_int_equal(chdir(top), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        assert_int_equal(g_mkdir_with_parents(folders[i], 0700), 0);
    return 0;
}

static int
remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static int
tear_down(void **state)
{
    int result = nftw(top, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    g_free(top);
    g_free(common);
    return result;
}

static void
write_text(const char *name, const char *text)
{
    assert_true(g_file_set_contents_full(name, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static char *
read_text(const char *name)
{
    char *text = NULL;
    assert_true(g_file_get_contents(name, &text, NULL, NULL));
    return text;
}

static struct statx
status_of(const char *name)
{
    struct statx status;
    g_autofree char *path = at(name);
    assert_true(host_stat(path, &status));
    return status;
}

/* As a launch in the @project "a" or "b" has them, with the store of that name. */
static Records *
load_as(const char *store, const char *project, GError **error)
{
    static const char *trees[2][2];
    g_autofree char *folder = g_build_filename(top, "guard", store, NULL);
    g_autofree char *path = at(project);
    const char **own = trees[*store == 'b'];
    own[0] = g_intern_string(path);
    return records_load_for(common, g_intern_string(folder), own[0], own, error);
}

static Records *
load(const char *project)
{
    Records *records = load_as(project, project, NULL);
    assert_non_null(records);
    return records;
}

static void
put(Records *records, MaskState mask_state, const char *name)
{
    struct statx status = status_of(name);
    g_autofree char *path = at(name);
    Record record = record_make(mask_state, path, &status, "a reason");
    records_put(records, &record);
}

static void
store_mask(const char *project, const char *name)
{
    g_autoptr(Records) records = load(project);
    write_text(name, "made-up");
    put(records, MASK_STATE_MASKED, name);
    assert_true(records_save(records, NULL));
}

/* The letter of the state of the file @name, or 0. */
static int
state_of(const Records *records, const char *name)
{
    struct statx status = status_of(name);
    const Record *record = records_find_file(records, &status);
    return record != NULL ? (int)record->mask_state : 0;
}

static bool
parses(const char *given, int version)
{
    g_autofree char *line = g_strdup(given);
    return record_parse(line, version, &(Record){0});
}

static void
test_lines_of_both_versions_are_read(void **state)
{
    Record record;
    char first[] = "t 1 2 3 4 its%20name /a%20b/.env";
    assert_true(record_parse(first, 1, &record));
    assert_true(record.mask_state == MASK_STATE_TRACKED && !record.is_away);
    assert_true(record.inode == 1 && record.born == 2 && record.modified == 3 && record.size == 4);
    assert_true(record.folder == 0 && record.digest == 0);
    assert_string_equal(record.reason, "its name");
    assert_string_equal(record.path, "/a b/.env");

    char second[] = "M 1 2 -3 4 5 18446744073709551615 r /p";
    assert_true(record_parse(second, 2, &record));
    assert_true(record.mask_state == MASK_STATE_MASKED && record.is_away && record.modified == -3);
    assert_true(record.folder == 5 && record.digest == G_MAXUINT64);
}

static void
test_damaged_line_is_refused(void **state)
{
    static const char *const lines[] = {
        "",
        "m",
        "x 1 2 3 4 5 6 r /p",
        "mm 1 2 3 4 5 6 r /p",
        "L 1 2 3 4 5 6 r /p",
        "m 1 2 3 4 r /p",
        "m 1 2 3 4 5 6x r /p",
        "m 1 2 3 4 5  r /p",
        "m 1 2 3 4 5 6 r",
        "m 1 2 3 4 5 6 r p",
        "m 1 2 3 4 5 6 r /p q",
        "m 1 2 3 4 5 6 r /p%",
        "m 1 2 3 4 5 6 r /p%00q",
    };
    assert_true(parses("m 1 2 3 4 5 6 r /p", 2));
    assert_false(parses("m 1 2 3 4 5 6 r /p", 1));
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_false(parses(lines[i], 2));
}

static void
test_any_record_is_read_as_it_was_written(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < ROUND_TRIPS; i++) {
        char path[16] = "/";
        guint64 numbers[6];
        for (size_t j = 1; j < sizeof path - 1; j++)
            path[j] = (char)g_rand_int_range(random, 1, 256);
        for (size_t j = 0; j < G_N_ELEMENTS(numbers); j++)
            numbers[j] = (guint64)g_rand_int(random) << 32 | g_rand_int(random);
        Record read, written = {(MaskState) "mto"[i % 3],
                                i % 2,
                                numbers[0],
                                (gint64)numbers[1],
                                (gint64)numbers[2],
                                numbers[3],
                                numbers[4],
                                numbers[5],
                                path + 8,
                                path};

        g_autoptr(GString) text = g_string_new(NULL);
        record_append(text, &written);
        assert_ptr_equal(strchr(text->str, '\n'), text->str + text->len - 1);
        assert_true(record_parse(g_strchomp(text->str), RECORD_VERSION, &read));
        assert_true(read.mask_state == written.mask_state && read.is_away == written.is_away);
        assert_memory_equal(&read.inode, numbers, sizeof numbers);
        assert_string_equal(read.reason, written.reason);
        assert_string_equal(read.path, path);
    }
}

static void
test_heading_gives_the_version_and_the_project(void **state)
{
    g_autofree char *project = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    record_append_heading(text, "/my app");
    assert_string_equal(text->str, "slop-masks 2 /my%20app\n");
    assert_int_equal(record_parse_heading("slop-masks 1", &project), 1);
    assert_int_equal(record_parse_heading("slop-masks 2", &project), 2);
    assert_int_equal(record_parse_heading("slop-masks 3", &project), 0);
    assert_int_equal(record_parse_heading("slop-masks 20", &project), 0);
    assert_null(project);
    assert_int_equal(record_parse_heading(g_strchomp(text->str), &project), 2);
    assert_string_equal(project, "/my app");
}

static void
test_file_is_known_by_its_birth_or_else_only_while_unchanged(void **state)
{
    struct statx status = {.stx_mask = STATX_BTIME, .stx_ino = 7, .stx_btime = {1}, .stx_size = 3};
    Record born = record_make(MASK_STATE_TRACKED, "/p", &status, "");
    status.stx_size++;
    assert_true(record_is_of(&born, &status) && !record_is_current(&born, &status));
    status.stx_btime.tv_sec++;
    assert_false(record_is_of(&born, &status));

    status.stx_mask = 0;
    Record unborn = record_make(MASK_STATE_TRACKED, "/p", &status, "");
    assert_true(record_is_of(&unborn, &status));
    status.stx_size++;
    assert_false(record_is_of(&unborn, &status));
}

static void
test_launch_takes_its_records_from_a_common_file_of_version_1(void **state)
{
    g_autofree char *old =
        g_strdup_printf("slop-masks 1\nm 1 2 3 4 r %s/a/.env\nm 5 6 7 8 r %s/ab/.env\n", top, top);
    write_text(common, old);
    g_autoptr(Records) records = load("a");
    assert_true(records_save(records, NULL));

    g_autofree char *own = read_text("guard/a/masks");
    g_autofree char *left = read_text(common);
    g_autofree char *taken =
        g_strdup_printf("slop-masks 2 %s/a\nm 1 2 3 4 0 0 r %s/a/.env\n", top, top);
    g_autofree char *rest = g_strdup_printf("slop-masks 2\nm 5 6 7 8 0 0 r %s/ab/.env\n", top);
    assert_string_equal(own, taken);
    assert_string_equal(left, rest);
}

static void
test_damaged_or_later_file_is_refused_by_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"slop-masks 3\n", "guard/a/masks:1: "},
        {"slop-masks 2\nm 1 2 3 4 5 6 r /p\nm 1\n", "guard/a/masks:3: "},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        write_text("guard/a/masks", cases[i][0]);
        assert_null(load_as("a", "a", &error));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
}

static void
test_new_state_replaces_the_old_and_only_a_mask_must_be_saved(void **state)
{
    g_autoptr(Records) records = load("a");
    write_text("a/key", "made-up");
    assert_int_equal(state_of(records, "a/key"), 0);
    put(records, MASK_STATE_OWN, "a/key");
    assert_int_equal(state_of(records, "a/key"), MASK_STATE_OWN);
    assert_null(records_find_unsaved_mask(records));
    FILE *key = fopen("a/key", "a");
    assert_true(fputs(", and changed by the user", key) >= 0 && fclose(key) == 0);
    put(records, MASK_STATE_MASKED, "a/key");
    assert_non_null(records_find_unsaved_mask(records));
    assert_true(records_save(records, NULL));
    assert_null(records_find_unsaved_mask(records));

    g_autoptr(Records) later = load("a");
    g_autoptr(GPtrArray) all = records_list(later, top);
    assert_int_equal(all->len, 1);
    assert_int_equal(state_of(later, "a/key"), MASK_STATE_MASKED);
}

static void
test_lift_lies_over_a_mask_until_it_is_dropped(void **state)
{
    g_autofree char *path = at("a/key");
    store_mask("a", "a/key");
    g_autoptr(Records) records = records_load(common, NULL);
    assert_true(records_mask_file(common, path));
    put(records, MASK_STATE_LIFTED, "a/key");
    assert_true(records_save(records, NULL));
    assert_false(records_mask_file(common, path));

    records_drop(records, records_find_lift(records, path));
    assert_true(records_save(records, NULL));
    assert_true(records_mask_file(common, path));
}

static void
test_lift_does_not_hold_for_a_masked_file_whose_folder_is_moved_there(void **state)
{
    assert_true(mkdir("a/shown", 0700) == 0 && mkdir("a/hidden", 0700) == 0);
    store_mask("a", "a/hidden/key");
    write_text("a/shown/key", "");
    g_autoptr(Records) records = load("a");
    put(records, MASK_STATE_LIFTED, "a/shown/key");

    g_autofree char *path = at("a/shown/key");
    struct statx shown = status_of("a/shown/key"), hidden = status_of("a/hidden/key");
    assert_true(records_lift_holds(records, path, &shown));
    assert_true(rename("a/shown", "a/aside") == 0 && rename("a/hidden", "a/shown") == 0);
    assert_false(records_lift_holds(records, path, &hidden));
}

static void
test_mask_follows_its_file_into_another_project(void **state)
{
    store_mask("a", "a/key");
    assert_int_equal(rename("a/key", "b/moved"), 0);
    write_text("b/other", "made-up");
    g_autoptr(Records) records = load("b");
    assert_int_equal(state_of(records, "b/moved"), MASK_STATE_MASKED);
    assert_int_equal(state_of(records, "b/other"), 0);
    assert_true(records_miss_a_mask(records));
}

static void
test_records_follow_a_renamed_project(void **state)
{
    store_mask("a", "a/key");
    assert_int_equal(rename("a", "new"), 0);
    g_autoptr(Records) records = load_as("a", "new", NULL);
    g_autofree char *before = at("a/key");
    g_autofree char *after = at("new/key");
    assert_null(records_find_path(records, before));
    assert_non_null(records_find_path(records, after));
}

static void
test_two_launches_keep_each_others_masks(void **state)
{
    g_autoptr(Records) slow = load("a");
    write_text("a/second", "made-up");
    put(slow, MASK_STATE_MASKED, "a/second");
    store_mask("a", "a/first");
    assert_true(records_save(slow, NULL));

    g_autoptr(Records) later = load("a");
    assert_int_equal(state_of(later, "a/first"), MASK_STATE_MASKED);
    assert_int_equal(state_of(later, "a/second"), MASK_STATE_MASKED);
}

static void
test_another_launchs_word_that_its_jail_wrote_a_file_outranks_a_new_mask(void **state)
{
    g_autoptr(Records) watcher = load("a");
    g_autoptr(Records) writer = load("a");
    write_text("a/key", "made-up");
    put(watcher, MASK_STATE_MASKED, "a/key");
    put(writer, MASK_STATE_OWN, "a/key");
    assert_true(records_save(writer, NULL) && records_save(watcher, NULL));
    assert_int_equal(state_of(watcher, "a/key"), MASK_STATE_OWN);
}

static void
test_of_files_that_are_away_the_masks_and_the_youngest_are_kept(void **state)
{
    g_autoptr(Records) records = load("a");
    for (int i = 1; i <= RECORDS_AWAY_MAX + 2; i++)
        records_put(records, &(Record){i == 1 ? MASK_STATE_MASKED : MASK_STATE_OWN, true,
                                       .inode = (guint64)i, .born = i, .reason = "r", .path = top});
    assert_true(records_save(records, NULL));

    g_autoptr(Records) later = load("a");
    for (guint64 inode = 1; inode <= RECORDS_AWAY_MAX + 2; inode++)
        assert_int_equal(records_know_inode(later, inode), inode != 2 && inode != 3);
}

static void
test_mask_outlasts_its_store_without_its_path(void **state)
{
    store_mask("a", "a/key");
    assert_int_equal(rename("a/key", "b/moved"), 0);
    g_autofree char *store = at("guard/a");
    assert_true(records_hand_on(store, NULL));
    assert_int_equal(unlink("guard/a/masks"), 0);

    g_autofree char *text = read_text(common);
    g_autoptr(Records) records = load("b");
    assert_null(strstr(text, top));
    assert_int_equal(state_of(records, "b/moved"), MASK_STATE_MASKED);
}

#define WITH_FILES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lines_of_both_versions_are_read),
        cmocka_unit_test(test_damaged_line_is_refused),
        cmocka_unit_test(test_any_record_is_read_as_it_was_written),
        cmocka_unit_test(test_heading_gives_the_version_and_the_project),
        cmocka_unit_test(test_file_is_known_by_its_birth_or_else_only_while_unchanged),
        WITH_FILES(test_launch_takes_its_records_from_a_common_file_of_version_1),
        WITH_FILES(test_damaged_or_later_file_is_refused_by_its_line),
        WITH_FILES(test_new_state_replaces_the_old_and_only_a_mask_must_be_saved),
        WITH_FILES(test_lift_lies_over_a_mask_until_it_is_dropped),
        WITH_FILES(test_lift_does_not_hold_for_a_masked_file_whose_folder_is_moved_there),
        WITH_FILES(test_mask_follows_its_file_into_another_project),
        WITH_FILES(test_records_follow_a_renamed_project),
        WITH_FILES(test_two_launches_keep_each_others_masks),
        WITH_FILES(test_another_launchs_word_that_its_jail_wrote_a_file_outranks_a_new_mask),
        WITH_FILES(test_of_files_that_are_away_the_masks_and_the_youngest_are_kept),
        WITH_FILES(test_mask_outlasts_its_store_without_its_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
