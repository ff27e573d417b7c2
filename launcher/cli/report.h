/* What slop says about a launch: before it, in place of it, and after it. */
#pragma once

#include "launcher/run/launch.h"

void report_banner(const Launch *launch, const Survey *survey);

void report_warnings(const Survey *survey);

/* Warns of exported variables that will not work inside as they do outside. */
void report_variables(const Request *request, const GPtrArray *plan);

/* Refuses a masked file that may restrict the agent, and warns of its other masked settings. */
bool report_masked_settings(const Request *request, const Policy *policy, const Survey *survey,
                            GError **error);

/* The whole plan, for --dry-run, without secrets. @print takes each line. */
typedef void LinePrinter(const char *format, ...) G_GNUC_PRINTF(1, 2);
void report_plan(const Launch *launch, LinePrinter *print);

/* What was denied and what went wrong; nothing if all went well. */
void report_outcome(const Request *request, const Session *session, const Policy *policy,
                    const Outcome *outcome);

/* Logins that lie in the state directory, in plain text. */
void report_strays(const Request *request, const Session *session);
