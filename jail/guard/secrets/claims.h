/* Telling the Jail's writes from the host's. The kernel says that a file has changed, but not who
 * did it. So the Jail claims a file by opening it for writing, and the claim is open until the Jail
 * has closed the file, or the open has failed. From then on it covers the file only as it was at
 * that moment. A close by the host ends it too, and then it covers nothing.
 *
 * What the host writes in the same file within some 30 ms of the Jail's open or close may
 * be taken for the Jail's. Any thread may call these. */
#pragma once

#include <sys/stat.h>

#include "jail/guard/calls.h"

#define CLAIMS_MAX 200000 /* then the older half is forgotten */

typedef enum {
    CLAIM_NONE,
    CLAIM_CHANGED, /* the Jail has changed a file that did not look like a secret before */
    CLAIM_WHOLE,   /* all that is in it is the Jail's */
} ClaimKind;

/* The Jail is about to make this @call. */
void claims_note_call(const JailCall *call);

/* The file at @path, which was open for writing, has been closed. */
void claims_note_close(const char *path);

/* This file is known from a record to be a Jail's. */
void claims_adopt(const char *path, const struct statx *status);

ClaimKind claims_judge(const char *path, const struct statx *status);
