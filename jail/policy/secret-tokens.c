/* The tokens that providers issue, by their form. */
#include "jail/policy/secret-rules.h"

#include <stdint.h>
#include <string.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

/* The key in its manuals, and in scanners such as git-secrets. */
#define AWS_EXAMPLE "AKIAIOSFODNN7EXAMPLE"

#define WORD_LENGTH_LEAST 20
#define BEDROCK_LENGTH_LEAST 64
#define BEDROCK_LOOK_BACK 128

/* What follows a prefix. An identifier such as npm_config_something_rather_long has one too. */
typedef enum {
    TAIL_ANY,      /* anything but lower_case_words */
    TAIL_MIXED,    /* has capitals and small letters */
    TAIL_PLAIN,    /* only letters and digits */
    TAIL_EXACT,    /* that, with a digit, and no longer */
    TAIL_CAPITALS, /* only capitals and digits, and no longer */
} Tail;

/* A word is made of letters, digits, "_" and "-". A prefix is the start of one, or if it ends in
 * another character, comes right before one. Where a tail's length varies, this is the least. Raise
 * REVISION in secret-rules.c with any change. */
static const struct Form {
    const char *prefix;
    size_t least;
    Tail tail;
    const char *reason;
} forms[] = {
    {"sk-ant-", 25, TAIL_ANY, "an Anthropic key"},
    {"sk-or-v1-", 32, TAIL_ANY, "an OpenRouter key"},
    {"sk-proj-", 32, TAIL_ANY, "an OpenAI key"},
    {"sk-svcacct-", 29, TAIL_ANY, "an OpenAI key"},
    {"sk-admin-", 31, TAIL_ANY, "an OpenAI key"},
    {"AIza", 35, TAIL_ANY, "a Google API key"},
    {"AQ.", 40, TAIL_MIXED, "a Google API key"},
    {"GOCSPX-", 28, TAIL_ANY, "a Google client secret"},
    {"ya29.", 40, TAIL_MIXED, "a Google access token"},
    {"xai-", 60, TAIL_ANY, "an xAI key"},
    {"bedrock-api-key-YmVk", 20, TAIL_ANY, "a Bedrock key"},
    {"gsk_", 48, TAIL_PLAIN, "a Groq key"},
    {"csk-", 48, TAIL_PLAIN, "a Cerebras key"},
    {"sk-api-", 100, TAIL_ANY, "a MiniMax key"},
    {"pplx-", 48, TAIL_PLAIN, "a Perplexity key"},
    {"tgp_v1_", 43, TAIL_ANY, "a Together key"},
    {"nvapi-", 60, TAIL_ANY, "an NVIDIA key"},
    {"r8_", 37, TAIL_PLAIN, "a Replicate token"},
    {"rpa_", 46, TAIL_PLAIN, "a RunPod key"},
    {"hf_", 34, TAIL_ANY, "a Hugging Face token"},
    {"api_org_", 34, TAIL_PLAIN, "a Hugging Face token"},
    {"lsv2_pt_", 43, TAIL_ANY, "a LangSmith key"},
    {"lsv2_sk_", 43, TAIL_ANY, "a LangSmith key"},
    {"pcsk_", 69, TAIL_ANY, "a Pinecone key"},
    {"wandb_v1_", 77, TAIL_ANY, "a Weights & Biases key"},
    {"AKIA", 16, TAIL_CAPITALS, "an AWS access key"},
    {"ASIA", 16, TAIL_CAPITALS, "an AWS access key"},
    {"ABIA", 16, TAIL_CAPITALS, "an AWS access key"},
    {"Q~", 31, TAIL_MIXED, "an Azure client secret"},
    {"LTAI", 20, TAIL_EXACT, "an Alibaba access key"},
    {"dop_v1_", 64, TAIL_ANY, "a DigitalOcean token"},
    {"doo_v1_", 64, TAIL_ANY, "a DigitalOcean token"},
    {"dor_v1_", 64, TAIL_ANY, "a DigitalOcean token"},
    {"fo1_", 43, TAIL_MIXED, "a Fly.io token"},
    {"fm2_lJP", 13, TAIL_MIXED, "a Fly.io token"},
    {"HRKU-", 36, TAIL_ANY, "a Heroku key"},
    {"rnd_", 28, TAIL_EXACT, "a Render key"},
    {"vcp_", 56, TAIL_MIXED, "a Vercel token"},
    {"vck_", 56, TAIL_MIXED, "a Vercel token"},
    {"vci_", 56, TAIL_MIXED, "a Vercel token"},
    {"vca_", 56, TAIL_MIXED, "a Vercel token"},
    {"vcr_", 56, TAIL_MIXED, "a Vercel token"},
    {"ddp_", 36, TAIL_PLAIN, "a Deno token"},
    {"sha256~", 43, TAIL_MIXED, "an OpenShift token"},
    {"tskey-", 24, TAIL_ANY, "a Tailscale key"},
    {"atlasv1.", 60, TAIL_ANY, "a Terraform token"},
    {"pul-", 40, TAIL_PLAIN, "a Pulumi token"},
    {"hvs.", 24, TAIL_MIXED, "a Vault token"},
    {"hvb.", 90, TAIL_MIXED, "a Vault token"},
    {"dp.pt.", 40, TAIL_PLAIN, "a Doppler token"},
    {"ops_eyJ", 20, TAIL_MIXED, "a 1Password token"},
    {"AGE-SECRET-KEY-1", 58, TAIL_ANY, "an age key"},
    {"ghp_", 36, TAIL_ANY, "a GitHub token"},
    {"gho_", 36, TAIL_ANY, "a GitHub token"},
    {"ghu_", 36, TAIL_ANY, "a GitHub token"},
    {"ghs_", 36, TAIL_ANY, "a GitHub token"},
    {"ghr_", 36, TAIL_ANY, "a GitHub token"},
    {"github_pat_", 49, TAIL_ANY, "a GitHub token"},
    {"glpat-", 20, TAIL_ANY, "a GitLab token"},
    {"gldt-", 20, TAIL_ANY, "a GitLab token"},
    {"glrt-", 20, TAIL_ANY, "a GitLab token"},
    {"glcbt-", 22, TAIL_ANY, "a GitLab token"},
    {"glptt-", 40, TAIL_ANY, "a GitLab token"},
    {"glft-", 20, TAIL_ANY, "a GitLab token"},
    {"glimt-", 25, TAIL_ANY, "a GitLab token"},
    {"glagent-", 50, TAIL_ANY, "a GitLab token"},
    {"gloas-", 64, TAIL_ANY, "a GitLab token"},
    {"glsoat-", 20, TAIL_ANY, "a GitLab token"},
    {"GR1348941", 20, TAIL_ANY, "a GitLab token"},
    {"ATATT3", 100, TAIL_ANY, "an Atlassian token"},
    {"bkua_", 40, TAIL_PLAIN, "a Buildkite token"},
    {"CCIPAT_", 63, TAIL_ANY, "a CircleCI token"},
    {"npm_", 36, TAIL_ANY, "an npm token"},
    {"pypi-AgE", 52, TAIL_ANY, "a PyPI token"},
    {"rubygems_", 48, TAIL_PLAIN, "a RubyGems token"},
    {"CLOJARS_", 60, TAIL_PLAIN, "a Clojars token"},
    {"dckr_pat_", 27, TAIL_ANY, "a Docker Hub token"},
    {"dckr_oat_", 32, TAIL_ANY, "a Docker Hub token"},
    {"AKCp", 69, TAIL_EXACT, "an Artifactory token"},
    {"cmVmd", 59, TAIL_EXACT, "an Artifactory token"},
    {"dapi", 32, TAIL_EXACT, "a Databricks token"},
    {"mdb_sa_sk_", 40, TAIL_ANY, "a MongoDB Atlas key"},
    {"napi_", 64, TAIL_PLAIN, "a Neon key"},
    {"pscale_tkn_", 32, TAIL_MIXED, "a PlanetScale secret"},
    {"pscale_pw_", 32, TAIL_MIXED, "a PlanetScale secret"},
    {"pscale_oauth_", 32, TAIL_MIXED, "a PlanetScale secret"},
    {"sbp_", 40, TAIL_PLAIN, "a Supabase key"},
    {"sb_secret_", 31, TAIL_MIXED, "a Supabase key"},
    {"glsa_", 41, TAIL_MIXED, "a Grafana token"},
    {"glc_eyJ", 20, TAIL_MIXED, "a Grafana token"},
    {"sntrys_eyJ", 20, TAIL_MIXED, "a Sentry token"},
    {"sntryu_", 64, TAIL_PLAIN, "a Sentry token"},
    {"phx_", 41, TAIL_PLAIN, "a PostHog key"},
    {"xoxb-", 25, TAIL_ANY, "a Slack token"},
    {"xoxp-", 25, TAIL_ANY, "a Slack token"},
    {"xapp-", 25, TAIL_ANY, "a Slack token"},
    {"xoxc-", 25, TAIL_ANY, "a Slack token"},
    {"xoxe-", 25, TAIL_ANY, "a Slack token"},
    {"xoxs-", 25, TAIL_ANY, "a Slack token"},
    {"figd_", 38, TAIL_MIXED, "a Figma token"},
    {"lin_api_", 40, TAIL_PLAIN, "a Linear key"},
    {"ntn_", 46, TAIL_PLAIN, "a Notion token"},
    {"PMAK-", 59, TAIL_ANY, "a Postman key"},
    {"SG.", 22, TAIL_MIXED, "a SendGrid key"},
    {"xkeysib-", 81, TAIL_ANY, "a Brevo key"},
    {"shpat_", 32, TAIL_PLAIN, "a Shopify token"},
    {"shpca_", 32, TAIL_PLAIN, "a Shopify token"},
    {"shppa_", 32, TAIL_PLAIN, "a Shopify token"},
    {"shpss_", 32, TAIL_PLAIN, "a Shopify token"},
    {"sq0atp-", 22, TAIL_ANY, "a Square token"},
    {"sq0csp-", 43, TAIL_ANY, "a Square token"},
    {"sk_live_", 24, TAIL_ANY, "a Stripe key"},
    {"rk_live_", 24, TAIL_ANY, "a Stripe key"},
};

