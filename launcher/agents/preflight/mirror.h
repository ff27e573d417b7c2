/* Claude Code keeps its MCP logins in the file that has its model login. That file cannot be shared
 * under an API key, since another project's Jail could put a gateway there that outranks the key;
 * and a logout, an import or a restore replaces it whole. So the MCP logins alone are mirrored to
 * a file of their own, and back. Both files are hostile. */
#pragma once

/* Brings both files up to date, entry by entry, if either has changed since the last call. */
void mirror_step(const char *credentials, const char *shared);
