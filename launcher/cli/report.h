/* What slop says about a launch: before it, in place of it, and after it. */
#pragma once

#include "jail/jail.h"
#include "launcher/config/request.h"

void report_banner(const Launch *launch, const Policy *policy, const Whitelist *in_force,
                   const Survey *survey);

void report_warnings(const Survey *survey);

/* Warns of exported variables that will not work inside as they do outside. */
void report_variables(const Launch *launch, const GPtrArray *plan);

/* Refuses a masked file that may restrict the agent, and warns of its other masked settings. */
bool report_masked_settings(const Launch *launch, const Policy *policy, const Survey *survey,
                            GError **error);

/* The whole plan, for --dry-run, without secrets. @print takes each line. */
typedef void LinePrinter(const char *format, ...) G_GNUC_PRINTF(1, 2);
void report_plan(const Launch *launch, const Policy *policy, const Whitelist *in_force,
                 const GPtrArray *plan, LinePrinter *print);

/* What was denied and what went wrong; nothing if all went well. */
void report_outcome(const Launch *launch, const Policy *policy, const Outcome *outcome);
