#include "jail/sys/loader.h"
