/* The requests that a Jail may make of Podman. */
#pragma once

#include "jail/proxy/podman/filter/fields.h"
#include "jail/proxy/podman/filter/request.h"

/* What the "*" in a path stands for. */
typedef enum {
    SUBJECT_NONE,
    SUBJECT_IMAGE,
    SUBJECT_CONTAINER,
    SUBJECT_EXEC,
} Subject;

typedef enum {
    ACTION_RELAY,
    ACTION_ATTACH, /* relay, both ways */
    ACTION_START,  /* relay, if the supervisor agrees */
    ACTION_REMOVE, /* relay, with its volumes: nothing would find those later */
    ACTION_CREATE,
    ACTION_LIST,
    ACTION_EVENTS,
    ACTION_PULL,
} Action;

/* Lists of keys have spaces between them. */
typedef struct {
    const char *method;
    const char *path; /* after /vVERSION/libpod/ */
    Subject subject;
    Action action;
    const char *query;   /* the keys that are passed on */
    const char *filters; /* the keys within "filters" that are */
    const char *ignored; /* the keys that are left out; others are refused, unless they are empty */
    const Field *body;   /* NULL if there is none, and for ACTION_CREATE */
} Route;

typedef struct {
    const Route *route;
    char *api;     /* /vVERSION/libpod/ */
    char *name;    /* of the subject, decoded; or NULL */
    json_t *query; /* rebuilt */
} Match;

/* Refuses a request that has no Route, or does not keep to it. The caller owns the result. */
Match *routes_match(const Request *request, GError **error);
void match_free(Match *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Match, match_free)

/* The encoded path, with @name as its subject. The caller owns it. */
char *match_path(const Match *match, const char *name);
