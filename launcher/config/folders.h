/* Whose each folder is. A folder that accountSettings lists is bound to the Accounts that list it,
 * with all that lies in it, up to the next bound folder. So is a worktree of a repository in there.
 *
 * A Jail can rename folders, make links, and rewrite git's pointers. So each bound folder is noted
 * in sightings.h before a Jail gets it, and stays bound while its inode lasts, wherever it goes.
 * What a Jail could have put in a bound folder can narrow that folder's Accounts, and adds none.
 *
 * Paths are real. A list of Accounts holds interned names, in order. */
#pragma once

#include "launcher/config/config.h"
#include "launcher/config/sightings.h"

typedef struct {
    char *path;
    GPtrArray *accounts; /* empty if its place and its origin have none in common */
    bool is_worktree;
    char *origin;    /* as in its Sighting; NULL if it is listed */
    bool is_exposed; /* likewise */
} BoundFolder;

/* An entry that is known to be as it was seen, to be one Account's, and to overlap no other. It
 * gets a BoundFolder only when a path in it is asked about, or one above it is surveyed or bound.
 */
typedef struct {
    Sighting seen;
    const char *account;
    size_t length; /* of its path */
    bool is_awake; /* it has got one */
} IdleEntry;

typedef struct Folders Folders;

/* Those of the @user's file. It adds to @sightings. Both must outlast it. An entry that cannot be
 * used is left out, and the first of those sets @flaw. If @user is NULL, each folder that was ever
 * bound is bound to nobody. @idle, or NULL, has the IdleEntries that the two lack. The caller owns
 * the result. */
Folders *folders_new(const Places *places, const Config *user, GArray *idle, Sightings *sightings,
                     GError **flaw);
void folders_free(Folders *folders);

/* The real path of a folder that may be bound now, which the caller owns; or NULL. */
char *folders_resolve(const Places *places, const char *path, GError **error);

/* Looks for worktrees and for moved folders: above @path, at it, and a little way below. Call it
 * for all that a Jail is to get, before asking whose that is. */
void folders_survey(Folders *folders, const char *path);

/* The innermost one that is @path or holds it; or NULL. */
const BoundFolder *folders_find(const Folders *folders, const char *path);
/* The same, but not @path itself, which is a BoundFolder's. */
const BoundFolder *folders_find_above(const Folders *folders, const char *path);

/* Whether the checkout at @root lay around @folder when the user bound that. */
bool folders_know_checkout(const Folders *folders, const BoundFolder *folder, const char *root);

/* Why an entry stays where it was last seen, though it leads elsewhere now; or NULL. */
const char *folders_doubt(const Folders *folders);

/* Each BoundFolder, by its path; and the IdleEntries. */
GHashTable *folders_all(const Folders *folders);
const GArray *folders_idle(const Folders *folders);

/* How the entry @path was seen, if it has never been another folder; or NULL. */
const Sighting *folders_find_unchanged(const Folders *folders, const char *path);

/* A sentence, less its full stop, that says whose it is and why. The caller owns it. */
char *folder_describe(const BoundFolder *folder);
