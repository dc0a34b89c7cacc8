#include "client/cli/token.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <time.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/session.h"
#include "client/extensions.h"
#include "common/base/file.h"
#include "common/base/sealed.h"
#include "common/map/join_token.h"

#define TOKEN_PREFIX "tenure-join-"

enum {
	MAX_TOKEN_BYTES = 512,
	MAX_TOKEN_FILE_BYTES = 16 << 10
};

#define TOKEN_TEXT_FIELDS(F, T) \
	F(T, guid, fsid)        \
	F(T, addr_list, mons)   \
	F(T, bytes, entity)     \
	F(T, secret, secret)
CODEC_STRUCT(token_text, TOKEN_TEXT_FIELDS);

static const struct sealed_kind token_kind = { "token", 1, &token_text_codec };

static int write_token(const osdmap_t *map, const struct named_key *key, const char *path)
{
	token_text_t token = { map->cluster.fsid, map->cluster.mons, bytes_of_string(key->entity),
			       key->secret };
	char hex[2 * MAX_TOKEN_BYTES + 1], line[sizeof(TOKEN_PREFIX) + sizeof(hex)];
	struct builder sealed = { 0 };
	struct error error;

	if (sealed_encode(&token_kind, &token, &sealed))
		out_of_memory();
	INVARIANT(OPENSSL_buf2hexstr_ex(hex, sizeof(hex), NULL, sealed.data, sealed.length, '\0'));
	builder_free(&sealed);
	snprintf(line, sizeof(line), TOKEN_PREFIX "%s\n", hex);
	if (!path)
		return fputs(line, stdout) < 0;
	return file_create_private(path, bytes_of_string(line), &error) ? fail("%s", error.text)
									: 0;
}

int host_token(struct invocation *call)
{
	uint64_t lifetime_ns = SECONDS(DEFAULT_TOKEN_SECONDS);
	struct named_key key;
	struct error error;
	osdmap_t *map;

	if (read_time("--expire", call->flags[FLAG_EXPIRE], &lifetime_ns))
		return EXIT_USAGE;
	json_t *reply;
	int err = session_ask(call, NULL,
			      json_pack("{ss ss sI}", "prefix", "host token", "kind",
					call->operands[0], "expire",
					(json_int_t)(lifetime_ns / SECONDS(1))),
			      &reply, &error);

	if (!err)
		err = key_parse(member_text(reply, "name"), member_text(reply, "key"), &key,
				&error);
	json_decref(reply);
	if (err)
		return fail("%s", error.text);
	if (tenure_map_copy(call->cluster, &map))
		out_of_memory();
	err = write_token(map, &key, call->operands[1]);
	free(map);
	return err;
}

/* A mail or a terminal may have wrapped it, and an editor may have put a mark before it. */
static int parse(char *text, struct token *token, struct error *error)
{
	char *digits = strstr(text, TOKEN_PREFIX), *kept = text;
	uint8_t sealed[MAX_TOKEN_BYTES];
	token_text_t found;
	size_t length;

	if (!digits)
		return error_set(error, -EINVAL, "that is no token: one begins with " TOKEN_PREFIX);
	for (digits += strlen(TOKEN_PREFIX); *digits; digits++)
		if (!isspace((unsigned char)*digits))
			*kept++ = *digits;
	*kept = '\0';
	if (!OPENSSL_hexstr2buf_ex(sealed, sizeof(sealed), &length, text, '\0'))
		return error_set(error, -EINVAL, "the token is cut short, or has other text in it");
	struct arena *arena = must(arena_new());
	int err = sealed_decode(&token_kind, "the token", bytes_of(sealed, length), arena, &found,
				error);

	if (!err && (!found.mons.count || found.mons.count > MAX_MONS ||
		     !bytes_starts_with(found.entity, bytes_of_string(JOIN_KEY_PREFIX))))
		err = error_set(error, -EINVAL, "the token is malformed");
	if (!err) {
		*token = (struct token){ .fsid = found.fsid, .key.secret = found.secret };
		FOR_EACH(addr, found.mons)
			token->mons[token->mon_count++] = *addr;
		snprintf(token->key.entity, sizeof(token->key.entity), "%.*s",
			 BYTES_ARG(found.entity));
	}
	arena_free(arena);
	return err;
}

static int read_text(const char *path, struct builder *text, struct error *error)
{
	if (path && strcmp(path, "-") != 0)
		return file_read(path, MAX_TOKEN_FILE_BYTES, text, error);
	char piped[MAX_TOKEN_FILE_BYTES + 1] = "";
	const char *given = isatty(STDIN_FILENO) ? getpass("Token: ") : piped;

	if (given == piped)
		(void)!fread(piped, 1, MAX_TOKEN_FILE_BYTES, stdin);
	if (!given)
		return error_set_errno(error, -errno, "cannot read the token");
	builder_append(text, given, strlen(given) + 1);
	return text->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int token_read(const char *path, struct token *token)
{
	struct builder text = { 0 };
	struct error error;

	if (path && strncmp(path, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0)
		return fail_usage("others can read a command line; --token takes a file, and "
				  "without it the token is read from standard input");
	int err = read_text(path, &text, &error);

	if (!err)
		err = parse(must(text.data), token, &error);
	builder_free(&text);
	return err ? fail("%s", error.text) : 0;
}

int token_connect(struct invocation *call, const struct token *token)
{
	char mons[MON_HOST_TEXT_SIZE], fsid[GUID_TEXT_SIZE], key[KEY_TEXT_SIZE];

	if (tenure_create(&call->cluster, token->key.entity + strlen("client.")))
		out_of_memory();
	rados_conf_set(call->cluster, "log_to_stderr", "false");
	rados_conf_set(call->cluster, "fsid", guid_format(&token->fsid, fsid));
	rados_conf_set(call->cluster, "key", key_format(&token->key.secret, key));
	rados_conf_set(
		call->cluster, "mon_host",
		mon_host_format((addr_list_t){ (addr_t *)token->mons, token->mon_count }, mons));
	if (!session_connect(call))
		return 0;
	if (token_has_expired(bytes_of_string(token->key.entity), SECONDS(time(NULL))))
		notice("the token has expired; `tenure host token` makes another");
	return EXIT_FAILURE;
}
