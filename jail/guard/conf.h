/* What the launcher has told the guard. */
#pragma once

#include "jail/policy/conf-keys.h"
#include "jail/policy/scan-level.h"
