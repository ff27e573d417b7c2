/* The files from which the user's git takes its settings, whatever their conditions, and less their
 * credentials. One that a Jail could have written is parsed confined. */
#pragma once

#include "launcher/policy/git/git.h"

/* Inside: the copies of included files, and the settings that outrank a repository's. */
#define GIT_COPIES_PATH "/.slop/git"
#define GIT_OVERRIDES_PATH GIT_COPIES_PATH "/overrides"

typedef struct {
    char *path;
    GPtrArray *entries; /* none if it is missing, or has a fault */
    GPtrArray *scripts; /* what they name, secret or not; see git_key_list_scripts */
    const char *fault;  /* why it could not be read, or NULL */
    bool is_tainted;    /* a Jail could have written it, or chosen it */
} GitFile;

typedef struct {
    char *directory; /* real */
    char *top;
    const GitFile *config;
} GitRepository;

struct GitSettings {
    GitPlaces places;
    char *folder;  /* the user's XDG folder for git */
    char *program; /* the git on PATH, or NULL */
    char *prefix;  /* where that is installed */

    /* Any may be NULL. */
    const GitFile *system;
    const GitFile *installations; /* that of a git that lies elsewhere than in /usr */
    const GitFile *xdg;
    const GitFile *global;
    const GitFile *environment;

    GArray
        *repositories; /* at the top of what the Jail writes, or just below; and their submodules */
    GHashTable *files; /* by their paths */
    GPtrArray *users;  /* those of them that are no repository's */
};

/* The file that the include @entry of @file names; NULL if there were too many. */
const GitFile *git_settings_follow(const GitSettings *settings, const GitFile *file,
                                   const GitEntry *entry);
