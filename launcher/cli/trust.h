/* `slop trust`, and the same question at a launch: all that is printed or asked about a project's
 * file. config/trust.h keeps the answer, and enforces it. */
#pragma once

#include "launcher/config/trust.h"

/* It shows an untrusted file's grants in any case, and asks if @may_ask and there is a terminal. */
const TrustPrompt *trust_prompt(bool may_ask);

/* Has the broker register the new Accounts of @text, the project's file, and records it as trusted.
 */
bool trust_give(const Places *places, const Project *project, GBytes *text, GError **error);
