#include "jail/proxy/http/head.h"

#include <string.h>

#define TOKEN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

/* Ends the line at @cursor, and moves on to the next. NULL if it has a control character. */
static char *
cut_line(char **cursor)
{
    char *line = *cursor;
    char *end = line;
    while (*end == '\t' || !g_ascii_iscntrl(*end))
        end++;
    if (!g_str_has_prefix(end, "\r\n"))
        return NULL;
    *end = '\0';
    *cursor = end + 2;
    return line;
}

static bool
read_first_line(Head *head, char *line)
{
    for (int i = 0; i < 2; i++) {
        head->words[i] = line;
        line += strcspn(line, " ");
        if (*line != '\0')
            *line++ = '\0';
    }
    head->words[2] = line;
    return *head->words[0] != '\0' && *head->words[1] != '\0';
}

static bool
read_field(Head *head, char *line)
{
    size_t length = strspn(line, TOKEN_CHARACTERS);
    if (length == 0 || line[length] != ':' || head->count == HEAD_FIELDS_MAX)
        return false;
    line[length] = '\0';
    head->fields[head->count++] = (HeadField){line, g_strstrip(line + length + 1)};
    return true;
}

Head *
head_parse(const char *text, size_t length)
{
    g_autoptr(Head) head = g_new0(Head, 1);
    char *cursor = head->text = g_strndup(text, length);
    char *line = cut_line(&cursor);
    if (line == NULL || !read_first_line(head, line))
        return NULL;

    while ((line = cut_line(&cursor)) != NULL && *line != '\0')
        if (!read_field(head, line))
            return NULL;
    return line != NULL && cursor == head->text + length ? g_steal_pointer(&head) : NULL;
}

void
head_free(Head *head)
{
    g_free(head->text);
    g_free(head);
}

const char *
head_get(const Head *head, const char *name)
{
    for (unsigned i = 0; i < head->count; i++)
        if (g_ascii_strcasecmp(head->fields[i].name, name) == 0)
            return head->fields[i].value;
    return NULL;
}

unsigned
head_count(const Head *head, const char *name)
{
    unsigned count = 0;
    for (unsigned i = 0; i < head->count; i++)
        count += g_ascii_strcasecmp(head->fields[i].name, name) == 0;
    return count;
}

bool
head_connection_has(const Head *head, const char *word)
{
    const char *list = head_get(head, "Connection");
    g_auto(GStrv) items = g_strsplit(list != NULL ? list : "", ",", -1);
    for (char **item = items; *item != NULL; item++)
        if (g_ascii_strcasecmp(g_strstrip(*item), word) == 0)
            return true;
    return false;
}

bool
head_is_hop(const Head *head, const char *name)
{
    static const char *const hops[] = {
        "connection",          "content-length",   "keep-alive", "proxy-authenticate",
        "proxy-authorization", "proxy-connection", "te",         "trailer",
        "transfer-encoding",   "upgrade",          NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(hops, lower) || head_connection_has(head, name);
}

bool
head_find_framing(const Head *head, Framing *framing, guint64 *length)
{
    const char *coding = head_get(head, "Transfer-Encoding");
    const char *size = head_get(head, "Content-Length");
    *framing = coding != NULL ? FRAMING_CHUNKED : size != NULL ? FRAMING_LENGTH : FRAMING_OPEN;
    *length = 0;
    return head_count(head, "Transfer-Encoding") + head_count(head, "Content-Length") <= 1 &&
           (coding == NULL || g_ascii_strcasecmp(coding, "chunked") == 0) &&
           (size == NULL || g_ascii_string_to_unsigned(size, 10, 0, G_MAXINT64, length, NULL));
}
