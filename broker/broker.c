#include "broker/broker.h"

#include "broker/runtime.h"

bool
broker_open(Broker *broker, const BrokerPaths *paths, bool is_dry, GError **error)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_REGISTRY, NULL);
    Registry *registry = (is_dry ? registry_open_copy : registry_open)(path, error);
    *broker = (Broker){
        .vault = {registry, is_dry ? NULL : paths->vault_key, paths->inspector, paths->state},
        .prober = prober_new(paths->prober, registry),
        .loop = g_main_loop_new(NULL, FALSE),
        .uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (registry == NULL)
        return false;
    if (!is_dry && ((broker->runtime = runtime_prepare(paths, error)) == NULL ||
                    (broker->logins = logins_new(&broker->vault, broker->runtime, error)) == NULL))
        return false;
    broker->leases = leases_new(broker->logins, is_dry ? paths->runtime : broker->runtime, error);
    return broker->leases != NULL;
}

void
broker_close(Broker *broker)
{
    g_clear_pointer(&broker->leases, leases_free);
    g_clear_pointer(&broker->logins, logins_free);
    g_clear_pointer(&broker->prober, prober_free);
    g_clear_pointer(&broker->vault.registry, registry_free);
    vault_lock(&broker->vault);
    g_free(broker->vault.public_key);
    g_hash_table_unref(broker->uses);
    g_free(broker->runtime);
    g_main_loop_unref(broker->loop);
}

/* Not at each launch, which would then wait for the disk. A crash loses a few minutes of these. */
void
broker_save_uses(Broker *broker)
{
    Registry *registry = broker->vault.registry;
    if (g_hash_table_size(broker->uses) == 0 || !registry_begin(registry, NULL))
        return;

    bool done = true;
    GHashTableIter iter;
    void *name, *time;
    for (g_hash_table_iter_init(&iter, broker->uses);
         done && g_hash_table_iter_next(&iter, &name, &time);)
        done = registry_note_use(registry, name, *(const gint64 *)time, NULL);
    if (registry_end(registry, done, NULL))
        g_hash_table_remove_all(broker->uses);
}

bool
broker_tidy(Broker *broker)
{
    broker_save_uses(broker);
    leases_settle(broker->leases);
    return leases_count(broker->leases, NULL) > 0 || logins_are_live(broker->logins, NULL) ||
           broker->vault.is_typed;
}
