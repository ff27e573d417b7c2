/* The user's own set-up of a built-in agent: its settings, instructions, skills, hooks and plugins,
 * as a launch gets them. inventory.h finds them, ledger.h says whether they are approved, and
 * copy.h keeps what the Jail is given. */
#pragma once

#include "launcher/config/request.h"
#include "launcher/personal/copy.h"

/* With nesting, where a Jail has each agent's summary, under that agent's name. */
#define PERSONAL_INHERITED "/.slop/nest/setup"

typedef struct {
    const Agent *agent;
    json_t *summary; /* as in inventory.h */
    char *copy;      /* its folder; NULL if there is none */
    bool is_behind;  /* this project has changed it, and the copy is as it was approved */

    /* For the launch's own agent, filled in with its Policy. */
    json_t *settings; /* a path in the state directory, to its entry of the summary */
    GPtrArray *came;  /* paths */
    GPtrArray *lacks; /* Links: what is left out, and a sentence that says why and what to do */
} Personal;

/* Shows the @changes of a Ledger, and returns whether the user approves them. */
typedef bool PersonalAsk(const GPtrArray *changes);

/* Saves @ledger, unless it has changes that need approval. Then it calls @ask, which may be NULL,
 * and refuses if the answer is no. If all of them lie in the project @own, which may be NULL, it
 * sets @is_behind instead. */
bool personal_approve(Ledger *ledger, const Project *own, PersonalAsk *ask, bool is_dry,
                      bool *is_behind, GError **error);

/* Brings the copy up to date, unless it @is_dry. The caller owns the result. */
Personal *personal_load(const Request *request, const Agent *agent, PersonalAsk *ask,
                        GError **error);

/* One with which an inner launch of @agent is refused, for this @reason. */
Personal *personal_new_refused(const Agent *agent, const char *reason);
void personal_free(Personal *personal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Personal, personal_free)
