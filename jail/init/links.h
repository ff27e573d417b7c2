/* Persistent links: a file that several Jails share is a link in each one's own directory. Programs
 * treat such a link as the file, so init follows suit: if it is deleted, the shared file is too,
 * and a file that is put in its place becomes the shared one. Either way the link comes back. */
#pragma once

#include <stdbool.h>

#define LINKS_CHECK_MILLISECONDS 200

/* Makes those in init's configuration, with the directories above both of their ends, and tends
 * them from then on. Returns false with errno set. */
bool links_make(int conf_fd);

/* Returns whether there are any. */
bool links_tend(void);
