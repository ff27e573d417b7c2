#include "vault/keyring.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vault/key.h"

#define SILENT_SECONDS 4
#define PROMPT_SECONDS 120

/* Just enough to find the session bus; NULL if there is none. */
static GStrv
bus_environment(void)
{
    const char *address = g_getenv("DBUS_SESSION_BUS_ADDRESS");
    const char *runtime = g_getenv("XDG_RUNTIME_DIR");
    g_autofree char *socket = runtime != NULL ? g_build_filename(runtime, "bus", NULL) : NULL;

    if (address != NULL && *address != '\0')
        return g_environ_setenv(NULL, "DBUS_SESSION_BUS_ADDRESS", address, TRUE);
    if (socket != NULL && access(socket, F_OK) == 0)
        return g_environ_setenv(NULL, "XDG_RUNTIME_DIR", runtime, TRUE);
    return NULL;
}

static void
die_with_caller(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static Secret *
refuse(int status, GError **error)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    const char *why =
        code == KEYRING_ABSENT   ? "there is no Secret Service in this session. Use one that has it"
        : code == KEYRING_LOCKED ? "it is locked. Unlock it, or run: slop vault unlock"
        : code == KEYRING_NO_ITEM
            ? "the vault's key is not in it. Restore the keyring from a backup"
        : code < 0 ? "it does not answer. Restart it, and try again"
                   : "it refused. Check it with: secret-tool search application slop";
    g_set_error(error, VAULT_ERROR, code == KEYRING_ABSENT ? VAULT_NO_KEYRING : VAULT_FAILED,
                "cannot use the keyring: %s.", why);
    return NULL;
}

/* What the helper prints. */
static Secret *
run(const Keyring *keyring, const char *verb, const char *id, const Secret *input, GError **error)
{
    g_auto(GStrv) environment = bus_environment();
    if (environment == NULL)
        return refuse(W_EXITCODE(KEYRING_ABSENT, 0), error);

    const char *argv[] = {keyring->program, verb, id, keyring->may_prompt ? "prompt" : "silent",
                          NULL};
    g_autofd int in = -1;
    g_autofd int out = -1;
    GPid pid;
    if (!g_spawn_async_with_pipes("/", (char **)argv, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
                                  die_with_caller, NULL, &pid, &in, &out, NULL, error))
        return NULL;
    if (input != NULL)
        secret_write(input, in);
    g_clear_fd(&in, NULL);

    /* Its output ends when it exits, and then it keeps its status. */
    g_autoptr(Secret) output = secret_read(
        out, VAULT_KEY_SIZE, keyring->may_prompt ? PROMPT_SECONDS : SILENT_SECONDS, false, NULL);
    int status = 0;
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    if (output == NULL || status != 0)
        return refuse(status, error);
    return g_steal_pointer(&output);
}

Secret *
keyring_get(const Keyring *keyring, const char *id, GError **error)
{
    return run(keyring, "get", id, NULL, error);
}

bool
keyring_set(const Keyring *keyring, const char *id, const Secret *key, GError **error)
{
    g_autoptr(Secret) nothing = run(keyring, "set", id, key, error);
    return nothing != NULL;
}

bool
keyring_clear(const Keyring *keyring, const char *id, GError **error)
{
    g_autoptr(Secret) nothing = run(keyring, "clear", id, NULL, error);
    return nothing != NULL;
}

bool
keyring_probe(const Keyring *keyring, GError **error)
{
    g_autoptr(Secret) nothing = run(keyring, "probe", "", NULL, error);
    return nothing != NULL;
}
