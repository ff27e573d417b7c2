/* slop-inspect: says whether the credential file on its standard input holds a login, and prints
 * whose, as broker/vault.h describes. A Jail wrote the file, so this runs apart from the vault, and
 * can do nothing but compute. Its argument is the agent; for one whose tokens slop does not know,
 * any content is a login. So is any text in a file of MCP logins. */
#include <string.h>
#include <unistd.h>

#include "accounts/generation.h"
#include "jail/control.h"
#include "launcher/agents/agent.h"
#include "launcher/agents/owner.h"

enum {
    EXIT_GOOD = 10,
    EXIT_BLANK,
    EXIT_MALFORMED
};

/* Each agent has them at the top, or under a provider's name. Deeper ones are MCP servers'. */
static bool
has_token(const json_t *object)
{
    for (size_t i = 0; agents[i] != NULL; i++)
        for (const char *const *name = agents[i]->token_names; name != NULL && *name != NULL;
             name++)
            if (json_string_length(json_object_get(object, *name)) > 0)
                return true;
    return false;
}

static bool
has_text(json_t *value)
{
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member)
        if (has_text(member))
            return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (has_text(json_array_get(value, i)))
            return true;
    return json_string_length(value) > 0;
}

int
main(int argc, char **argv)
{
    json_object_seed(0); /* it reads /dev/urandom */
    if (!seccomp_confine(&seccomp_parser))
        _exit(1);

    static char text[(1 << 20) + 1];
    size_t length = 0;
    for (ssize_t count; (count = read(STDIN_FILENO, text + length, sizeof text - length)) > 0;)
        length += (size_t)count;

    json_t *file = json_loadb(text, length, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (argc > 1 && g_str_has_suffix(argv[1], MCP_ENDING))
        _exit(file == NULL ? EXIT_MALFORMED : has_text(file) ? EXIT_GOOD : EXIT_BLANK);

    const Agent *agent = argc > 1 ? agent_find(argv[1]) : agents[0];
    if (agent == NULL || agent->token_names == NULL)
        _exit(length > 0 ? EXIT_GOOD : EXIT_BLANK);

    bool found = has_token(file);
    const char *key;
    json_t *member;
    json_object_foreach(file, key, member)
        found |= has_token(member);
    g_autofree char *owner = owner_find(file);
    if (write(STDOUT_FILENO, owner, strlen(owner)) < 0)
        _exit(1);
    _exit(found ? EXIT_GOOD : json_is_object(file) ? EXIT_BLANK : EXIT_MALFORMED);
}