static bool
is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '-';
}

static bool
tail_fits(const struct Form *form, const char *tail, size_t length)
{
    size_t capitals = 0, smalls = 0, digits = 0;
    for (size_t i = 0; i < length; i++) {
        capitals += g_ascii_isupper(tail[i]);
        smalls += g_ascii_islower(tail[i]);
        digits += g_ascii_isdigit(tail[i]);
    }
    switch (form->tail) {
    case TAIL_ANY:
        return capitals + digits > 0 || memchr(tail, '_', length) == NULL;
    case TAIL_MIXED:
        return capitals > 0 && smalls > 0;
    case TAIL_PLAIN:
        return capitals + smalls + digits == length;
    case TAIL_EXACT:
        return length == form->least && capitals + smalls + digits == length && digits > 0;
    default:
        return length == form->least && capitals + digits == length;
    }
}

/* The forms that may fit a word that starts with @byte, or comes after it. */
static const GSList *
forms_for(char byte)
{
    static GSList *lists[256];
    static gsize is_ready;
    if (g_once_init_enter(&is_ready)) {
        for (const struct Form *form = forms; form < forms + G_N_ELEMENTS(forms); form++) {
            char last = form->prefix[strlen(form->prefix) - 1];
            GSList **list = &lists[(guint8)(is_word_byte(last) ? form->prefix[0] : last)];
            *list = g_slist_append(*list, (void *)form);
        }
        g_once_init_leave(&is_ready, 1);
    }
    return lists[(guint8)byte];
}

