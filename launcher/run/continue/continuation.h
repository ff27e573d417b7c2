/* --continue-from: one conversation of this project goes on in another state directory.
 *
 * The source is only read. This process copies bytes, and takes from them only an id, a length and
 * a folder, which confined code has found and a pattern has passed. No Jail gets both sides. */
#pragma once

#include "jail/jail.h"
#include "launcher/session/session.h"

typedef struct Continuation Continuation;

/* Checks the option against the launch. The arguments must outlast the result. */
Continuation *continuation_new(const Request *request, const Session *session,
                               const JailPrograms *programs, GError **error);
void continuation_free(Continuation *continuation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Continuation, continuation_free)

/* Finds and reads the conversation, and has the composed @policy resume it. Changes no file. */
bool continuation_find(Continuation *continuation, Policy *policy, GError **error);

/* Puts it into the launch's state directory, which must exist by now, and says so. */
bool continuation_copy(Continuation *continuation, const Policy *policy, GError **error);
