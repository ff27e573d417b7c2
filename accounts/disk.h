/* Writing to a disk that may take no more: why it does not, and what the user can do about it. */
#pragma once

#include <stdbool.h>

/* Makes @link say @text, in one step, and its folder too. One that says so already is kept, since a
 * full disk has no room for another. Returns false with errno set. */
bool disk_place_link(const char *text, const char *link);

/* @message, and after it the next step if it ends in a fault of the disk, as "%m" spells one. The
 * caller owns the result. */
char *disk_advise(const char *message);
