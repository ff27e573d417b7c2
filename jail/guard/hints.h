/* Hints: what to tell a program, and the user, when it runs with a default of slop's that nothing
 * else will mention. The launcher gives them; see GUARD_CONF_HINT. Each is told once.
 *
 * A process is looked at when it first changes a file. This protects nothing, and a caller can get
 * round it. All of the words are the launcher's. */
#pragma once

#include "jail/guard/calls.h"

/* Where no call can be judged, tells the user so at the launch. */
void hints_report_start(void);

/* Has a message for the caller, or none. @address is where its code made the call. */
CallResult hints_judge(const JailCall *call, guint64 address);
