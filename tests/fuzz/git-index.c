/* The input is git's index, and then the shared index whose hash is all zeros. Each is also taken
 * for a new index that a Jail has written. */
#include "jail/guard/git/index.h"

#include <stdlib.h>
#include <string.h>

#include "jail/guard/view.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"
#include "tests/fuzz/fuzz.h"

#define SHARED "sharedindex.0000000000000000000000000000000000000000"

static char *top, *file;

static void
set_up(void)
{
    static GString *conf;
    top = fuzz_path("checkout");
    file = fuzz_path("checkout/file");
    fuzz_write("checkout/file", "text\n", strlen("text\n"));

    g_autofree char *view = g_strdup_printf("%c%s", SCAN_LEVEL_ALL, top);
    conf = g_string_new(NULL);
    conf_add(conf, GUARD_CONF_VIEW, view);
    conf_add(conf, GUARD_CONF_TARGET, top);
    guard_conf_init(conf);
    views_init();
}

static int
compare_paths(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static GStrv
list_submodules(bool afresh)
{
    GStrv paths = git_index_list_submodules(top, afresh);
    qsort(paths, g_strv_length(paths), sizeof *paths, compare_paths);
    return paths;
}

static bool
is_any(const char *name)
{
    return true;
}

/* Taking masks out of an index must not bring in a submodule that the guard has not seen. */
static void
check_new_index(GString *text)
{
    g_auto(IndexReview) review = {0}, again = {0};
    git_index_drop_offsets(text);
    if (!git_index_review(text, is_any, &review))
        return;

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, "file");
    for (unsigned i = 0; i < review.staged->len; i++)
        g_ptr_array_add(names, ((Link *)review.staged->pdata[i])->path);
    g_autoptr(GString) rewritten = git_index_unstage(text, top, names);
    if (rewritten == NULL || !git_index_review(rewritten, is_any, &again))
        return;
    g_auto(GStrv) before = git_index_list_submodules(top, false);
    for (unsigned i = 0; i < again.submodules->len; i++) {
        const char *name = again.submodules->pdata[i];
        g_autofree char *path = g_build_filename(top, name, NULL);
        g_assert_true(
            g_ptr_array_find_with_equal_func(review.submodules, name, g_str_equal, NULL) ||
            g_strv_contains((const char *const *)before, path));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (top == NULL)
        set_up();
    g_autoptr(GString) index = fuzz_take_part(&data, &size);
    fuzz_write("checkout/.git/index", index->str, index->len);
    fuzz_write("checkout/.git/" SHARED, data, size);

    /* Two inputs may be written within one tick of the clock, and look like one file. */
    g_auto(GStrv) submodules = list_submodules(true);
    for (char **path = submodules; *path != NULL; path++) {
        g_assert_true(path_is_within(*path, top) && !g_str_equal(*path, top));
        g_assert_true(strstr(*path, "/../") == NULL && !g_str_has_suffix(*path, "/.."));
    }

    bool is_tracked = git_index_tracks(file);
    g_assert_cmpint(git_index_holds_content(file) + git_index_holds_instead(file, index), <=,
                    is_tracked);
    g_assert_true(!is_tracked || git_index_tracks_any(top, file));

    /* The whole index is loaded by now. Which submodules are guarded must not depend on that. */
    g_auto(GStrv) again = list_submodules(false);
    g_assert_true(g_strv_equal((const char *const *)again, (const char *const *)submodules));

    g_autoptr(GString) shared = g_string_new_len((const char *)data, (gssize)size);
    check_new_index(index);
    check_new_index(shared);
    return 0;
}
