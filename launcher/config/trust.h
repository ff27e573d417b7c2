/* Trust records: the exact content of each slop.yaml that the user has accepted, kept in slop's
 * state directory, where no Jail reaches. A record is trust/SHA-256 OF THE PATH, and holds
 *
 *     "slop-trust 1\n" | the file's path | NUL | the file's content
 *
 * A record counts for its folder after a move too; see host/moves.h. */
#pragma once

#include "accounts/project.h"
#include "launcher/config/config.h"

typedef enum {
    TRUST_NONE,
    TRUST_CHANGED, /* other content was accepted at this path */
    TRUST_GIVEN,
} Trust;

/* How the user hears of a file that is not trusted; see cli/trust.h. */
typedef struct {
    /* Shows what @text grants, and calls trust_record if the user accepts it. @state says what is
     * wrong with the file. Returns false for a failure only: the record decides the rest. */
    bool (*ask)(const Places *places, const Project *project, GBytes *text, const char *state,
                GError **error);

    /* Says that only the restrictions of the file at @path apply, in a launch from inside. */
    void (*warn)(const char *path);
} TrustPrompt;

/* The path of the project's file in @folder. The caller owns it. */
char *trust_file_in(const char *folder);

/* In all of these, a NULL @text is a file that does not exist, and the same as an empty one. */
Trust trust_check(const Places *places, const char *path, GBytes *text);

/* What was accepted at @path, or NULL. The caller owns it. */
GBytes *trust_read(const Places *places, const char *path);

/* The path of the trusted file that the user would expect to apply to a launch in @project, whether
 * or not it is still there; or NULL. It is the project's own, or else that of a folder around it or
 * of another worktree. The caller owns it. */
char *trust_find_in_force(const Places *places, const Project *project);

/* Refuses @text as the project's file unless it is trusted, or @prompt has it trusted now. */
bool trust_require(const Places *places, const Project *project, GBytes *text,
                   const TrustPrompt *prompt, GError **error);

/* Accepts @text as the project's file, in place of the one in force. Only for a file whose review
 * the user has seen. */
bool trust_record(const Places *places, const Project *project, GBytes *text, GError **error);

/* If the folder @root has moved, files its record under the new path. */
bool trust_follow(const Places *places, const char *root, GError **error);

bool trust_revoke(const Places *places, const char *path, GError **error);

/* For a launch from inside a Jail: the checksums of the records for files below @root, by their
 * names, in an object that the caller owns. */
json_t *trust_list_below(const Places *places, const char *root);

/* For such a launch, where nobody can be asked and no command is outside: as config_parse, less
 * what the nested column of keys.h leaves out. The file counts as it was trusted when the outer
 * Jail started. */
Config *trust_parse_nested(const Places *places, const char *path, GBytes *text,
                           const TrustPrompt *prompt, GError **error);
