/* The input is a command's output. */
#include <string.h>

#include "jail/terminal/filter.h"
#include "tests/fuzz/fuzz.h"

#define STEP_MAX 4096
#define CANCEL "\030"

static TerminalFilter filter;
static unsigned char output[FILTER_OUTPUT_MAX(STEP_MAX)];

/* From a fresh filter, @step bytes at a time. */
static GString *
filtered(const void *bytes, size_t size, size_t step, const char *title)
{
    memset(&filter, 0, offsetof(TerminalFilter, held));
    if (title != NULL)
        filter_set_title(&filter, title, output);

    GString *passed = g_string_new(NULL);
    for (size_t at = 0; at < size; at += step) {
        size_t length = MIN(step, size - at), held = filter.length;
        size_t count = filter_run(&filter, (const unsigned char *)bytes + at, length, output);
        g_assert_cmpuint(count, <=, FILTER_OUTPUT_MAX(length) - FILTER_SEQUENCE_MAX + held);
        g_string_append_len(passed, (const char *)output, (gssize)count);
    }
    return passed;
}

static void
check_characters(const GString *text)
{
    for (const char *at = text->str; at < text->str + text->len; at = g_utf8_next_char(at)) {
        gunichar letter = *at != '\0' ? g_utf8_get_char_validated(at, -1) : 0;
        g_assert_true(g_unichar_validate(letter) && letter != '\005' &&
                      (letter < 0x80 || letter > 0x9f));
    }
}

/* Strings for the terminal, and the sequences that type back the clipboard, the title, the
 * screen or a notification's identifier. */
static void
check_nothing_is_read_back(const GString *text)
{
    static GRegex *harmful;
    if (harmful == NULL)
        harmful =
            g_regex_new("\\e\\]0*99;([^;]*:)?(c=1|a=[^:;]*report|p=alive)|"
                        "\\e([PX^_kZ]|\\]0*52;[^\\a\\e]*\\?|\\[0*2[01](;[0-9;]*)?t|\\[[ -?]*[iy])",
                        G_REGEX_RAW, 0, NULL);
    g_assert_false(g_regex_match_full(harmful, text->str, (gssize)text->len, 0, 0, NULL, NULL));
}

static void
check_undoing_leaves_nothing_on(void)
{
    g_assert_cmpuint(filter_undo(&filter, output), <=, FILTER_UNDO_MAX);
    g_autoptr(GString) cure = g_string_new(CANCEL);
    g_string_append_len(cure, (const char *)output, (gssize)filter_undo(&filter, output));
    filter_run(&filter, (const unsigned char *)cure->str, cure->len, output);
    g_assert_cmpuint(filter_undo(&filter, output), ==, 0);
}

static void
check_titles_keep_their_start(const uint8_t *data, size_t size)
{
    g_autofree char *title = g_strnfill(FILTER_TITLE_MAX - 1, 'T');
    g_autoptr(GString) text = filtered(data, size, STEP_MAX, title);
    const char *end = text->str + text->len;
    for (const char *at = text->str; (at = memmem(at, (size_t)(end - at), "\033]", 2)) != NULL;) {
        at += 2;
        if (g_ascii_strtoull(at, NULL, 10) <= 2)
            g_assert_true(g_str_has_prefix(at, "0;") && g_str_has_prefix(at + 2, title));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) passed = filtered(data, size, STEP_MAX, NULL);
    check_undoing_leaves_nothing_on();
    check_characters(passed);
    check_nothing_is_read_back(passed);

    g_autoptr(GString) bytewise = filtered(data, size, 1, NULL);
    g_autoptr(GString) again = filtered(passed->str, passed->len, STEP_MAX, NULL);
    g_assert_true(g_string_equal(bytewise, passed));
    g_assert_true(g_string_equal(again, passed));
    check_titles_keep_their_start(data, size);
    return 0;
}
