/* Copying what etc-rules.h lets through of /etc, and of that only what every user may read, so that
 * root gets the same. No link is followed: a link is copied as one, and leads only to what the Jail
 * has anyway. What is left out for its content or its mode becomes a link to a file that cannot be
 * opened. */
#pragma once

#include <sys/stat.h>

#include "jail/policy.h"

/* In a copy: what it lacks, and why. */
#define ETC_LEFT_OUT "etc/slop-left-out"

/* The keys of a copy's order, a configuration, beside the guard's for the user's rules. Each is a
 * path relative to the root, and to the copy. The last four are made in place of what is there. */
#define ETC_TOP "top" /* a folder to copy */
#define ETC_DENIED "denied"
#define ETC_FOLDER "folder"
#define ETC_FILE "file" /* followed by ETC_CONTENT */
#define ETC_LINK "link" /* likewise */
#define ETC_CONTENT "content"

/* What differs once a file, its mode, or a folder's list of names has changed. */
typedef struct {
    guint64 device, inode;
    gint64 seconds, nanoseconds;
} Stamp;

Stamp etc_copy_stamp(const struct stat *status);

/* Fills the empty @folder, unless it is -1. Appends to @stamps, for each thing that the result
 * depends on, a Stamp and a path with its NUL; and to @left_out a line "PATH\tREASON" for each that
 * is not copied whole. Fails with errno set. It is for a process of its own: the user's rules stay
 * in force. */
bool etc_copy(const GString *order, int folder, GString *stamps, GString *left_out);
