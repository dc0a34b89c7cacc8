#include "osd/recovery/mend.h"

#include "common/base/log.h"
#include "common/base/object_key.h"
#include "osd/recovery/tasks.h"

static struct pg *pg_of(const struct mend *mend)
{
	return mend->object->work.pg;
}

void mend_clear(struct mend *mend)
{
	buf_unref(mend->blocks);
	free(mend->holders.items);
	*mend = (struct mend){ 0 };
}

static void add_other(struct mend *mend, osd_id_t osd)
{
	const struct pg_service *service = pg_of(mend)->service;

	if (osdmap_is_up(service->map, osd) && !peering_member(&pg_of(mend)->peering, osd))
		APPEND(mend->holders,
		       (struct mend_holder){
			       .who = { osd, osdmap_osd(service->map, osd)->up_from } });
}

/* Beside the members there are former ones, and what the primary's cache still has. */
static void find_holders(struct mend *mend)
{
	struct pg *pg = pg_of(mend);
	osd_id_list_t others = recovery_possible_holders(pg);

	FOR_EACH(member, pg->peering.members)
		if (!missing_find(&member->missing, mend->object->key))
			APPEND(mend->holders,
			       (struct mend_holder){ .who = member->who, .is_member = true });
	APPEND(mend->holders, (struct mend_holder){ .who = pg->service->self });
	FOR_EACH(osd, others)
		add_other(mend, *osd);
	free(others.items);
}

static void ask(struct mend *mend, struct mend_holder *holder, uint64_t patch)
{
	struct pg *pg = pg_of(mend);
	struct chain data = { 0 };
	pg_mend_t request = { .header = recovery_header(pg),
			      .id = mend->id,
			      .holder = (uint32_t)(holder - mend->holders.items),
			      .object = mend->object->key,
			      .version = mend->object->stored->version,
			      .range = mend->piece,
			      .cached = !holder->is_member,
			      .patch = patch };

	FOR_EACH_BIT(index, patch)
	if (chain_append(&data,
			 (struct slice){ mend->blocks, mend->blocks->data + index * BLOCK_BYTES,
					 mend_block(mend->piece, index).length }))
		out_of_memory();
	holder->awaited = true;
	if (holder->who.osd == pg->service->self.osd)
		mend_holder_receive(pg, holder->who, &request, &data);
	else
		peers_send(pg->service->peers, holder->who, LANE_RECOVERY, MSG_PG_MEND, &request,
			   &data);
	chain_clear(&data);
}

static void note_left(struct mend *mend, struct mend_holder *holder, uint64_t blocks)
{
	holder->stays_damaged |= blocks != 0;
	FOR_EACH_BIT(index, blocks)
	mend->left = byte_range_join(
		mend->left, (byte_range_t){ mend_block(mend->piece, index).offset, BLOCK_BYTES });
}

static void enter(struct mend *mend, unsigned phase)
{
	mend->phase = phase;
	mend->id = ++pg_of(mend)->service->transfers_started;
	FOR_EACH(holder, mend->holders) {
		if (phase == MEND_PATCHES) {
			mend->lost |= (holder->damaged & mend->wanting) != 0;
			note_left(mend, holder, holder->damaged & mend->wanting);
			holder->damaged &= ~mend->wanting;
			if (holder->damaged)
				ask(mend, holder, holder->damaged);
		} else if (holder->is_member == (phase == MEND_ASKS_MEMBERS) &&
			   osdmap_is_current(pg_of(mend)->service->map, holder->who)) {
			holder->damaged = 0;
			ask(mend, holder, 0);
		}
	}
}

static void finish(struct mend *mend)
{
	struct object *object = mend->object;
	struct suspect *suspect = object->suspect;
	void (*done)(struct mend * mend) = mend->done;

	FOR_EACH(holder, mend->holders) {
		if (!holder->was_damaged)
			continue;
		integrity_count(suspect, 1, !holder->stays_damaged);
		if (!holder->stays_damaged)
			log_warn("pg " PG_FORMAT ": repaired bad blocks of %s on osd.%d",
				 PG_ARG(pg_of(mend)->peering.id), object_key_show(object->key).text,
				 holder->who.osd);
	}
	object->repaired = mend->lost				? REPAIR_IMPOSSIBLE
			   : mend->holders.items->stays_damaged ? REPAIR_LACKS_ROOM
								: REPAIR_DONE;
	integrity_note_checked(object, mend->range);
	if (mend->left.length)
		integrity_note_damaged(pg_of(mend),
				       (damaged_object_t){ object->key, object->stored->version,
							   mend->left, .lost = mend->lost });
	/* Otherwise more was found meanwhile, and gets a task of its own. */
	if (!suspect->blocks.length && !suspect->outvoted)
		integrity_release(suspect);
	mend_clear(mend);
	done(mend);
}

