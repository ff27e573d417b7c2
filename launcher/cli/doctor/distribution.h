/* How the host's distribution installs a package, and makes a setting last. */
#pragma once

#include "launcher/cli/doctor/remedy.h"

typedef struct Distribution Distribution;

/* The one that os-release names, or says that it is like. For any other, remedies are words. */
const Distribution *distribution_find(void);

/* The caller owns these. @package has one name in all known distributions. */
Remedy *distribution_install(const Distribution *distribution, const char *package);
Remedy *distribution_upgrade(const Distribution *distribution, const char *package);

/* Gives the sysctl @setting its @value, now and at every boot. */
Remedy *distribution_set(const Distribution *distribution, const char *setting, const char *value);
