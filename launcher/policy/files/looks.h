/* What programs draw with, beyond the system's own: the terminal's entry, and the user's fonts. */
#pragma once

#include "launcher/host/toolchain.h"

void looks_compose(const Toolchain *toolchain);
