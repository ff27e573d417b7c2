/* The command line's grammar: each verb, with the words and the options that it takes. */
#pragma once

#include "launcher/cli/verbs.h"

#define EVERY_COMMAND_TAKES (TAKES(QUIET) | TAKES(DEBUG))

typedef enum {
    OPERANDS_NONE,
    OPERANDS_NAME,
    OPERANDS_NAME_OR_NONE,
    OPERANDS_NAME_AND_MORE,
    OPERANDS_HOSTS, /* one or more */
    OPERANDS_FILES, /* likewise */
    OPERANDS_ANY,
    OPERANDS_COMMAND, /* slop's options, then words that are not slop's */
    OPERANDS_AGENT,   /* only words that are not slop's */
} Operands;

typedef struct {
    const char *verb;
    const char *action; /* the second word, or NULL */
    Verb *run;
    Operands operands;
    OptionSet options;
} Command;

/* All of them, up to one with no verb; and what stands for any agent. */
extern const Command commands[];
extern const Command agent_command;

/* The first row for @verb, and for @action if that is given; or NULL. */
const Command *command_find(const char *verb, const char *action);

bool command_is_launch(const Command *command);