static const char *
judge_start(const char *word, size_t length)
{
    if (length == strlen(AWS_EXAMPLE) && memcmp(word, AWS_EXAMPLE, length) == 0)
        return NULL;
    for (const GSList *item = forms_for(word[0]); item != NULL; item = item->next) {
        const struct Form *form = item->data;
        if (word[1] != form->prefix[1])
            continue;
        size_t size = strlen(form->prefix);
        if (length >= size + form->least && memcmp(word, form->prefix, size) == 0 &&
            tail_fits(form, word + size, length - size))
            return form->reason;
    }
    /* OpenAI's older keys have no prefix but "sk-", and its name in base64 in the middle. */
    return memcmp(word, "sk-", 3) == 0 && memmem(word, length, "T3BlbkFJ", 8) != NULL
               ? "an OpenAI key"
               : NULL;
}

/* A prefix with a dot may also be the end of a variable's name, as in MSG.something. */
static const char *
judge_lead(const char *bytes, size_t start, size_t length)
{
    const GSList *item =
        start > 0 && !is_word_byte(bytes[start - 1]) ? forms_for(bytes[start - 1]) : NULL;
    for (; item != NULL; item = item->next) {
        const struct Form *form = item->data;
        size_t size = strlen(form->prefix);
        if (start < size || length < form->least ||
            memcmp(bytes + start - size, form->prefix, size) != 0)
            continue;
        const char *lead = bytes + start - size;
        bool stands_alone =
            lead == bytes || !is_word_byte(lead[-1]) || (lead - bytes >= 2 && lead[-2] == '\\');
        if ((stands_alone || bytes[start - 1] != '.') && tail_fits(form, bytes + start, length))
            return form->reason;
    }
    return NULL;
}

