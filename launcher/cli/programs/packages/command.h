/* A package manager's command line, as the wrapper reads and runs it. Lists of words have spaces
 * between. The wrapper lives for one command, so words are never freed. */
#pragma once

#include "launcher/cli/programs/packages/inside.h"

/* The cutoff as a date. It stays the same for an hour. */
#define HOURLY_CUTOFF "%FT%H:00:00Z"

typedef struct {
    const char *name;
    const char *manager;
    const char *installs; /* its verbs */
    const char *fetches;  /* those that run a package that may have to be fetched; "" for any */
    const char *lock;
    const char *marker; /* in that, of a line that stands for a release */
} Program;

typedef struct {
    const Program *program;
    GPtrArray *words;
    char **start;       /* the two words that start it, if its name on PATH does not */
    const char *folder; /* where it works */
    bool installs;
    bool fetches;
    bool asks_no_index;   /* and so it chooses no release */
    bool chooses;         /* releases, though its lockfile may not show it */
    const char *topic;    /* what to say of the age if it chooses releases; or NULL */
    const char *noted_as; /* for that, if not as its manager */
    GPtrArray *follow_up; /* words to run unseen once it has succeeded; or NULL */
    const char *exempt;   /* uv's options for young releases that are locked; or NULL */
    const char *cutoff;   /* the date that uv records with a tool that it installs; or NULL */
} Cmdline;

/* These two are NULL past the end. An operand is no option. */
const char *word_at(const Cmdline *command, unsigned index);
const char *find_operand(const Cmdline *command, unsigned start);

/* The place of the first argument from @start on that fits one of the @patterns, or 0. */
unsigned find_word(const Cmdline *command, unsigned start, const char *patterns);
#define has_word(command, patterns) (find_word(command, 1, patterns) > 0)
#define is_manager(command, names) is_among((command)->program->manager, names)

/* Returns an exit status, if the manager cannot be run. */
int exec_manager(Cmdline *command);

/* Its wait status. @streams are NULL, or its input and both of its outputs. */
int run_and_wait(Cmdline *command, const int *streams);

void insert_words(Cmdline *command, unsigned at, const char *list);

/* The same manager with the words in @list, and then those of @command from @start on. */
Cmdline make_command(const Cmdline *command, const char *list, unsigned start);

/* Runs it unseen, with @input, and returns all that it printed, which the caller owns. */
char *run_unseen(Cmdline command, const char *input, bool *succeeded);
