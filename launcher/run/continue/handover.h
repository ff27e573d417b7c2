/* Copying a conversation that is kept in files: which they are, and where they have room.
 *
 * Its text is changed only by replacing fixed strings, in such a way that the way back restores
 * them. So a copy that has gone on elsewhere still starts with the one that stayed. */
#pragma once

#include "launcher/agents/conversation.h"
#include "launcher/run/continue/lookup.h"

typedef struct {
    const ConversationFormat *format;
    Lookup *lookup;
    char *spelled; /* the source's store, as its agent knows it */
    char *source;  /* the same, real */
    char *target;
    const char *receiver; /* whose that is, as a source would be called */
    bool is_busy;         /* another launch has the target */

    /* Set by handover_read. */
    GRegex *pattern;   /* the format's */
    GPtrArray *files;  /* Transcripts: its own, then its bases, then those beside it */
    unsigned required; /* how many of them it cannot do without */
    char *branch;      /* its id in the target, if that is another */
    bool is_behind;    /* the target has all of it, and more */
} Handover;

void handover_clear(Handover *handover);

/* Finds the conversation, and reads it as the launch of @policy is to have it. Changes no
 * file. */
bool handover_read(Handover *handover, const Policy *policy, GError **error);

/* What the agent is then told to resume: an id or a path. The caller owns it. */
char *handover_name(const Handover *handover);

/* Writes it to the target, which is open as @store, and lets go of its text. */
bool handover_write(Handover *handover, int store, GError **error);
