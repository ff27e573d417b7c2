#include "launcher/cli/commands.h"

#define CHOOSING (TAKES(ACCOUNT) | TAKES(CONFIG) | TAKES(NO_PROJECT_CONFIG))
#define LAUNCHING                                                                                  \
    (CHOOSING | TAKES(ALLOW) | TAKES(ENV) | TAKES(DRY_RUN) | TAKES(NET) | TAKES(FORWARD) |         \
     TAKES(PUBLISH) | TAKES(RO) | TAKES(RW) | TAKES(PROFILE))
#define FILTERING                                                                                  \
    (TAKES(PROJECT) | TAKES(ACCOUNT) | TAKES(AGENT) | TAKES(HOST) | TAKES(VERDICT) | TAKES(SINCE))
#define DEFINING                                                                                   \
    (TAKES(TYPE) | TAKES(PROVIDER) | TAKES(KEY_FILE) | TAKES(KEY_COMMAND) | TAKES(KEY_STDIN) |     \
     TAKES(SEALED))

const Command commands[] = {
    {"run", NULL, verb_run, OPERANDS_COMMAND, LAUNCHING | TAKES(AS)},
    {"shell", NULL, verb_shell, OPERANDS_COMMAND, LAUNCHING | TAKES(AS)},
    {"jail-shell", NULL, verb_jail_shell, OPERANDS_COMMAND, LAUNCHING},
    {"accounts", "add", verb_accounts_add, OPERANDS_NAME, DEFINING},
    {"accounts", "list", verb_accounts_list, OPERANDS_NONE, TAKES(JSON)},
    {"accounts", "show", verb_accounts_show, OPERANDS_NAME, TAKES(JSON)},
    {"accounts", "default", verb_accounts_default, OPERANDS_NAME_OR_NONE,
     TAKES(CLEAR) | TAKES(JSON)},
    {"accounts", "seal", verb_accounts_seal, OPERANDS_NAME, 0},
    {"accounts", "unseal", verb_accounts_unseal, OPERANDS_NAME, 0},
    {"accounts", "remove", verb_accounts_remove, OPERANDS_NAME, TAKES(YES)},
    {"accounts", "login", verb_accounts_login, OPERANDS_NAME_AND_MORE,
     TAKES(AS) | TAKES(ALLOW) | TAKES(ENV) | TAKES(DRY_RUN)},
    {"accounts", "logout", verb_accounts_logout, OPERANDS_NAME, TAKES(AS)},
    {"accounts", "restore", verb_accounts_restore, OPERANDS_NAME,
     TAKES(AS) | TAKES(GENERATION) | TAKES(LIST) | TAKES(JSON)},
    {"accounts", "import", verb_accounts_import, OPERANDS_NAME_OR_NONE,
     TAKES(AS) | TAKES(FROM) | TAKES(YES)},
    {"vault", "status", verb_vault_status, OPERANDS_NONE, TAKES(JSON)},
    {"vault", "unlock", verb_vault_unlock, OPERANDS_NONE, 0},
    {"vault", "lock", verb_vault_lock, OPERANDS_NONE, 0},
    {"vault", "rekey", verb_vault_rekey, OPERANDS_NONE, TAKES(TO)},
    {"localai", "status", verb_localai_status, OPERANDS_NONE,
     TAKES(CONFIG) | TAKES(NO_PROJECT_CONFIG) | TAKES(JSON) | TAKES(WATCH)},
    {"hosts", "add", verb_hosts_add, OPERANDS_HOSTS, TAKES(PROJECT) | TAKES(FOR)},
    {"hosts", "remove", verb_hosts_remove, OPERANDS_HOSTS, TAKES(PROJECT)},
    {"hosts", "list", verb_hosts_list, OPERANDS_NONE,
     CHOOSING | TAKES(PROFILE) | TAKES(AS) | TAKES(JSON)},
    {"hosts", "review", verb_hosts_review, OPERANDS_ANY, TAKES(JSON)},
    {"log", NULL, verb_log, OPERANDS_NONE,
     FILTERING | TAKES(FOLLOW) | TAKES(SUMMARY) | TAKES(JSON)},
    {"ps", NULL, verb_ps, OPERANDS_NONE, TAKES(JSON)},
    {"gc", NULL, verb_gc, OPERANDS_NONE, TAKES(GONE) | TAKES(YES) | TAKES(JSON)},
    {"doctor", NULL, verb_doctor, OPERANDS_NONE, TAKES(FIX) | TAKES(YES) | TAKES(JSON)},
    {"setup-linux", NULL, verb_doctor, OPERANDS_NONE, TAKES(FIX) | TAKES(YES) | TAKES(JSON)},
    {"broker", "status", verb_broker_status, OPERANDS_NONE, TAKES(JSON)},
    {"broker", "stop", verb_broker_stop, OPERANDS_NONE, 0},
    {"init", NULL, verb_init, OPERANDS_NONE, TAKES(TEMPLATE)},
    {"validate", NULL, verb_validate, OPERANDS_NONE,
     (LAUNCHING & ~TAKES(DRY_RUN)) | TAKES(AS) | TAKES(JSON)},
    {"check", NULL, verb_check, OPERANDS_NONE,
     (LAUNCHING & ~TAKES(DRY_RUN)) | TAKES(AS) | TAKES(JSON)},
    {"status", NULL, verb_status, OPERANDS_NONE, TAKES(JSON)},
    {"unmask", NULL, verb_unmask, OPERANDS_FILES, TAKES(REVOKE)},
    {"trust", NULL, verb_trust, OPERANDS_NONE, TAKES(REVOKE)},
    {"paths", NULL, verb_paths, OPERANDS_NONE, CHOOSING | TAKES(AS) | TAKES(JSON)},
    {"complete", NULL, verb_complete, OPERANDS_ANY, 0},
    {0},
};

const Command agent_command = {"AGENT", NULL, verb_agent, OPERANDS_AGENT, LAUNCHING};

const Command *
command_find(const char *verb, const char *action)
{
    if (verb == NULL || agent_find(verb) != NULL)
        return &agent_command;
    for (const Command *row = commands; row->verb != NULL; row++)
        if (g_str_equal(row->verb, verb) && (action == NULL || g_strcmp0(row->action, action) == 0))
            return row;
    return NULL;
}

bool
command_is_launch(const Command *command)
{
    return command->operands == OPERANDS_COMMAND || command->operands == OPERANDS_AGENT;
}
