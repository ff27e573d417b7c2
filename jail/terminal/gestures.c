#include "jail/terminal/gestures.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define CONTROL_V 0x16

static bool
starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* As a shell would, in place. Returns false unless it is one word. */
static bool
unquote(char *text)
{
    char quote = '\0', *to = text;
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == quote)
            quote = '\0';
        else if (quote == '\0' && (*at == '\'' || *at == '"'))
            quote = *at;
        else if (*at == '\\' && at[1] != '\0' &&
                 (quote == '\0' || (quote == '"' && strchr("\"\\$`", at[1]) != NULL)))
            *to++ = *++at;
        else if (quote == '\0' && *at == ' ')
            return false;
        else
            *to++ = *at;
    }
    *to = '\0';
    return quote == '\0';
}

/* In place. Another machine's file does not come out as an absolute path. */
static bool
decode_uri(char *text)
{
    const char *at =
        text + strlen(starts_with(text, "file://localhost/") ? "file://localhost" : "file://");
    char *to = text;
    while (*at != '\0') {
        if (*at != '%') {
            *to++ = *at++;
            continue;
        }
        if (strspn(at + 1, HEX_DIGITS) < 2 ||
            (*to++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16)) == '\0')
            return false;
        at += 3;
    }
    *to = '\0';
    return true;
}

static bool
is_shortest(const char *path)
{
    for (const char *at = path; *at != '\0'; at++) {
        size_t dots = *at == '/' ? strspn(at + 1, ".") : 0;
        if ((unsigned char)*at < ' ' || *at == 0x7f ||
            (*at == '/' && dots <= 2 && (at[1 + dots] == '/' || at[1 + dots] == '\0')))
            return false;
    }
    return *path == '/';
}

bool
gesture_read_path(const char *text, char path[PATH_MAX])
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]) != NULL)
        length--;
    if (length >= PATH_MAX)
        return false;
    memcpy(path, text, length);
    path[length] = '\0';

    /* Some terminals quote nothing, not even a space. */
    bool is_quoted = *path == '\'' || *path == '"' || strchr(path, '\\') != NULL;
    if ((is_quoted && !unquote(path)) || (starts_with(path, "file://") && !decode_uri(path)))
        return false;
    length = strlen(path);
    if (length > 1 && path[length - 1] == '/')
        path[length - 1] = '\0';
    return is_shortest(path);
}

bool
paste_feed(Paste *paste, unsigned char byte, int64_t milliseconds, char path[PATH_MAX])
{
    const char *bracket = paste->is_open ? PASTE_END : PASTE_START;
    paste->matched = byte == (unsigned char)bracket[paste->matched]
                         ? paste->matched + 1
                         : byte == (unsigned char)*bracket;
    if (!paste->is_open && paste->matched == 1)
        paste->began = milliseconds;
    if (paste->is_open && paste->length < sizeof paste->text)
        paste->text[paste->length++] = (char)byte;
    if (bracket[paste->matched] != '\0')
        return false;

    size_t length = paste->length;
    paste->matched = paste->length = 0;
    paste->is_open = !paste->is_open;
    if (paste->is_open || length == sizeof paste->text ||
        milliseconds - paste->began > PASTE_MILLISECONDS_MAX)
        return false;
    length -= strlen(PASTE_END);
    paste->text[length] = '\0';
    return strlen(paste->text) == length && gesture_read_path(paste->text, path);
}

size_t
gesture_find_paste_key(const unsigned char *bytes, size_t length)
{
    /* xterm's modifyOtherKeys; then kitty's protocol, also with Caps Lock and Num Lock on, and with
     * the kind of event. */
    static const char *const keys[] = {
        "\033[27;5;118~", "\033[118;5u",    "\033[118;69u",    "\033[118;133u",   "\033[118;197u",
        "\033[118;5:1u",  "\033[118;69:1u", "\033[118;133:1u", "\033[118;197:1u",
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (length >= strlen(keys[i]) && memcmp(bytes, keys[i], strlen(keys[i])) == 0)
            return strlen(keys[i]);
    return length == 1 && *bytes == CONTROL_V;
}
