#include "launcher/host/say.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/progress.h"

#define COLUMN_GAP 2

static bool debugging;
static GHashTable *said; /* see say_only_once; or NULL */

static bool
is_visible(gunichar letter)
{
    GUnicodeType type = g_unichar_type(letter);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
           type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *
say_escape(const char *text)
{
    GString *safe = g_string_new(NULL);
    while (*text != '\0') {
        gunichar letter = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(letter) && is_visible(letter)) {
            g_string_append_unichar(safe, letter);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(safe, FALSE);
}

char *
say_as_word(const char *text)
{
    bool plain = *text != '\0' &&
                 text[strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:/@")] == '\0';
    return plain ? g_strdup(text) : g_shell_quote(text);
}

static G_GNUC_PRINTF(2, 0) void print_line(FILE *stream, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = say_escape(text);
    fprintf(stream, "%s\n", safe);
}

void
say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    progress_end();
    g_autofree char *safe = say_escape(text);
    if (said == NULL || g_hash_table_add(said, g_strdup(safe)))
        fprintf(stderr, "%s\n", safe);
}

void
say_only_once(bool is_on)
{
    g_clear_pointer(&said, g_hash_table_unref);
    said = is_on ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) : NULL;
}

void
say_enable_debug(void)
{
    debugging = true;
}

void
say_debug(const char *format, ...)
{
    if (!debugging)
        return;

    va_list arguments;
    va_start(arguments, format);
    fputs("debug: ", stderr);
    print_line(stderr, format, arguments);
    va_end(arguments);
}

void
say_result(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, format, arguments);
    va_end(arguments);
}

void
say_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

void
say_json_line(const json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
}

static char *
cell_text(const json_t *value)
{
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_array_size(value) > 0) {
        GString *list = g_string_new(NULL);
        for (size_t i = 0; i < json_array_size(value); i++) {
            g_autofree char *item = cell_text(json_array_get(value, i));
            g_string_append_printf(list, "%s%s", i > 0 ? "," : "", item);
        }
        return g_string_free(list, FALSE);
    }
    if (json_is_string(value))
        return say_escape(json_string_value(value));
    return g_strdup(json_is_true(value) ? "yes" : "-");
}

void
say_table(const json_t *rows, const Column *columns)
{
    size_t count = 0;
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (; columns[count].title != NULL; count++)
        g_ptr_array_add(cells, g_strdup(columns[count].title));
    g_assert(count > 0);
    for (size_t i = 0; i < json_array_size(rows) * count; i++)
        g_ptr_array_add(cells, cell_text(json_object_get(json_array_get(rows, i / count),
                                                         columns[i % count].key)));

    g_autofree long *widths = g_new0(long, count);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % count] = MAX(widths[i % count], g_utf8_strlen(cells->pdata[i], -1));

    for (size_t i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        if (i % count == count - 1)
            puts(cell);
        else
            printf("%s%*s", cell, (int)(widths[i % count] - g_utf8_strlen(cell, -1)) + COLUMN_GAP,
                   "");
    }
}

void
say_as_time(json_t *object, const char *key)
{
    json_int_t seconds = json_integer_value(json_object_get(object, key));
    g_autoptr(GDateTime) time = seconds > 0 ? g_date_time_new_from_unix_utc(seconds) : NULL;
    g_autofree char *text = time != NULL ? g_date_time_format_iso8601(time) : NULL;
    json_object_set_new(object, key, text != NULL ? json_string(text) : json_null());
}

void
say_members(json_t *object)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        g_autofree char *text = json_is_false(value) ? g_strdup("no") : cell_text(value);
        if (!json_is_null(value))
            say_result("%s: %s", key, text);
    }
}

bool
say_can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

bool
say_confirm(const char *question)
{
    g_autofree char *safe = say_escape(question);
    fprintf(stderr, "%s [y/N] ", safe);

    char answer[256] = "";
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
             SAY_ANSWER_SECONDS * 1000) <= 0 ||
        read(STDIN_FILENO, answer, sizeof answer - 1) <= 0)
        fputc('\n', stderr);
    g_strstrip(answer);
    return g_ascii_strcasecmp(answer, "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0;
}
