/* Prints the table of launcher/config/keys.h as JSON, with the built-in names, for keys.py. It runs
 * at build time, and is not installed. */
#include <stdio.h>

#include "launcher/config/config.h"

static json_t *
dump_type(const ValueType *type)
{
    static const char *const kinds[] = {
        [VALUE_TEXT] = "text",  [VALUE_NUMBER] = "number",   [VALUE_WORD] = "word",
        [VALUE_LIST] = "list",  [VALUE_ENTRIES] = "mapping", [VALUE_TABLE] = "mapping",
        [VALUE_OTHER] = "other"};
    if (type == NULL)
        return json_null();

    json_t *words = json_array(), *fields = json_array();
    for (const char *const *word = type->words; word != NULL && *word != NULL; word++)
        json_array_append_new(words, json_string(*word));
    for (const RecordField *field = type->fields; field != NULL && field->name != NULL; field++)
        json_array_append_new(fields, json_pack("{ss so ss}", "name", field->name, "type",
                                                dump_type(field->type), "help", field->help));
    return json_pack("{ss ss? ss? si si so so so}", "kind", kinds[type->kind], "name", type->name,
                     "pattern", type->pattern, "least", type->least, "most", type->most, "words",
                     words, "item", dump_type(type->item), "fields", fields);
}

int
main(void)
{
    json_t *keys = json_array(), *offline = json_array(), *names = json_array(),
           *sets = json_array();
    for (const ConfigKey *key = config_keys; key->name != NULL; key++)
        json_array_append_new(
            keys, json_pack("{ss so ss sb sb sb sb sb}", "name", key->name, "type",
                            dump_type(key->type), "help", key->help, "user", key->where & IN_USER,
                            "project", key->where & IN_PROJECT, "profile", key->where & IN_PROFILE,
                            "agent", key->where & IN_AGENT, "accountEntry",
                            key->where & (IN_ACCOUNT | IN_PROFILE)));
    for (size_t i = 0; agents[i] != NULL; i++)
        if (agents[i]->offline_verb != NULL && !agents[i]->has_one_provider)
            json_array_append_new(offline, json_string(agents[i]->offline_verb));
    for (const Profile *profile = profiles; profile->name != NULL; profile++)
        json_array_append_new(names, json_string(profile->name));
    for (const HostSet *set = host_sets; set->name != NULL; set++)
        json_array_append_new(sets, json_string(set->name));

    g_autofree char *providers = provider_names(true);
    g_autofree char *reserved = provider_names(false);
    json_auto_t *all = json_pack("{so so so so ss}", "keys", keys, "offlineVerbs", offline,
                                 "profiles", names, "hostSets", sets, "providers", providers);
    json_object_set_new(all, "reservedProviders", json_string(reserved));
    return json_dumpf(all, stdout, 0) < 0;
}
