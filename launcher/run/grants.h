/* The launcher's side of slop grant and slop unmask.
 *
 * A caller is one of the user's own processes, which has come by way of the Gate's control socket;
 * no Jail sees that. It sends one packet and gets one, both in the encoding of jail/sys/conf.h. A
 * launch outlives upgrades, so these keys stay as they are. */
#pragma once

#include "launcher/run/wider.h"

#define ASK_VERB "verb"
#define ASK_DESCRIBE "describe" /* is answered with TELL_PROJECT and TELL_ACCOUNT */
#define ASK_TRY "try"           /* as the next, but changes nothing */
#define ASK_GRANT "grant" /* with any of the four options, by their names; paths are absolute */
#define ASK_MASKS "masks" /* with ASK_FILE for each one whose record has changed */
#define ASK_FILE "file"

#define TELL_PROJECT "project" /* not for a launch that has none */
#define TELL_ACCOUNT "account"
#define TELL_NOTE "note" /* a sentence for the user */
#define TELL_ERROR "error"

/* Set the first two. */
typedef struct {
    const Launch *launch;
    Jail *jail;
    Wider *wider; /* NULL until something has been granted */
} Grants;

/* Answers the caller on this @connection, which it takes. */
void grants_answer(Grants *grants, int connection);

/* The Policy that is in force. */
const Policy *grants_policy(const Grants *grants);

void grants_end(Grants *grants);