static bool
is_base64(char byte)
{
    return g_ascii_isalnum(byte) || byte == '+' || byte == '/';
}

/* It is base64, so its first long word may not be at its start. */
static bool
is_bedrock_key(const char *bytes, size_t length, size_t at)
{
    size_t start = at, end = at;
    while (start > 0 && at - start < BEDROCK_LOOK_BACK && is_base64(bytes[start - 1]))
        start--;
    start += start > 0 && bytes[start - 1] == '\\';
    if (at - start == BEDROCK_LOOK_BACK || memcmp(bytes + start, "ABSK", 4) != 0)
        return false;
    while (end < length && is_base64(bytes[end]))
        end++;
    return end - start >= BEDROCK_LENGTH_LEAST;
}

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef int32_t Quads __attribute__((vector_size(16)));

/* A bit for each four of these 16 bytes that are all of a word. */
static inline unsigned
find_quads(const char *bytes)
{
    Bytes block;
    memcpy(&block, bytes, sizeof block);
    Quads fits = (Quads)(((Bytes)((block | 0x20) - 'a') < 26) | ((Bytes)(block - '0') < 10) |
                         (block == '_') | (block == '-')) == -1;
#ifdef __SSE__
    return (unsigned)_mm_movemask_ps((__m128)fits);
#else
    fits &= (Quads){1, 2, 4, 8};
    return (unsigned)(fits[0] | fits[1] | fits[2] | fits[3]);
#endif
}

/* The first place from @at on, in steps of four, where 16 bytes are all of a word; or @length.
 * Every token has one. This is where a first scan spends its time. */
static size_t
find_long_word(const char *bytes, size_t at, size_t length)
{
    char last[4 * sizeof(Bytes)] = "";
    unsigned recent = 0; /* a bit for each four of this block, after those of the 16 bytes before */
    for (; at < length; at += sizeof last) {
        const char *block =
            length - at >= sizeof last ? bytes + at : memcpy(last, bytes + at, length - at);
        recent = recent >> 16 | find_quads(block) << 4 | find_quads(block + 16) << 8 |
                 find_quads(block + 32) << 12 | find_quads(block + 48) << 16;
        unsigned runs = recent & recent >> 1 & recent >> 2 & recent >> 3;
        if (runs != 0)
            return at + 4 * (size_t)__builtin_ctz(runs) - sizeof(Bytes);
    }
    return length;
}

const char *
tokens_find(const char *bytes, size_t length)
{
    for (size_t end = 0; (end = find_long_word(bytes, end, length)) < length;) {
        size_t start = end;
        while (start > 0 && is_word_byte(bytes[start - 1]))
            start--;
        while (end < length && is_word_byte(bytes[end]))
            end++;

        start += start > 0 && bytes[start - 1] == '\\'; /* after a "\n" in a string */
        if (end - start < WORD_LENGTH_LEAST)
            continue;
        const char *reason = judge_start(bytes + start, end - start);
        if (reason != NULL || (reason = judge_lead(bytes, start, end - start)) != NULL)
            return reason;
        if (is_bedrock_key(bytes, length, start))
            return "a Bedrock key";
    }
    return NULL;
}
