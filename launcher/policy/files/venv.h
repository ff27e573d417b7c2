/* The interpreters of the project's Python environments. A Jail can write those, so one is mounted
 * only if it lies where a known manager installs them. */
#pragma once

#include "launcher/config/request.h"
#include "launcher/host/toolchain.h"

/* Call it after all other grants. If an environment's interpreter stays outside, this says so, and
 * locks the environment, which uv would otherwise delete and make anew. */
void venv_compose(const Toolchain *toolchain, const Request *request);
