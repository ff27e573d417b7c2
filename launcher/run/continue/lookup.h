/* Which of a source's conversations goes on. What is offered here, a Jail may have made up. */
#pragma once

#include "launcher/config/request.h"

#define FROM_OUTSIDE "@outside"

typedef struct {
    const Request *request;
    const char *from;   /* the name of a state directory, or FROM_OUTSIDE */
    const char *wanted; /* as the user has named it; NULL for the latest */

    /* The best so far; all NULL until there is one. */
    char *id;
    char *path; /* in the store, if it is a file */
    char *provider;
    char *folder; /* where it began */
    bool is_here; /* that is in this checkout */
} Lookup;

void lookup_clear(Lookup *lookup);

/* Whether a conversation that began in @folder is this project's, and not another
 * client's. In a state directory, so is one from before a move. Sets @is_here if it is this
 * checkout's. */
bool lookup_is_projects(const Lookup *lookup, const char *folder, bool *is_here);

/* By the start of its @id, or by the name of its file. @path may be NULL. */
bool lookup_wants(const Lookup *lookup, const char *id, const char *path);

/* Offer those that it wants, the latest first, until it is settled. One of this checkout comes
 * before any other. Refuses a name that fits two. */
bool lookup_offer(Lookup *lookup, const char *id, const char *path, const char *provider,
                  const char *folder, GError **error);
bool lookup_is_settled(const Lookup *lookup);

/* Refuses if nothing was chosen from @store. */
bool lookup_require(const Lookup *lookup, const char *store, GError **error);
