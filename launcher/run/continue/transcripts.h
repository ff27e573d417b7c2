/* The files that conversations are kept in, as opaque bytes. A Jail has written the folders on both
 * sides, and may be running: no link is followed, and no byte that is there is ever replaced. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TRANSCRIPTS_SIZE_MAX (1 << 30) /* of one conversation, with all its files */
#define TRANSCRIPTS_NAMES_MAX 200000   /* in one listing */

typedef struct {
    char *path;     /* in its store */
    gint64 changed; /* in nanoseconds */
    GString *text;  /* NULL until it is read */
    size_t total;   /* of the bytes that were read for it and for those before it */
} Transcript;

/* An empty array that owns its Transcripts. */
GPtrArray *transcripts_new(void);

/* The plain files in the folder @below of the open @store, and up to @depth folders down, the
 * latest first. A missing folder has none, and one that cannot be read is an error. The caller owns
 * the result. */
GPtrArray *transcripts_list(int store, const char *below, unsigned depth, GError **error);

/* Reads the file at @path, of a conversation that has @files so far, and adds it to them. A line
 * that is still being written is left out. The result is theirs. */
Transcript *transcripts_read(GPtrArray *files, int store, const char *path, GError **error);

/* Puts @after in the place of each @before in its text. Fails if that gets too long. */
bool transcript_replace(Transcript *file, const char *before, const char *after, GError **error);

typedef enum {
    TRANSCRIPT_MISSING,
    TRANSCRIPT_BEHIND, /* the one there is the start of this one */
    TRANSCRIPT_SAME,
    TRANSCRIPT_AHEAD,
    TRANSCRIPT_OTHER,
} TranscriptMatch;

/* What @store, which may be -1, has at the path of @file. */
TranscriptMatch transcript_compare(const Transcript *file, int store);

/* Creates it in @store, or adds what it lacks there. Fails with EEXIST for
 * TRANSCRIPT_OTHER. */
bool transcript_put(const Transcript *file, int store);
