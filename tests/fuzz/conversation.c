/* The input is a conversation's file. */
#include "launcher/agents/conversation.h"

#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *line =
        conversation_describe(&(ConversationText){(const char *)data, size}, NULL);
    if (*line != '\0' && !g_str_has_prefix(line, "main ") && !g_str_has_prefix(line, "subagent "))
        abort();
    return 0;
}
