#include "launcher/policy/personal/personal.h"

#include <string.h>
#include <unistd.h>

#include "broker/wire.h"
#include "launcher/agents/lay/config.h"
#include "launcher/host/formats/formats.h"
#include "launcher/policy/files/files.h"

bool
personal_is_on(const Request *request)
{
    return SETTING(request->settings, global_context) != SWITCH_OFF;
}

Personal *
personal_find(const GPtrArray *all, const Request *request)
{
    for (unsigned i = 0; request->agent != NULL && i < all->len; i++)
        if (g_str_equal(((Personal *)all->pdata[i])->agent->name, request->agent->name))
            return all->pdata[i];
    return NULL;
}

/* Of an @entry of the summary. A file that is read in part is a store of credentials too. */
static bool
is_withheld(const Policy *policy, const Request *request, const json_t *entry, bool is_store)
{
    g_autofree char *path = wire_path_get(json_object_get(entry, "path"));
    g_autofree char *real = wire_path_get(json_object_get(entry, "real"));
    return !personal_is_on(request) ||
           (!is_store && (policy_is_masked(policy, path) || policy_is_masked(policy, real)));
}

/* The path in the state directory of what the summary calls @inside. */
static char *
place_inside(const Agent *agent, const Session *session, const char *inside)
{
    g_autofree char *folder = agent_settings_inside(agent, session->state->directory);
    return g_canonicalize_filename(inside, folder);
}

static bool
is_this_project(const char *folder, const Project *project)
{
    g_autofree char *checkout = g_path_get_dirname(project->repository);
    return path_is_within(folder, project->root) || g_str_equal(folder, project->repository) ||
           (g_str_has_suffix(project->repository, "/.git") && g_str_equal(folder, checkout));
}

/* Agents keep these under "projects", by their folders; Claude Code's plugins, in a list. */
static Visit
remove_other_projects(const Spot *spot, void *project)
{
    const char *folder = format_text(spot->value, "projectPath");
    if (g_str_equal(spot->above, "projects") && g_path_is_absolute(spot->name))
        folder = spot->name;
    return folder == NULL || is_this_project(folder, project) ? VISIT_ENTER : VISIT_REMOVE;
}

static void
choose_settings(Personal *personal, const Policy *policy, const Request *request,
                const Session *session)
{
    const char *name;
    json_t *file;
    json_object_foreach(json_object_get(personal->summary, "settings"), name, file) {
        const Part *part = personal_part(personal->agent, file);
        json_t *values = json_object_get(file, "values");
        format_visit(values, remove_other_projects, request->project);
        if (is_withheld(policy, request, file, part->is_beside))
            json_object_set_new(file, "values", format_pick(values, part->restrictions));

        g_autofree char *inside = g_uri_unescape_string(name, NULL);
        g_autofree char *path = place_inside(personal->agent, session, inside);
        json_object_set_new_nocheck(personal->settings, path, json_deep_copy(file));
    }
}

GString *
personal_choose(Personal *personal, const Policy *policy, const Request *request,
                const Session *session)
{
    choose_settings(personal, policy, request, session);

    /* An inner launch has them in the outer agent's own. */
    const json_t *context = json_object_get(personal->summary, "context");
    bool is_inherited =
        g_strcmp0(format_text(request->places->outer, "agent"), agent_verb(request->agent)) == 0;
    if (context == NULL || personal->copy == NULL || is_inherited ||
        is_withheld(policy, request, context, false))
        return NULL;
    g_autofree char *real = wire_path_get(json_object_get(context, "real"));
    g_autofree char *path = g_strconcat(personal->copy, real, NULL);
    return host_read(path, ITEM_SIZE_MAX);
}

static char *
find_inside(const Personal *personal, const char *real)
{
    return g_strconcat(LAY_COPIES "/", personal->agent->name, real, NULL);
}

/* Appends the closed folders below @folder, which is "" for the root, that the copy has a part of.
 */
static void
list_closed_copies(const Policy *policy, const Personal *personal, const char *folder,
                   GPtrArray *paths)
{
    g_autofree char *copy = g_strconcat(personal->copy, folder, NULL);
    g_autoptr(DIR) entries = policy->closed->len > 0 ? host_list(copy) : NULL;
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_strconcat(folder, "/", entry->d_name, NULL);
        g_autoptr(GPtrArray) closed = g_ptr_array_new();
        path_set_list_within(policy->closed, path, closed);
        if (closed->len > 0 && g_str_equal(closed->pdata[0], path))
            g_ptr_array_add(paths, closed->pdata[0]);
        else if (closed->len > 0)
            list_closed_copies(policy, personal, path, paths);
    }
}

