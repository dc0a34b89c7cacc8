/* Tokens, and what a new host gets for one. No status holds a secret, since statuses are logged. */
#include <stdio.h>

#include "common/map/join_token.h"
#include "mon/handler.h"

static int answer_with_key(struct call *call, const char *name, const secret_t *secret)
{
	char text[KEY_TEXT_SIZE];

	return answer_with(call,
			   json_pack("{ss ss}", "name", name, "key", key_format(secret, text)));
}

static int read_kind(struct call *call, const char **kind)
{
	*kind = text_argument(call, "kind");
	if (strcmp(*kind, "mon") == 0 || strcmp(*kind, "osd") == 0)
		return 0;
	return REPLY(call, -EINVAL, "say mon or osd, not '%s'", show(*kind).text);
}

static void sweep_tokens(struct call *call)
{
	char entity[ENTITY_NAME_SIZE];

	FOR_EACH(key, *call->view->state->keys) {
		if (!token_has_expired(key->entity, call->view->wall_clock_ns))
			continue;
		snprintf(entity, sizeof(entity), "%.*s", BYTES_ARG(key->entity));
		keys_remove(call, entity);
	}
}

int run_host_token(struct call *call)
{
	json_int_t seconds = argument(call, "expire") ? json_integer_value(argument(call, "expire"))
						      : DEFAULT_TOKEN_SECONDS;
	char entity[ENTITY_NAME_SIZE];
	const char *kind;
	secret_t secret;
	int err = read_kind(call, &kind);

	if (err)
		return err;
	if (seconds < 1 || seconds > MAX_TOKEN_SECONDS)
		return REPLY(call, -EINVAL, "a token lasts from 1 to %d seconds",
			     MAX_TOKEN_SECONDS);
	snprintf(entity, sizeof(entity), JOIN_KEY_FORMAT, kind,
		 call->view->wall_clock_ns / SECONDS(1) + 1 + (uint64_t)seconds,
		 (uint32_t)keyed_id(&call->view->fresh, bytes_of_string(kind)));
	err = keys_create(call, entity, "allow command \"host join\"", "", &secret);
	if (err)
		return err;
	sweep_tokens(call);
	REPLY(call, 0, "made the token %s", entity);
	return answer_with_key(call, entity, &secret);
}

/* The newcomer takes its place by itself, once it runs. */
static int join_monitor(struct call *call)
{
	for (int rank = 0; rank < MAX_MONS; rank++) {
		char name[] = { 'm', 'o', 'n', '.', MON_LETTER(rank), '\0' };

		if (!raft_member_at(call->view->raft, rank))
			return answer_with_key(call, name, call->view->monitors_key);
	}
	return REPLY(call, -ENOSPC, "a cluster has at most %d monitors", MAX_MONS);
}

/* An id that was never used, so that no old store can pass for the new OSD. */
static int join_osd(struct call *call)
{
	osd_id_t osd = (osd_id_t)call->map->osds.count;
	char entity[ENTITY_NAME_SIZE];
	secret_t secret;

	FOR_EACH(key, *call->view->state->keys)
		osd = MAX(osd, entity_osd(key->entity) + 1);
	if (osd >= MAX_OSDS)
		return REPLY(call, -ENOSPC, "all %d ids of OSDs have been given out", MAX_OSDS);
	snprintf(entity, sizeof(entity), "osd.%d", osd);
	int err = keys_create(call, entity, "", "", &secret);

	return err ? err : answer_with_key(call, entity, &secret);
}

int run_host_join(struct call *call)
{
	const key_record_t *caller = call->view->caller;
	char prefix[ENTITY_NAME_SIZE];
	const char *kind;
	int err = read_kind(call, &kind);

	if (err)
		return err;
	snprintf(prefix, sizeof(prefix), JOIN_KEY_PREFIX "%s-", kind);
	if (!key_is_administrator(caller) &&
	    !bytes_starts_with(caller->entity, bytes_of_string(prefix)))
		return REPLY(call, -EACCES, "this needs a token from `tenure host token %s`", kind);
	if (token_has_expired(caller->entity, call->view->wall_clock_ns))
		return REPLY(call, -EKEYEXPIRED, "the token has expired");
	return strcmp(kind, "mon") == 0 ? join_monitor(call) : join_osd(call);
}
