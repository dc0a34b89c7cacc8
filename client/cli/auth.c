/*
 * The `auth` commands. A secret goes only to a private file. A new one is made here and is on disk
 * before the monitors hear of it, so no lost answer can lose it.
 */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "common/base/file.h"
#include "common/base/keyring.h"

/* NULL if there are none, or one is not UTF-8. */
static json_t *list_of(char **words)
{
	json_t *list = *words ? must(json_array()) : NULL;

	for (; *words; words++) {
		if (json_array_append_new(list, json_string(*words))) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

static int save_new_key(const char *entity, const char *path, char text[KEY_TEXT_SIZE])
{
	struct named_key key;
	struct error error;

	if (snprintf(key.entity, sizeof(key.entity), "%s", entity) >= (int)sizeof(key.entity))
		return fail("a key's name has at most %d bytes", ENTITY_NAME_SIZE - 1);
	arc4random_buf(&key.secret, sizeof(key.secret));
	key_format(&key.secret, text);
	return keyring_write(path, &key, 1, &error) ? fail("%s", error.text) : 0;
}

/* The file goes only if the monitors surely have not taken its key. */
static int hand_over(struct invocation *call, json_t *command, const char *path)
{
	struct error message;
	json_t *reply;
	int err = session_ask(call, NULL, command, &reply, &message);

	json_decref(reply);
	if (!err)
		return 0;
	if (err == -ETIMEDOUT || err == -EKEYREJECTED || err == -ENOMEM)
		return fail("%s; the key in %s may be in force, so try it", message.text, path);
	unlink(path);
	return fail("%s", message.text);
}

static int announce(const char *entity, const char *path)
{
	printf("the key of ");
	print_name(entity);
	printf(" is in ");
	print_name(path);
	putchar('\n');
	return 0;
}

int auth_create(struct invocation *call)
{
	const char *entity = call->operands[0], *path = call->operands[1];
	char text[KEY_TEXT_SIZE], **caps = call->operands + 2;

	if (save_new_key(entity, path, text))
		return EXIT_FAILURE;
	return hand_over(call,
			 json_pack(*caps ? "{ss ss ss so}" : "{ss ss ss}", "prefix", "auth add",
				   "entity", entity, "key", text, "caps", list_of(caps)),
			 path) ||
	       announce(entity, path);
}

/* Replacing it must lose no other key. */
static int check_replaceable(const char *path, const char *entity)
{
	struct named_key *keys;
	struct error error;
	int count = keyring_read(path, &keys, &error);
	bool fits = count == -ENOENT || !count || (count == 1 && strcmp(keys->entity, entity) == 0);

	free(keys);
	if (fits)
		return 0;
	return count < 0 ? fail("%s", error.text)
			 : fail("%s holds other keys than that of %s; name another file", path,
				entity);
}

/* Or whoever used the old key, such as a daemon's own user, could not read the new one. */
static int keep_owner(const char *path, const char *fresh)
{
	struct stat old;

	if (stat(path, &old) || !lchown(fresh, old.st_uid, (gid_t)-1))
		return 0;

	int status = fail("cannot give %s to the owner of %s: %s", fresh, path, strerror(errno));

	unlink(fresh);
	return status;
}

int auth_rotate(struct invocation *call)
{
	char text[KEY_TEXT_SIZE], fresh[PATH_MAX], target[PATH_MAX];
	const char *entity = call->operands[0], *named = call->operands[1];
	/* Replacing a link would leave a dead key in the file behind it. */
	const char *path = realpath(named, target) ? target : named;

	if (snprintf(fresh, sizeof(fresh), "%s.new", path) >= (int)sizeof(fresh))
		return fail("the file's name is too long");
	if (access(fresh, F_OK) == 0)
		return fail("%s is from an earlier attempt: if its key works, move it to %s, and "
			    "otherwise remove it",
			    fresh, path);
	if (check_replaceable(path, entity) || save_new_key(entity, fresh, text) ||
	    keep_owner(path, fresh) ||
	    hand_over(
		    call,
		    json_pack("{ss ss ss}", "prefix", "auth rotate", "entity", entity, "key", text),
		    fresh))
		return EXIT_FAILURE;
	if (rename(fresh, path) || file_sync_name(path))
		return fail("the new key is in force, but cannot move %s to %s: %s", fresh, path,
			    strerror(errno));
	return announce(entity, named);
}

int auth_get(struct invocation *call)
{
	const char *entity = call->operands[0], *path = call->operands[1];
	struct named_key key;
	struct error error;
	json_t *reply;
	int err = session_ask(call, NULL,
			      json_pack("{ss ss}", "prefix", "auth get-key", "entity", entity),
			      &reply, &error);

	if (!err)
		err = key_parse(entity, member_text(reply, "key"), &key, &error);
	if (!err)
		err = keyring_write(path, &key, 1, &error);
	json_decref(reply);
	return err ? fail("%s", error.text) : announce(entity, path);
}

int auth_caps(struct invocation *call)
{
	return session_order(call, NULL,
			     json_pack("{ss ss so}", "prefix", "auth caps", "entity",
				       call->operands[0], "caps", list_of(call->operands + 1)));
}

int auth_ls(struct invocation *call)
{
	return session_report(call, NULL, json_pack("{ss}", "prefix", "auth ls"));
}

int auth_rm(struct invocation *call)
{
	return session_order(
		call, NULL, json_pack("{ss ss}", "prefix", "auth rm", "entity", call->operands[0]));
}
