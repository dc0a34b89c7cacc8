#include "mon/backup.h"

/* Past any term that the lost monitors reached, so that one which returns can be dismissed. */
#define TERM_LEAP (UINT64_C(1) << 24)

void backup_encode(const struct state *state, uint64_t term, struct builder *out)
{
	const secret_t *admin = state_key(state, bytes_of_string("client.admin"));
	struct builder image = { 0 };

	state_encode(state, &image);
	backup_t backup = { .fsid = state->map->cluster.fsid,
			    .epoch = state->map->epoch,
			    .term = term,
			    .admin = { (secret_t *)admin, admin != NULL },
			    .state = builder_bytes(&image) };

	if (sealed_encode(&backup_kind, &backup, out))
		out_of_memory();
	builder_free(&image);
}

static int replay(struct state *state, const struct raft_log *log)
{
	struct arena *arena = must(arena_new());
	int err = state_decode(state, log->snapshot.state);

	FOR_EACH(entry, log->entries) {
		state_change_t change = { 0 };

		if (!err && entry->data.length)
			err = codec_decode(&state_change_codec, entry->data, arena, &change);
		if (!err)
			err = state_apply(state, &change);
		arena_clear(arena);
	}
	arena_free(arena);
	return err;
}

int backup_store(struct io *io, const char *folder, struct builder *out, struct error *error)
{
	struct storage storage = { 0 };
	struct raft_log log = { 0 };
	struct state state;
	int err = storage_open(&storage, io, folder, &log, error);

	state_init(&state);
	if (!err && replay(&state, &log))
		err = error_set(error, -EUCLEAN, "the log in %s is damaged", folder);
	if (!err && !state.map->epoch)
		err = error_set(error, -ENODATA, "%s has never held a map", folder);
	if (!err)
		backup_encode(&state, log.ballot.term, out);
	state_free(&state);
	raft_log_free(&log);
	storage_close(&storage);
	return err;
}

static void begin_log(struct raft_log *log, const struct state *state, uint64_t term,
		      const raft_member_t *self)
{
	struct builder image = { 0 };

	state_encode(state, &image);
	log->ballot = (raft_ballot_t){ term, NO_MEMBER };
	raft_log_set_snapshot(
		log,
		&(raft_snapshot_t){ 1, term, builder_bytes(&image), { (raft_member_t *)self, 1 } });
	builder_free(&image);
}

int backup_restore(bytes_t backup, const guid_t *fsid, const raft_member_t *self,
		   struct raft_log *log, struct error *error)
{
	struct arena *arena = must(arena_new());
	char text[GUID_TEXT_SIZE];
	struct state state;
	backup_t found;
	int err = sealed_decode(&backup_kind, "the backup", backup, arena, &found, error);

	state_init(&state);
	if (!err && memcmp(&found.fsid, fsid, sizeof(*fsid)) != 0)
		err = error_set(error, -EINVAL, "the backup is of another cluster, %s",
				guid_format(&found.fsid, text));
	if (!err && (state_decode(&state, found.state) || !state.map->epoch))
		err = error_set(error, -EBADMSG, "the backup's state is damaged");
	if (!err) {
		state.restoring = true;
		begin_log(log, &state, found.term + TERM_LEAP, self);
	}
	state_free(&state);
	arena_free(arena);
	return err;
}
