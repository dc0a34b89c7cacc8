/* The commands on named keys. No status holds a secret, since statuses are logged. */
#include "common/map/join_token.h"
#include "mon/handler.h"

static json_t *text_of(bytes_t bytes)
{
	return json_sprintf("%.*s", BYTES_ARG(bytes));
}

static json_t *report_secret(const secret_t *secret)
{
	char text[KEY_TEXT_SIZE];

	return json_string(key_format(secret, text));
}

static json_t *report_key(const key_record_t *key, bool with_secret)
{
	return json_pack("{so so* s{so* so*}}", "entity", text_of(key->entity), "key",
			 with_secret ? report_secret(&key->secret) : NULL, "caps", "mon",
			 key->mon_caps.length ? text_of(key->mon_caps) : NULL, "osd",
			 key->osd_caps.length ? text_of(key->osd_caps) : NULL);
}

static int answer_with_keyring(struct call *call, const key_record_t *key)
{
	return answer_with(call, json_pack("[o]", report_key(key, true)));
}

static int answer_with_secret(struct call *call, const key_record_t *key)
{
	return answer_with(call, json_pack("{so}", "key", report_secret(&key->secret)));
}

static const key_record_t *key_named(const struct call *call, const char *entity)
{
	return keys_find(call->view->state->keys, bytes_of_string(entity));
}

static int find_key(struct call *call, const char *entity, const key_record_t **key)
{
	*key = key_named(call, entity);
	if (*key)
		return 0;
	REPLY(call, 0, "there is no key for '%s'", show(entity).text);
	return -ENOENT;
}

/* Editing */

static void propose_edit(struct call *call, const key_record_t *edit)
{
	struct command *command = call->command;
	key_record_list_t edits = { 0 }, *earlier = command->key_edits;

	for (uint32_t i = 0; earlier && i < earlier->count; i++)
		APPEND(edits, earlier->items[i]);
	APPEND(edits, *edit);
	command->key_edits = must(codec_clone(&key_record_list_codec, &edits));
	free(edits.items);
	free(earlier);
}

static void propose_key(struct call *call, key_record_t key)
{
	key.serial = keyed_id(&call->view->fresh, key.entity);
	key.since = call->draft->increment.epoch;
	propose_edit(call, &key);
}

/* An OSD without its key can be told nothing more, so it is down from the same epoch. */
static void revoke_tickets(struct call *call, const key_record_t *key)
{
	const osd_info_t *osd = osdmap_osd(call->map, entity_osd(key->entity));

	draft_revoke(call->draft, key->serial);
	if (osd)
		draft_mark_down(call->draft, incarnation_of(osd));
}

/* The caller has just proved its key. Nobody knows whether another is still to be found. */
static int check_not_own(struct call *call, const key_record_t *key, const char *what)
{
	if (!key_is_administrator(key))
		return 0;
	if (key == call->view->caller)
		return REPLY(call, -EPERM,
			     "an administrator cannot %s its own key, which may be the last "
			     "that works; use another administrator's",
			     what);
	if (!key_is_administrator(call->view->caller))
		return REPLY(call, -EPERM, "only an administrator may %s an administrator's key",
			     what);
	return 0;
}

static int check_entity(struct call *call, const char *entity)
{
	static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789._-@+";
	size_t length = strlen(entity), type = strlen("client.");

	if (entity_osd(bytes_of_string(entity)) != NO_OSD ||
	    (strncmp(entity, "client.", type) == 0 && length > type && length < ENTITY_NAME_SIZE &&
	     strspn(entity, allowed) == length))
		return 0;
	return REPLY(call, -EINVAL,
		     "'%s' is not osd.N or client.ID, in at most %d letters, digits and ._-@+",
		     show(entity).text, ENTITY_NAME_SIZE - 1);
}

static int check_caps(struct call *call, const key_record_t *key)
{
	struct error error;
	struct caps caps;
	int err;

	if (entity_osd(key->entity) != NO_OSD && (key->mon_caps.length || key->osd_caps.length))
		return REPLY(call, -EINVAL, "an OSD's key takes no capabilities");
	if ((err = caps_parse(CAPS_MON, key->mon_caps, &caps, &error)))
		return REPLY(call, err, "in the mon capabilities, %s", error.text);
	if ((err = caps_parse(CAPS_OSD, key->osd_caps, &caps, &error)))
		return REPLY(call, err, "in the osd capabilities, %s", error.text);
	return 0;
}

/* The argument `caps`, in pairs. Ceph's other daemons have nothing here to be allowed. */
static int read_caps(struct call *call, key_record_t *key)
{
	const json_t *words = argument(call, "caps");
	bytes_t caps[2] = { 0 };

	for (size_t i = 0; i < json_array_size(words); i += 2) {
		const char *daemon = json_string_value(json_array_get(words, i));
		const char *text = json_string_value(json_array_get(words, i + 1));
		bool is_osd = strcmp(daemon, "osd") == 0;

		if (text && (strcmp(daemon, "mgr") == 0 || strcmp(daemon, "mds") == 0))
			continue;
		if (!text || (!is_osd && strcmp(daemon, "mon") != 0) || caps[is_osd].data)
			return REPLY(call, -EINVAL,
				     "capabilities are two words for each of mon and osd, "
				     "such as: mon 'allow r' osd 'allow rw pool=data'");
		caps[is_osd] = bytes_of_string(text);
	}
	key->mon_caps = caps[0];
	key->osd_caps = caps[1];
	return check_caps(call, key);
}

static bool have_same_caps(const key_record_t *a, const key_record_t *b)
{
	return bytes_equal(a->mon_caps, b->mon_caps) && bytes_equal(a->osd_caps, b->osd_caps);
}