/* What this launch denies is masked in the copy too, and so the guard must watch that. */
static void
grant_copy(Policy *policy, const Personal *personal)
{
    g_autofree char *target = find_inside(personal, "");
    Grant *grant = policy_grant(policy, GRANT_COPY, personal->copy, target);
    g_autoptr(GPtrArray) denied = g_ptr_array_new();
    g_ptr_array_extend(denied, policy->masked, NULL, NULL);
    list_closed_copies(policy, personal, "", denied);
    for (unsigned i = 0; i < denied->len; i++) {
        g_autofree char *copy = g_strconcat(personal->copy, denied->pdata[i], NULL);
        if (access(copy, F_OK) < 0 || host_type(copy) == S_IFLNK)
            continue;
        g_ptr_array_add(policy->masked, g_steal_pointer(&copy));
        grant->scan_level = SCAN_LEVEL_CHANGES;
    }

    const json_t *mounts = json_object_get(personal->summary, "mounts");
    for (size_t i = 0; !policy->is_nested && i < json_array_size(mounts); i++) {
        g_autofree char *real = wire_path_get(json_array_get(mounts, i));
        g_autofree char *point = g_strconcat(personal->copy, real, NULL);
        g_autofree char *inside = find_inside(personal, real);
        if (!policy_is_masked(policy, real) && host_type(point) == S_IFDIR)
            policy_grant(policy, GRANT_SHOW, real, inside);
    }
}

/* A link keeps out those below it, so it must come first. */
static void
link_places(Policy *policy, Personal *personal)
{
    json_t *places = json_object_get(personal->summary, "places");
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    const char *key;
    json_t *value;
    json_object_foreach(places, key, value)
        g_ptr_array_add(keys, (void *)key);
    g_ptr_array_sort(keys, paths_compare);

    for (unsigned i = 0; i < keys->len; i++) {
        g_autofree char *path = g_uri_unescape_string(keys->pdata[i], NULL);
        g_autofree char *real = wire_path_get(json_object_get(places, keys->pdata[i]));
        g_autofree char *inside = find_inside(personal, real);
        link_list_add(policy->links, path, inside);
        if (!paths_cover(personal->came, path) && !policy_is_masked(policy, real))
            g_ptr_array_add(personal->came, g_steal_pointer(&path));
    }
}

static void
lock_originals(Policy *policy, const Personal *personal, const Request *request)
{
    size_t i;
    json_t *part;
    json_array_foreach(json_object_get(personal->summary, "parts"), i, part) {
        g_autofree char *real = wire_path_get(json_object_get(part, "real"));
        if (!exposure_covers(request->exposure, real) && !policy_is_masked(policy, real) &&
            !mounts_lie_in(request, real))
            policy_lock(policy, real);
    }
}

static void
add_settings(json_t *list, const Personal *personal, const Part *part, const char *path,
             bool is_restricted)
{
    json_t *values = json_object_get(json_object_get(personal->settings, path), "values");
    json_auto_t *none = json_object();
    values = values != NULL ? values : none;
    json_array_append_new(list, json_pack("{so sO so ss* ss*}", "file", wire_path_new(path),
                                          "values", values, "restrictions",
                                          format_pick(values, part->restrictions), "frozen",
                                          is_restricted ? part->frozen : NULL, "keys", part->keys));
}

static bool
has_restrictions(const Personal *personal)
{
    const char *path;
    json_t *file;
    json_object_foreach(personal->settings, path, file) {
        json_auto_t *picked = format_pick(json_object_get(file, "values"),
                                          personal_part(personal->agent, file)->restrictions);
        if (json_object_size(picked) > 0)
            return true;
    }
    return json_object_size(json_object_get(personal->summary, "rules")) > 0;
}

/* Also those that the user does not have: what an earlier launch has laid there is taken back. */
static json_t *
list_settings(const Personal *personal, const Session *session)
{
    json_t *list = json_array();
    bool is_restricted = has_restrictions(personal);
    for (const Part *part = personal->agent->parts; part->name != NULL; part++) {
        g_autofree char *path = place_inside(personal->agent, session, part->name);
        if (part->kind == PART_SETTINGS && strchr(part->name, '*') == NULL)
            add_settings(list, personal, part, path, is_restricted);
    }
    const char *path;
    json_t *file;
    json_object_foreach(personal->settings, path, file) {
        const Part *part = personal_part(personal->agent, file);
        if (strchr(part->name, '*') != NULL && part->pointer == NULL)
            add_settings(list, personal, part, path, is_restricted);
    }
    return list;
}

