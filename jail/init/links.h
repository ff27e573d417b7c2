/* Persistent links: a file that several Jails share is a link in each one's own directory. Programs
 * treat such a link as the file, so init follows suit: if it is deleted, the shared file is too,
 * and a file that is put in its place becomes the shared one. Either way the link comes back. */
#pragma once

#include <stdbool.h>

#define LINKS_CHECK_MILLISECONDS 200

/* Makes @path a link that says @text, with the directories above both, and tends it from then on. A
 * file that is in the way is of unknown age, and is kept as PATH.stray. Returns false with errno
 * set. */
bool links_add(const char *path, const char *text);

/* Returns whether there are any. */
bool links_tend(void);
