#pragma once

#include "jail/sys/exit-status.h"
