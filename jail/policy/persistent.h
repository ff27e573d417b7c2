/* The persistent part of the Host Whitelist: one file of the user's, which `slop hosts` changes and
 * every Gate reads. After the line "slop-whitelist 1", each line is
 *
 *     allow|deny ENTRY EXPIRY SCOPE
 *
 * EXPIRY is Unix time, or "-". SCOPE is percent-encoded, or "-" for every launch. */
#pragma once

#include "jail/policy/whitelist.h"

#define PERSISTENT_ENTRIES_MAX 5000

typedef struct {
    char *entry;   /* in normal form */
    char *scope;   /* or NULL */
    gint64 expiry; /* or 0 */
    bool denies;
} Persistent;

/* The entries that have not expired, as an array that owns them. No file is an empty one. */
GPtrArray *persistent_load(const char *path, GError **error);

/* Whether @item counts for a launch of @scope. */
bool persistent_applies(const Persistent *item, const char *scope);

/* Adds those to @whitelist, and sets @expiry to the earliest of theirs, or to 0. */
bool persistent_apply(const GPtrArray *list, const char *scope, Whitelist *whitelist,
                      gint64 *expiry, GError **error);

/* A change: nobody else makes one between begin and free, and nothing is stored before commit. */
typedef struct {
    const char *path;
    int lock;
    GPtrArray *list;
} PersistentChange;

PersistentChange *persistent_begin(const char *path, GError **error);
bool persistent_commit(const PersistentChange *change, GError **error);
void persistent_change_free(PersistentChange *change);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PersistentChange, persistent_change_free)

/* Copies @item, in place of any with its entry and scope. */
void persistent_put(PersistentChange *change, const Persistent *item);

/* Returns whether it was there. */
bool persistent_drop(PersistentChange *change, const char *entry, const char *scope);
