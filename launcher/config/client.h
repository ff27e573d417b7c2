/* The client that a launch works for: the Account whose entry under accountSettings applies, and
 * whose bound folders it may have. With a credential, that is the launch's own Account. Without
 * one, it is the Account that the project is bound to. */
#pragma once

#include "launcher/config/folders.h"
#include "launcher/config/settings.h"

typedef struct {
    const Places *places;
    const Config *user;
    const FolderCache *cache;
    Sightings *sightings;
    Folders *folders;    /* NULL if none can be bound */
    char *lack;          /* why the file that has bound them is not read, and what to do; or NULL */
    GError *flaw;        /* of the first entry that cannot be used; or NULL */
    GPtrArray *accounts; /* a folder is open to it if that is bound to all of these */
    char *reason;        /* how a folder has chosen the Account; or NULL */
} Client;

/* One with no Account yet, by the @user's file and its @cache, which must outlast it. The caller
 * owns it. */
Client *client_new(const Places *places, const Config *user, const FolderCache *cache,
                   GError **error);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* Refuses if the folders are bound in another file than the user's present one. */
bool client_may_bind(const Places *places, GError **error);

/* Refuses an entry for an Account that never existed, or with a folder that cannot be bound. */
bool client_check_entries(Client *client, const Settings *settings, GError **error);

/* Chooses the Account for @project, which may be NULL, and adds its entry to @settings. Refuses one
 * that the project is not bound to. */
bool client_choose(Client *client, Settings *settings, const Project *project, bool has_identity,
                   GError **error);

/* Why it is that Account. */
static inline const char *
client_reason(const Client *client, const Settings *settings)
{
    return client->reason != NULL ? client->reason : settings->account_origin;
}

/* Sets @name, which is interned, to the Account that the broker would select; or to NULL for the
 * shared login. @project may be NULL. */
bool client_ask_broker(const Places *places, const Settings *settings, const Project *project,
                       const char **name, GError **error);

/* Whether the bound folders let the Account @name be used in @project. */
bool client_allows(const Client *client, const Project *project, const char *name, GError **error);

/* As folders_survey, and then whether the client's Jail may have the real @path. */
bool client_check_path(Client *client, const char *path, GError **error);

/* As closed_list, for the client's Jail. */
void client_list_closed(const Client *client, PathSet *paths);

/* Appends to @paths, which then owns them, the bound folders of its own that it must not move:
 * those in what has been surveyed, worktrees aside. */
void client_list_own(const Client *client, GPtrArray *paths);

/* Keeps what has been seen. Call it before a Jail gets any of that. */
bool client_save(Client *client, GError **error);