static json_t *
list_rules(const Personal *personal, const Session *session)
{
    json_t *list = json_array();
    for (const Part *part = personal->agent->parts; part->name != NULL; part++) {
        if (part->kind != PART_RULES)
            continue;
        json_t *files = json_object();
        const char *name;
        json_t *file;
        json_object_foreach(json_object_get(personal->summary, "rules"), name, file) {
            if (personal_part(personal->agent, file) == part)
                json_object_set(files, strrchr(name, '/') + 1, json_object_get(file, "text"));
        }
        g_autofree char *below = g_path_get_dirname(part->name);
        g_autofree char *folder = place_inside(personal->agent, session, below);
        json_array_append_new(list, json_pack("{so so sb}", "folder", wire_path_new(folder),
                                              "files", files, "isFrozen",
                                              part->frozen != NULL && has_restrictions(personal)));
    }
    return list;
}

static json_t *
list_links(Personal *personal, const Policy *policy, const Request *request, const Session *session)
{
    json_t *list = json_array();
    size_t i;
    json_t *part;
    json_array_foreach(json_object_get(personal->summary, "parts"), i, part) {
        g_autofree char *inside = wire_path_get(json_object_get(part, "inside"));
        g_autofree char *real = wire_path_get(json_object_get(part, "real"));
        bool restricts = json_is_true(json_object_get(part, "restricts"));
        if (!restricts && is_withheld(policy, request, part, false))
            continue;
        g_ptr_array_add(personal->came, wire_path_get(json_object_get(part, "path")));
        g_autofree char *path =
            inside != NULL ? place_inside(personal->agent, session, inside) : NULL;
        g_autofree char *source = find_inside(personal, real);
        if (path != NULL)
            json_array_append_new(list,
                                  json_pack("[oob]", wire_path_new(path), wire_path_new(source),
                                            json_is_true(json_object_get(part, "isCopied"))));
    }
    return list;
}

static json_t *
list_folders(const Agent *agent, const Session *session)
{
    json_t *list = json_array();
    for (const Part *part = agent->parts; part->name != NULL; part++) {
        g_autofree char *path = place_inside(agent, session, part->name);
        if ((part->kind == PART_FILES || part->kind == PART_INSTRUCTIONS) && part->inside == NULL &&
            *part->name != '~')
            json_array_append_new(list, wire_path_new(path));
    }
    return list;
}

static void
add_lay(Policy *policy, Personal *personal, const Request *request, const Session *session)
{
    const char *state = session->state->directory;
    g_autofree char *scope =
        g_strconcat("this project", session->account != NULL ? " and Account " : NULL,
                    session->account != NULL ? session->account->name : NULL, NULL);
    json_auto_t *config = json_pack(
        "{so ss ss so so so so}", "state", wire_path_new(state), "agent", personal->agent->name,
        "scope", scope, "settings", list_settings(personal, session), "rules",
        list_rules(personal, session), "links", list_links(personal, policy, request, session),
        "folders", list_folders(personal->agent, session));
    g_autofree char *text = json_dumps(config, JSON_COMPACT);
    link_list_add(policy->texts, LAY_CONFIG_PATH, text);
    policy->prelude = g_strdup(LAY_PATH);
}

/* An inner launch gets what this one would for that agent. */
static void
hand_on(Policy *policy, Personal *personal, const Request *request, const Session *session)
{
    if (personal->agent != agent_find(request->agent != NULL ? request->agent->name : ""))
        choose_settings(personal, policy, request, session);
    json_auto_t *summary = json_copy(personal->summary);
    json_object_del(summary, "lacks");
    json_object_del(summary, "busy");
    json_object_del(summary, "programs");
    g_autofree char *text = json_dumps(summary, JSON_COMPACT);
    g_autofree char *path = g_build_filename(PERSONAL_INHERITED, personal->agent->name, NULL);
    if (text != NULL)
        link_list_add(policy->texts, path, text);
}

void
personal_compose(Policy *policy, const Request *request, const Session *session,
                 const GPtrArray *all, bool is_agent, const Whitelist *hosts)
{
    Personal *own = personal_find(all, request);
    for (unsigned i = 0; i < all->len; i++) {
        Personal *personal = all->pdata[i];
        if (personal->copy != NULL && personal_is_on(request))
            grant_copy(policy, personal);
        if (home_is_writable(request))
            lock_originals(policy, personal, request);
        if (policy->may_nest)
            hand_on(policy, personal, request, session);
    }
    if (own == NULL)
        return;

    if (own->is_behind)
        policy_warn(
            policy,
            "this project has changed your set-up, and the agent gets it as you last approved it. To approve the change, run: slop approve");
    personal_meet_needs(own, policy, request, hosts);

    /* With nothing to lay or to take back, it only tells the agent's user of their changes. */
    g_autofree char *record = g_build_filename(session->state->directory, LAY_RECORD, NULL);
    if (json_array_size(json_object_get(own->summary, "parts")) > 0 || host_type(record) != 0 ||
        (is_agent && personal_is_on(request)))
        add_lay(policy, own, request, session);
    if (personal_is_on(request))
        link_places(policy, own);
}
