/* Stands in for libFuzzer: gives a target each file of one folder, and nothing else. */
#include <stdio.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"

static void
replay(const char *path)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    fprintf(stderr, "%s\n", path);
    g_assert_true(g_file_get_contents(path, &text, &size, NULL));

    /* With no NUL after it, ASan sees a read beyond its end. */
    g_autofree uint8_t *exact = memcpy(g_malloc(MAX(size, 1)), text, size);
    LLVMFuzzerTestOneInput(exact, size);
}

int
main(int count, char **arguments)
{
    LLVMFuzzerInitialize(&count, &arguments);
    g_autoptr(GDir) folder = count == 2 ? g_dir_open(arguments[1], 0, NULL) : NULL;
    unsigned replayed = 0;
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL; replayed++) {
        g_autofree char *path = g_build_filename(arguments[1], name, NULL);
        replay(path);
    }
    if (replayed == 0)
        fprintf(stderr, "usage: %s FOLDER, which holds at least one input\n", arguments[0]);
    return replayed > 0 ? 0 : 2;
}
