/* The paths that Jails have put on the clipboard. The paste of such a path looks like a drop, and
 * must let nothing in, in whichever launch and however much later it comes.
 *
 * So all of a user's relays share one file, in which a hash of each such text sets one byte before
 * the text reaches the terminal. Nothing is ever forgotten, and the file cannot grow: a Jail that
 * floods it can only have drops refused. The hash is of the letters and digits alone, since
 * terminals trim, replace and remove other characters when they paste. */
#pragma once

#include <stdbool.h>

#define COPIED_FILE_SIZE (1 << 20)

/* Returns false if @text may pass for a drop, and cannot be noted in the @file. */
bool copied_note(int file, const char *text);

/* Whether @text may have been noted; also if the @file cannot be read. */
bool copied_has(int file, const char *text);
