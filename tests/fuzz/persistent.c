/* The input is the file of the persistent whitelist. */
#include "jail/policy/persistent.h"

#include <string.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

/* Those that outlast @time, since any other may expire between two loads. */
static char *
describe(const GPtrArray *list, gint64 time)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < list->len; i++) {
        const Persistent *item = list->pdata[i];
        if (item->expiry == 0 || item->expiry > time)
            g_string_append_printf(text, "%d %s %" G_GINT64_FORMAT " %d %s\n", item->denies,
                                   item->entry, item->expiry, item->scope != NULL,
                                   item->scope != NULL ? item->scope : "");
    }
    return g_string_free(text, FALSE);
}

/* A file that loads must not have lost a denial on the way. */
static void
check_denials_are_kept(const GPtrArray *list, const uint8_t *data, size_t size)
{
    unsigned written = 0, loaded = 0;
    const uint8_t *end = data + size;
    for (const uint8_t *at = data; (at = memmem(at, (size_t)(end - at), "\ndeny ", 6)) != NULL;) {
        at += strlen("\ndeny ");
        const uint8_t *expiry = memchr(at, ' ', (size_t)(end - at));
        written += expiry != NULL && end - expiry >= 3 && memcmp(expiry, " - ", 3) == 0;
    }
    for (unsigned i = 0; i < list->len; i++)
        loaded += ((const Persistent *)list->pdata[i])->denies;
    g_assert_cmpuint(loaded, >=, written);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("whitelist", data, size);
    g_autofree char *path = fuzz_path("whitelist");
    g_autoptr(GError) error = NULL;
    g_autoptr(PersistentChange) change = persistent_begin(path, &error);
    g_assert_true((change == NULL) == (error != NULL));
    if (change == NULL)
        return 0;
    check_denials_are_kept(change->list, data, size);

    gint64 expiry = 0;
    g_autoptr(Whitelist) whitelist = whitelist_new();
    g_assert_true(persistent_apply(change->list, "/project", whitelist, &expiry, NULL) ||
                  whitelist->rules->len == WHITELIST_ENTRIES_MAX);

    unlink(path); /* to replace a file, GLib waits for the disk */
    g_assert_true(persistent_commit(change, NULL));
    g_autoptr(GPtrArray) again = persistent_load(path, NULL);
    g_assert_nonnull(again);
    gint64 now = g_get_real_time() / G_TIME_SPAN_SECOND;
    g_autofree char *before = describe(change->list, now);
    g_autofree char *after = describe(again, now);
    g_assert_cmpstr(after, ==, before);
    return 0;
}
