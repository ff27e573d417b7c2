/* A package manager's command line, as the wrapper reads and runs it. Lists have spaces between. */
#pragma once

#include "launcher/policy/packages/inside/inside.h"

/* With one of these, a command chooses no release. */
#define ASKS_NO_INDEX "ci rebuild --frozen-lockfile --immutable --help --no-index --offline"

typedef struct {
    const char *name;
    const char *manager;
    const char *installs; /* its verbs */
    const char *fetches;  /* those that run a package that may have to be fetched; "" for any */
    const char *lock;
    const char *sign; /* in that, of a line that stands for a release */
} Program;

typedef struct {
    const Program *program;
    GPtrArray *words;
    char **start;       /* the two words that start it, if its name on PATH does not */
    const char *folder; /* where it works */
    bool installs;
    bool fetches;
    bool chooses;         /* releases, though its lockfile may not show it */
    const char *topic;    /* what to say of the age if it chooses releases; or NULL */
    const char *noted_as; /* for that, if not as its manager */
    GPtrArray *sequel;    /* words to run unseen once it has succeeded; or NULL */
    const char *exempt;   /* uv's options for young releases that are locked; or NULL */
    const char *cutoff;   /* the date that uv records with a tool that it installs; or NULL */
} Command;

bool is_among(const char *word, const char *list);

/* These two are NULL past the end. An operand is no option. */
const char *word_at(const Command *command, unsigned index);
const char *find_operand(const Command *command, unsigned start);

/* The place of the first argument from @start on that fits one of the @patterns, or 0. */
unsigned find_word(const Command *command, unsigned start, const char *patterns);

/* Returns an exit status, if the manager cannot be run. */
int become(Command *command);

/* Its wait status. */
int run_and_wait(Command *command);

/* The same manager with the words in @list, and then those of @command from @start on. */
Command make_command(const Command *command, const char *list, unsigned start);

/* Runs it unseen, with @input, and returns all that it printed, which the caller owns. */
char *ask(Command command, const char *input, bool *succeeded);

/* Gives pip or pnpm the age only if the user's mirror has upload times. */
void mirror_study(Command *command);

/* Sets what the command does, and gives it the age if it has a topic. */
void uv_study(Command *command);

/* The option that sets the age as a date, after @name. The caller owns it. */
char *make_cutoff(const char *name);
