#include "jail/guard/secrets/verdict.h"

#include <string.h>

#include "jail/policy/secret-rules.h"

Verdict
verdict_on_copy(const Records *records, const char *path, const struct statx *status,
                const GString *content)
{
    const char *name = basename(path);
    const Record *record = records != NULL ? records_find_file(records, status) : NULL;
    const char *reason = rules_judge_name(name);
    if (reason == NULL)
        reason = rules_judge_content(name, content->str, MIN(content->len, RULES_CONTENT_MAX));
    if (reason == NULL && record != NULL && record->mask_state == MASK_STATE_MASKED)
        reason = record->reason;

    bool is_lifted = reason != NULL && records != NULL && records_lift_holds(records, path, status);
    return (Verdict){is_lifted ? NULL : reason, is_lifted};
}
