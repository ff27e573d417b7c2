/* The places where the user keeps credentials, and the sockets that would act for a Jail. None can
 * be mounted, and each is masked under any grant. */
#pragma once

#include "launcher/config/settings.h"

/* The caller owns the real paths. */
GStrv stores_list(const Places *places, const Settings *settings);
