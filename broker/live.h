/* The files of one live login, in the runtime directory:
 *
 *     logins/ACCOUNT@AGENT/live/        the shared directory; all in it is hostile
 *     logins/ACCOUNT@AGENT/file         a link that spells the credential file's name
 *     logins/ACCOUNT@AGENT/unfilled     the vault was locked, and the file is still to come from it
 *
 * The link is made last and removed first. With it, a missing file is a logout. Without it, the
 * directory is left over from a crash. */
#pragma once

#include "vault/secret.h"

#define LOGIN_SIZE_MAX (1U << 20)

typedef struct {
    char *directory;
    char *marker; /* the link */
    char *unfilled;
    char *shared;
    int folder; /* @shared, which its Jails still write once it has lost that path; or -1 */
    char *file; /* the credential file's name */
} Live;

/* Without a @file, the link names it, if there is one. */
Live live_make(const char *logins, const char *name, const char *file);
void live_clear(Live *live);

/* Makes the files anew, with @content unless it is to be @unfilled. */
bool live_create(const Live *live, const Secret *content, bool unfilled, GError **error);
void live_remove(const Live *live);

/* Whether the path of the shared directory still leads to the one that is held. */
bool live_is_in_place(const Live *live);

/* Sets @content to the credential file in @folder, or leaves it NULL if the agent has deleted that;
 * and sets when that happened. */
bool live_read(const Live *live, int folder, Secret **content, gint64 *written_at, GError **error);

/* A NULL @content removes the file. */
bool live_write(const Live *live, const Secret *content, GError **error);
