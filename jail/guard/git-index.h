/* What git tracks, from the index of the nearest repository above a path, in versions 2 to 4 of its
 * format. The index is hostile; one that cannot be read tracks nothing. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define GIT_INDEX_SIZE_MAX (1U << 30)

bool git_index_tracks(const char *path);

/* Whether the checkout @top tracks @path, or anything below it. */
bool git_index_tracks_any(const char *top, const char *path);

/* Whether the index has just what is in the file, which only one who has read it can arrange. */
bool git_index_holds_content(const char *path);

/* Whether it has the file as empty, and the file is not. */
bool git_index_holds_nothing(const char *path);

/* The paths of the submodules of the checkout @top. The caller owns them. */
GStrv git_index_list_submodules(const char *top);

/* The git directory that the .git of @top is or names, or NULL. The caller owns it. */
char *git_directory_of(const char *top);