static secret_t fresh_secret(const struct call *call, bytes_t entity)
{
	secret_t secret;

	if (ticket_key(&call->view->fresh, entity, &secret))
		out_of_memory();
	return secret;
}

/* The argument `key`, or else a new one. */
static int choose_secret(struct call *call, key_record_t *key)
{
	const char *text = text_argument(call, "key");
	struct named_key given = { .secret = fresh_secret(call, key->entity) };
	int err = text ? key_parse(text_argument(call, "entity"), text, &given,
				   &call->command->status)
		       : 0;

	key->secret = given.secret;
	return err;
}

static int add_key(struct call *call, const key_record_t *key)
{
	if (call->view->state->keys->count >= MAX_KEYS)
		return REPLY(call, -E2BIG, "there may be at most %d keys", MAX_KEYS);
	propose_key(call, *key);
	return REPLY(call, 0, "added the key of %.*s", BYTES_ARG(key->entity));
}

int keys_create(struct call *call, const char *entity, const char *mon_caps, const char *osd_caps,
		secret_t *secret)
{
	key_record_t key = { .entity = bytes_of_string(entity),
			     .secret = fresh_secret(call, bytes_of_string(entity)),
			     .mon_caps = bytes_of_string(mon_caps),
			     .osd_caps = bytes_of_string(osd_caps) };
	int err = check_entity(call, entity);

	if (err || (err = check_caps(call, &key)))
		return err;
	if (key_named(call, entity))
		return REPLY(call, -EEXIST, "%s has a key already", entity);
	*secret = key.secret;
	return add_key(call, &key);
}

int keys_remove(struct call *call, const char *entity)
{
	const key_record_t *key;
	int err = find_key(call, entity, &key);

	if (err || (err = check_not_own(call, key, "remove")))
		return err;
	revoke_tickets(call, key);
	propose_edit(call, &(key_record_t){ .entity = key->entity });
	return REPLY(call, 0, "revoked the key of %s", entity);
}

/* Commands */

/* Asking again for what exists changes nothing. Gives the key either way. */
static int ensure_key(struct call *call, key_record_t *key)
{
	const char *entity = text_argument(call, "entity");
	const key_record_t *known = key_named(call, entity);
	int err = check_entity(call, entity);

	*key = (key_record_t){ .entity = bytes_of_string(entity) };
	if (err || (err = read_caps(call, key)) || (err = choose_secret(call, key)))
		return err;
	if (!known && bytes_starts_with(key->entity, bytes_of_string(JOIN_KEY_PREFIX)))
		return REPLY(call, -EINVAL,
			     "names that begin with " JOIN_KEY_PREFIX " are for `host token`");
	if (!known)
		return add_key(call, key);
	if (argument(call, "key") && !secrets_equal(&key->secret, &known->secret))
		return REPLY(call, -EEXIST, "%s has a key already; `auth rotate` replaces it",
			     entity);
	if (argument(call, "caps") && !have_same_caps(key, known))
		return REPLY(call, -EINVAL,
			     "%s exists with other capabilities; `auth caps` changes them", entity);
	*key = *known;
	return 0;
}

int run_auth_add(struct call *call)
{
	return ensure_key(call, &(key_record_t){ 0 });
}

int run_auth_get_or_create(struct call *call)
{
	key_record_t key;
	int err = ensure_key(call, &key);

	return err ? err : answer_with_keyring(call, &key);
}

int run_auth_get_or_create_key(struct call *call)
{
	key_record_t key;
	int err = ensure_key(call, &key);

	return err ? err : answer_with_secret(call, &key);
}

int run_auth_get(struct call *call)
{
	const key_record_t *key;
	int err = find_key(call, text_argument(call, "entity"), &key);

	return err ? err : answer_with_keyring(call, key);
}

int run_auth_get_key(struct call *call)
{
	const key_record_t *key;
	int err = find_key(call, text_argument(call, "entity"), &key);

	return err ? err : answer_with_secret(call, key);
}

int run_auth_ls(struct call *call)
{
	json_t *keys = must(json_array());

	FOR_EACH(key, *call->view->state->keys)
		json_array_append_new(keys, report_key(key, false));
	return answer_with(call, json_pack("{so}", "auth_dump", keys));
}

int run_auth_caps(struct call *call)
{
	const char *entity = text_argument(call, "entity");
	const key_record_t *key;
	int err = find_key(call, entity, &key);

	if (err)
		return err;
	key_record_t next = *key;

	if ((err = read_caps(call, &next)) ||
	    (!key_is_administrator(&next) && (err = check_not_own(call, key, "demote"))))
		return err;
	if (!have_same_caps(key, &next)) {
		revoke_tickets(call, key);
		propose_key(call, next);
	}
	return REPLY(call, 0, "set the capabilities of %s", entity);
}

int run_auth_rotate(struct call *call)
{
	const char *entity = text_argument(call, "entity");
	const key_record_t *key;
	int err = find_key(call, entity, &key);

	if (err)
		return err;
	/* The old key could not fetch an answer that was lost. */
	if (key == call->view->caller && !argument(call, "key"))
		return REPLY(call, -EPERM,
			     "a key that replaces the caller's own must be saved first and given "
			     "as 'key'; `tenure auth rotate` does that");
	key_record_t next = *key;

	if ((err = choose_secret(call, &next)) ||
	    (key != call->view->caller && (err = check_not_own(call, key, "rotate"))))
		return err;
	if (!secrets_equal(&key->secret, &next.secret)) {
		revoke_tickets(call, key);
		propose_key(call, next);
	}
	REPLY(call, 0, "replaced the key of %s", entity);
	return answer_with_keyring(call, &next);
}

int run_auth_rm(struct call *call)
{
	return keys_remove(call, text_argument(call, "entity"));
}
