/* The input is what a Jail puts on the clipboard, and the terminal then pastes. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jail/terminal/copied.h"
#include "jail/terminal/filter.h"
#include "jail/terminal/gestures.h"
#include "tests/fuzz/fuzz.h"

#define TEXT_SIZE_MAX 8192

static int copied = -1;

static bool
note(const char *text)
{
    return copied_note(copied, text);
}

static bool
reaches_clipboard(const uint8_t *data, size_t size)
{
    static TerminalFilter filter = {.note_copied = note};
    static unsigned char output[FILTER_OUTPUT_MAX(2 * TEXT_SIZE_MAX)];
    g_autofree char *encoded = g_base64_encode(data, size);
    g_autofree char *sequence = g_strconcat("\033]52;c;", encoded, "\a", NULL);
    return filter_run(&filter, (const unsigned char *)sequence, strlen(sequence), output) > 0;
}

static void
paste(const GString *text, bool is_jails)
{
    Paste state = {0};
    char path[PATH_MAX];
    g_assert_false(is_jails && gesture_find_paste_key((const uint8_t *)text->str, text->len) > 0);
    for (size_t i = 0; i < text->len; i++) {
        if (!paste_feed(&state, (unsigned char)text->str[i], 0, path))
            continue;
        g_autofree char *shortest = g_canonicalize_filename(path, "/");
        g_assert_cmpstr(path, ==, shortest);
        g_assert_true(!is_jails || copied_has(copied, state.text));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = MIN(size, TEXT_SIZE_MAX);
    copied = memfd_create("copied", 0);
    bool is_jails = reaches_clipboard(data, size);

    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    paste(text, is_jails);
    paste(g_string_append(g_string_prepend(text, PASTE_START), PASTE_END), is_jails);

    /* As a terminal that strips what is not printable ASCII would. */
    g_string_assign(text, PASTE_START);
    for (size_t i = 0; i < size; i++)
        if (g_ascii_isprint(data[i]))
            g_string_append_c(text, (char)data[i]);
    paste(g_string_append(text, PASTE_END), is_jails);
    close(copied);
    return 0;
}
