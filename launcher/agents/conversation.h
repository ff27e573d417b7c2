/* How each built-in agent stores a conversation, and is told to resume one. Nothing here opens a
 * file. */
#pragma once

#include "launcher/agents/agent.h"

/* A pattern for an id. It becomes an argument and a file's name, so it is never an option or a
 * path. */
#define CONVERSATION_ID "[A-Za-z0-9][A-Za-z0-9._-]{0,127}"

/* An agent's command line, less what says which conversation to resume. */
typedef struct {
    GPtrArray *words;
    unsigned gap;       /* where the conversation is to be named */
    const char *option; /* what goes before its name; or NULL */
    char *wanted;       /* as the user has named it; NULL for the latest */
} Resume;

/* All lists end with NULL. */
typedef struct {
    const char *agent;
    const char *store; /* the folder that has them, in the state directory */
    const char
        *database; /* in there. If it is NULL, each is a file of JSON lines that only grows: */
    const char *pattern;    /* of its path in the store; the first group is its id */
    unsigned depth;         /* the folders in that path */
    bool has_folder;        /* one beside it, named after its id, has files that it names */
    bool is_opened_by_path; /* and not by its id */
    const char *reasoning;  /* a line of encrypted reasoning, up to the end of its type; or NULL */

    const char *option; /* the one that resumes; NULL for codex, which has a verb for that */
    const char *fork;   /* one that resumes a copy, in the working directory; or NULL */
    const char *const *directory; /* its options that name the working directory; or NULL */
    const char *const *naming;    /* options that may be followed by an id */
    const char *const *latest;    /* those that ask for the latest */
    /* Patterns, as for is_among, of words with which it would resume something else, or nothing;
     * and of those that do so as the first. */
    const char *refused;
    const char *verbs;

    /* If a conversation keeps to its provider, there are two ways. These members of its file get
     * the name of the one that the composed @policy has, if that is known. The caller owns it. */
    const char *const *provider_keys;
    char *(*find_provider)(const Policy *policy);
    /* Or this refuses a launch that cannot use its @provider. */
    bool (*check_provider)(const Resume *resume, const Policy *policy, const char *provider,
                           GError **error);
} ConversationFormat;

/* Refuses an agent whose conversations slop does not know. */
const ConversationFormat *conversation_format(const Agent *agent, GError **error);

/* Reads @command, whose first word is the agent. Clear @resume even if this fails. */
bool resume_read(Resume *resume, const ConversationFormat *format, char **command, GError **error);
void resume_clear(Resume *resume);

/* For a conversation that began in a folder which the Jail may lack: has it go on in @directory. */
void resume_move(Resume *resume, const ConversationFormat *format, const char *directory);

/* The command that resumes @name, an id or a path. The caller owns it. */
GStrv resume_command(const Resume *resume, const char *name);

typedef struct {
    const char *bytes;
    size_t length;
} ConversationText;

/* A ConfinedWork for a ConversationText. Returns "KIND PROVIDER BASE BYTES FOLDER", or "" if that
 * is no conversation. KIND is "main" or "subagent". If it starts with the first BYTES of another
 * file, BASE is that one's id. It began in FOLDER. What it does not name is empty. */
char *conversation_describe(const void *text, GError **error);
