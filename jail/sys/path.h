/* Paths, and the links on the way to them. A real path is absolute and free of links. Resolving one
 * shows only how things stood then, so what a Jail could change is opened with path_open_real. */
#pragma once

#include <glib.h>
#include <linux/openat2.h>
#include <stdbool.h>

/* Names or paths for a row of a table, and then NULL. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether @path is @ancestor or lies below it, by spelling alone. */
bool path_is_within(const char *path, const char *ancestor);
bool paths_cover(const GPtrArray *ancestors, const char *path); /* any of them */

/* For g_ptr_array_sort. */
int paths_compare(const void *one, const void *other);

typedef struct {
    char *path; /* real, but for the link itself */
    char *text;
} Link;

/* An empty array that owns its Links. */
GPtrArray *link_list_new(void);
void link_list_add(GPtrArray *links, const char *path, const char *text);

/* Where the first of the @links that is on the way leads @path; or NULL. The caller owns it. */
char *link_list_follow(const GPtrArray *links, const char *path);

/* Whether one of the @links is at @path. */
bool link_list_has(const GPtrArray *links, const char *path);

typedef struct {
    char *real; /* where the path leads, or would lead if it existed */
    bool exists;
    GPtrArray *links; /* each Link that was followed */
} Trace;

/* Resolves the absolute @path as the kernel would. The caller owns the result. */
Trace *path_trace(const char *path);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

/* Where @path leads, or would lead. The caller owns it. */
char *path_real(const char *path);

/* Opens a real path, and fails with ELOOP if any part of it has become a link since. */
int path_open_real(const char *path, int flags);

/* Likewise a @path of any length from the folder @start, which "" is itself. */
int path_open_below(int start, const char *path, int flags);

/* openat2, with the RESOLVE_ flags @resolve. The result closes on exec; a new file has mode 0600.
 */
int path_open_resolving(int start, const char *path, int flags, unsigned resolve);

/* A pattern that matches only @path, for glob, fnmatch and git. The caller owns it. */
char *path_escape_glob(const char *path);

/* The paths that match @pattern, which may have braces, below the absolute @folder. Links are
 * followed. The caller owns the result. */
GStrv path_glob(const char *folder, const char *pattern);

/* A Unix socket of this @type that does not block, or -1. An address holds only 107 bytes, so these
 * go through a descriptor. They follow links. */
int path_listen(const char *path, int type);
int path_connect(const char *path, int type);
