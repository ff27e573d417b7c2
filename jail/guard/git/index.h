/* git's index, in versions 2 to 4 of its format. It is hostile; one that cannot be read tracks
 * nothing. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define GIT_INDEX_SIZE_MAX (1U << 30)

/* Whether the index of the nearest repository above @path has it. */
bool git_index_tracks(const char *path);

/* Whether the checkout @top tracks @path, or anything below it. */
bool git_index_tracks_any(const char *top, const char *path);

/* Whether the index has just what is in the file, which only one who has read it can arrange. */
bool git_index_holds_content(const char *path);

/* Whether it has @text, or nothing, in the place of what is in the file. */
bool git_index_holds_instead(const char *path, const GString *text);

/* Whether it has the file with this @hash, which is from an IndexReview. */
bool git_index_holds_blob(const char *path, const char *hash);

/* The paths of the submodules of the checkout @top; if @afresh, read whatever the index's stamp
 * says. The caller owns them. */
GStrv git_index_list_submodules(const char *top, bool afresh);

/* An index that a Jail has written. */
typedef struct {
    GPtrArray *submodules; /* their paths from the checkout's top */
    GPtrArray *staged;     /* Links: such a path, of a file that may be masked, and its hash */
} IndexReview;

/* Removes the offsets that index.threads adds, which git does without. */
void git_index_drop_offsets(GString *text);

/* Returns false if @text is no index, has such offsets, or has a submodule that is not plainly
 * below the top. @may_be_masked may be NULL. */
bool git_index_review(const GString *text, bool (*may_be_masked)(const char *name),
                      IndexReview *review);
void index_review_clear(IndexReview *review);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IndexReview, index_review_clear)

/* @text, with the files @names as the index of the checkout @top has them now, or without them if
 * it lacks them; or NULL if it cannot be rewritten. The caller owns it. */
GString *git_index_unstage(const GString *text, const char *top, const GPtrArray *names);
