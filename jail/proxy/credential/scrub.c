#include "jail/proxy/credential/scrub.h"

#include <string.h>

#define TOLD_LENGTH 3 /* of a key's start; the providers' keys have a longer one in common */

/* @key with each character that is not @plain written by @escape, which returns its length. */
static Secret *
respell(const Secret *key, bool (*is_plain)(char), size_t (*escape)(char, char *))
{
    Secret *spelling = secret_new(key->length * strlen("%00"));
    size_t length = 0;
    for (size_t i = 0; i < key->length; i++) {
        char *end = (char *)spelling->bytes + length;
        *end = (char)key->bytes[i];
        length += is_plain(*end) ? 1 : escape(*end, end);
    }
    secret_crop(spelling, 0, length);
    return spelling;
}

static bool
is_plain_in_json(char letter)
{
    return letter != '"' && letter != '\\';
}

static bool
is_plain_in_cautious_json(char letter)
{
    return is_plain_in_json(letter) && letter != '/';
}

static size_t
escape_for_json(char letter, char *to)
{
    return (size_t)g_snprintf(to, sizeof "\\/", "\\%c", letter);
}

static bool
is_plain_in_url(char letter)
{
    return g_ascii_isalnum(letter) || strchr("-._~", letter) != NULL;
}

static size_t
escape_for_url(char letter, char *to)
{
    return (size_t)g_snprintf(to, sizeof "%00", "%%%02X", (unsigned char)letter);
}

GPtrArray *
scrub_list_spellings(const Secret *key)
{
    Secret *const all[] = {
        secret_copy(key),
        respell(key, is_plain_in_json, escape_for_json),
        respell(key, is_plain_in_cautious_json, escape_for_json),
        respell(key, is_plain_in_url, escape_for_url),
    };
    GPtrArray *spellings = g_ptr_array_new_with_free_func((GDestroyNotify)secret_free);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        if (i == 0 || all[i]->length != key->length)
            g_ptr_array_add(spellings, all[i]);
        else
            secret_free(all[i]);
    }
    return spellings;
}

static bool
may_be_in(const Secret *key, char letter)
{
    return g_ascii_isalnum(letter) || (letter != '\0' && strchr("%+-./:=\\_~", letter) != NULL) ||
           memchr(key->bytes, letter, key->length) != NULL;
}

/* How much of the end of @text may be the start of @key. The Jail sees where a piece was cut, so
 * this must not depend on more than the key's first characters. */
static size_t
measure_doubt(const Secret *key, const GString *text)
{
    const char *end = text->str + text->len;
    size_t doubt = 0;
    for (size_t length = 1;
         length < key->length && length <= text->len && may_be_in(key, *(end - length)); length++)
        if (memcmp(end - length, key->bytes, MIN(length, TOLD_LENGTH)) == 0)
            doubt = length;
    return doubt;
}

size_t
scrub(const GPtrArray *spellings, GString *text)
{
    char *end = text->str + text->len;
    for (unsigned i = 0; i < spellings->len; i++) {
        const Secret *key = spellings->pdata[i];
        for (char *at = text->str;
             (at = memmem(at, (size_t)(end - at), key->bytes, key->length)) != NULL;
             at += key->length)
            memset(at, '*', key->length);
    }

    size_t held = 0;
    for (unsigned i = 0; i < spellings->len; i++) {
        size_t doubt = measure_doubt(spellings->pdata[i], text);
        held = MAX(held, doubt);
    }
    return text->len - held;
}