static void start_piece(struct mend *mend, uint32_t offset)
{
	uint32_t end =
		MIN((uint64_t)mend->range.offset + mend->range.length, mend->object->stored->size);

	if (offset >= end) {
		finish(mend);
		return;
	}
	mend->piece = (byte_range_t){ offset, MIN(end - offset, MEND_BLOCKS * BLOCK_BYTES) };
	mend->wanting = mend_blocks_in(mend->piece, mend->piece);
	buf_unref(mend->blocks);
	mend->blocks = must(buf_new_aligned(mend->piece.length));
	buckets_charge(&pg_of(mend)->recovery.master->buckets,
		       &(resources_t){ { 1, mend->piece.length, mend->piece.length } }, 1);
	enter(mend, MEND_ASKS_MEMBERS);
}

static bool awaits_anybody(const struct mend *mend)
{
	FOR_EACH(holder, mend->holders)
		if (holder->awaited)
			return true;
	return false;
}

static void go_on(struct mend *mend)
{
	while (!awaits_anybody(mend)) {
		if (mend->phase == MEND_PATCHES) {
			start_piece(mend, mend->piece.offset + mend->piece.length);
			return;
		}
		enter(mend, mend->wanting ? mend->phase + 1 : MEND_PATCHES);
	}
}

void mend_start(struct mend *mend, struct object *object, void (*done)(struct mend *mend))
{
	byte_range_t *blocks = &object->suspect->blocks;

	*mend = (struct mend){ .object = object, .done = done, .range = *blocks };
	*blocks = (byte_range_t){ 0 };
	find_holders(mend);
	start_piece(mend, mend->range.offset - mend->range.offset % BLOCK_BYTES);
}

static void take_blocks(struct mend *mend, struct mend_holder *holder, uint64_t damaged,
			const struct chain *data)
{
	FOR_EACH_BIT(index, mend->wanting & ~damaged)
	chain_copy_out(data, index * BLOCK_BYTES, mend_block(mend->piece, index).length,
		       mend->blocks->data + index * BLOCK_BYTES);
	mend->wanting &= damaged;
	if (holder->is_member)
		holder->damaged = damaged & mend_blocks_in(mend->piece, mend->piece);
	holder->was_damaged |= holder->damaged != 0;
}

void mend_receive(struct mend *mend, incarnation_t from, const pg_mended_t *answer,
		  const struct chain *data)
{
	if (!mend->object || answer->id != mend->id || answer->holder >= mend->holders.count)
		return;

	struct mend_holder *holder = &mend->holders.items[answer->holder];

	if (!holder->awaited || holder->who.osd != from.osd)
		return;
	holder->awaited = false;
	if (mend->phase == MEND_PATCHES && answer->result == -ENOSPC)
		note_left(mend, holder, holder->damaged);
	else if (mend->phase != MEND_PATCHES && !answer->result &&
		 data->length == mend->piece.length)
		take_blocks(mend, holder, answer->damaged, data);
	go_on(mend);
}

void mend_poll(struct mend *mend)
{
	FOR_EACH(holder, mend->holders)
		holder->awaited &= osdmap_is_current(pg_of(mend)->service->map, holder->who);
	go_on(mend);
}

static bool may_be_written_since(const struct pg *pg, bytes_t key, uint64_t counter)
{
	const struct pg_log *log = &pg->peering.copy.log;

	while (counter < log->head.counter)
		if (++counter <= log->tail.counter ||
		    bytes_equal(pg_log_entry(log, counter)->object, key))
			return true;
	return false;
}

void mend_replace_outvoted(struct suspect *suspect)
{
	const struct store_object *stored = suspect->object->stored;
	struct pg *pg = suspect->object->work.pg;
	uint32_t outvoted = suspect->outvoted;
	/* A write gives all copies one version, however wrong they were. */
	bool written = stored->exists && stored->version.counter > suspect->counter;
	eversion_t need = written ? stored->version : suspect->agreed;

	suspect->outvoted = 0;
	if (!outvoted ||
	    (!stored->exists && may_be_written_since(pg, stored->key, suspect->counter)))
		return;
	FOR_EACH_BIT(index, outvoted)
	{
		struct pg_member *member = &pg->peering.members.items[index];

		log_warn("pg " PG_FORMAT
			 ": %s on osd.%d differs from the other copies, and is replaced",
			 PG_ARG(pg->peering.id), object_key_show(stored->key).text,
			 member->who.osd);
		if (index)
			missing_need(&member->missing,
				     (missing_t){ .object = stored->key, .need = need });
		else
			copy_note_missing(&pg->peering.copy, stored->key, need,
					  &pg->service->actions);
		integrity_count(suspect, 1, 1);
		pg->peering.clean = false;
		pg->recovery.cursor.length = 0;
	}
	pg_flush(pg, NULL);
}
