/* Whether a file that reaches a Jail as a copy, and so gets no mask, is a secret. It is decided as
 * a mask is: by the rules and the records. */
#pragma once

#include "jail/guard/secrets/records.h"

typedef struct {
    const char *reason; /* why it is one, or NULL */
    bool is_lifted;     /* it would be, had the user not unmasked it */
} Verdict;

/* On the file at @path, which has this @status and @content. @records may be NULL. */
Verdict verdict_on_copy(const Records *records, const char *path, const struct statx *status,
                        const GString *content);
