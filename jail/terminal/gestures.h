/* Finding the user's two gestures in the terminal's input.
 *
 * A terminal reports a dropped file as a bracketed paste of its path. That counts only if the whole
 * paste is one absolute path, and comes at once. Ctrl-V counts only as a key of its own. No answer
 * of the terminal's looks like either, since filter.h passes no question whose answer the asker can
 * choose, and no control to the clipboard. For a path from there, see copied.h. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"
#define PASTE_MILLISECONDS_MAX 500

/* All zeros is the start. */
typedef struct {
    size_t matched; /* of the bracket that is to come */
    bool is_open;
    int64_t began;
    size_t length;
    char text[PATH_MAX]; /* as much as fits */
} Paste;

/* Takes one @byte, which came at this time. Returns whether it has ended a drop, and then sets
 * @path. */
bool paste_feed(Paste *paste, unsigned char byte, int64_t milliseconds, char path[PATH_MAX]);

/* Whether @text is one path, in its shortest form, as a terminal would spell it: bare, quoted, with
 * backslashes or as a file: URI, and with blanks around it. Sets @path. */
bool gesture_read_path(const char *text, char path[PATH_MAX]);

/* The length of the Ctrl-V that a read of this @length starts with, in any of its encodings; or 0.
 */
size_t gesture_find_paste_key(const unsigned char *bytes, size_t length);
