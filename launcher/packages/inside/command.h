/* A package manager's command line, as the wrapper reads and runs it. Lists have spaces between. */
#pragma once

#include "launcher/packages/inside/inside.h"

typedef struct {
    const char *name;
    const char *manager;
    const char *installs; /* its verbs */
    const char *fetches;  /* those that run a package that may have to be fetched; "" for any */
    const char *lock;
} Program;

typedef struct {
    const Program *program;
    GPtrArray *words;
    char *for_corepack; /* the manager as it is named to corepack, if that starts it */
    bool installs;
    bool fetches;
    bool locks;   /* a uv.lock is to be made first */
    bool goes_on; /* and the command itself runs after that */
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

/* Sets what the command does, and gives it the age if it @is_aged. */
void uv_study(Command *command, bool is_aged);

/* For a command that @locks. Returns a wait status. */
int uv_lock_aged(Command *command);
