/* What has come of a launch, for the closing report. Its texts come from the Jail or from helpers
 * that read the Jail's bytes, and are not trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *host;
    uint16_t port; /* 0 if the name was only looked up */
    char *reason;  /* NULL if adding it to the Host Whitelist would do */
} Denial;

/* What the guard has found. */
typedef struct {
    GPtrArray *masked;  /* Links: a path and the reason */
    GPtrArray *tracked; /* likewise */
    GPtrArray *warnings;
} Survey;

void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Adds the guard's report in the file @fd. */
void survey_read(Survey *survey, int fd);

typedef struct {
    int status;      /* the command's, or 128 + N for a signal */
    GArray *denials; /* of Denial */
    int denials_untold;
    Survey *survey;     /* of what has happened meanwhile */
    bool guard_died;    /* and so the command was ended */
    bool guard_stalled; /* and so it was killed */
    bool is_unchecked;  /* no guard has seen the launch out */
    int journal;        /* or -1 */
    bool relay_died;
    bool bytes_unsent; /* the Gate gave up on the command's last writes */
    bool interrupted;  /* by the user's Ctrl-C */
    int ending; /* a signal that told the launcher to end, even too late for the command; or 0 */
    bool gate_died;    /* and so the command lost its network */
    char *leftover;    /* the name of a process that had to be ended, or NULL */
    char *diagnostics; /* what the helpers had to say, or NULL */
} Outcome;

Outcome *outcome_new(void);

/* Copies the strings. An empty @reason is none. */
void outcome_add_denial(Outcome *outcome, const char *host, uint16_t port, const char *reason);

/* Leaves an empty one in its place. The caller owns the result. */
Survey *outcome_take_survey(Outcome *outcome);

/* Otherwise the project's next launch shows the survey again. */
void outcome_mark_shown(const Outcome *outcome);

void outcome_free(Outcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outcome, outcome_free)
