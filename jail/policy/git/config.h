/* git's configuration files, which may be hostile. Includes are entries like any other. Whatever
 * git would refuse, or might read in another way, is refused. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define GIT_CONFIG_SIZE_MAX (1U << 20)

#define IS_ONE_OF(name, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, name)

/* Those that a git directory may have, up to a NULL. */
extern const char *const git_config_names[];

typedef struct {
    char *section;    /* in lower case, as is the name */
    char *subsection; /* or NULL */
    char *name;
    char *value; /* NULL for a bare name */

    /* Where it and its heading are, in the text that git_config_plain gives. */
    size_t start, end, heading_start, heading_end;
} GitEntry;

/* @text without the CR of each CRLF; or NULL if it has another, or a NUL. The caller owns it. */
GString *git_config_plain(const char *text, size_t length);

/* An array that owns its entries, or NULL. */
GPtrArray *git_config_parse(const char *text, size_t length);

/* The same of the host's file at the real @path. */
GPtrArray *git_config_read(const char *path);

/* Appends @entry as git would write it, with a heading of its own. */
void git_config_append(GString *text, const GitEntry *entry);

/* Where the starts of git's paths lead. */
typedef struct {
    const char *home;                     /* "~" */
    const char *prefix;                   /* "%(prefix)" */
    char *(*find_home)(const char *user); /* "~user"; or NULL. The caller owns it. */
} GitPlaces;

/* @path with such a start replaced, and without ":(optional)". The caller owns it. */
char *git_path_expand(const GitPlaces *places, const char *path);

/* The absolute path that git takes it for, from @folder. The caller owns it. */
char *git_path_resolve(const GitPlaces *places, const char *path, const char *folder);

/* For the @pattern of an includeIf, with fnmatch's @flags. Here a "*" matches a slash too, so it
 * finds all that git would. */
bool git_pattern_may_match(const char *pattern, const char *text, int flags);

void git_entry_free(void *entry);

bool git_entry_is(const GitEntry *entry, const char *section, const char *name);

/* As in "remote.origin.url". The caller owns it. */
char *git_entry_key(const GitEntry *entry);
