/* Presets: values that a JSON file must hold before the command starts. The file is the Jail's own
 * to write, which is why it is parsed here, inside. */
#pragma once

/* Merges the object @json into the file at @path: objects by key, arrays by adding what is missing.
 * Writes only if that changes something. A file that is not a JSON object is left for its owner to
 * complain about. */
void preset_apply(const char *path, const char *json);
