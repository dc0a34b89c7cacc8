/* One copy's part in a repair: it reads a piece, or writes the blocks that it is brought. */
#include "osd/recovery/master.h"
#include "osd/recovery/mend.h"

struct errand {
	struct pg_work work;
	incarnation_t primary;
	pg_mend_t *request;
	struct chain data;
	struct store_object *object;
	struct store_waiter waiter;
	struct store_query query;
};

static void free_errand(struct pg_work *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	store_query_clear(&errand->query);
	chain_clear(&errand->data);
	free(errand->request);
	free(errand);
}

static void answer(struct errand *errand, int result)
{
	struct pg_service *service = errand->work.pg->service;
	const pg_mend_t *request = errand->request;
	pg_mended_t mended = { request->header, request->id, request->holder,
			       request->object, result,	     0 };

	gauge_note_use(&service->node_manager->capacity.disk);
	FOR_EACH(damaged, errand->query.damaged)
		mended.damaged |= mend_blocks_in(request->range, *damaged);
	store_release(service->store, errand->object);
	if (pg_work_is_stale(&errand->work) && errand->work.pg->stored) {
		/* An error could make the primary, whose interval is over too, give up a block. */
	} else if (errand->primary.osd == service->self.osd) {
		service->deliver(service, errand->primary,
				 &(struct message){ .type = MSG_PG_MENDED,
						    .body = &mended,
						    .data = errand->query.data });
	} else if (service->self.up_from) {
		peers_send(service->peers, errand->primary, LANE_RECOVERY, MSG_PG_MENDED, &mended,
			   &errand->query.data);
	}
	pg_work_end(&errand->work);
}

static void on_read(struct store_query *query)
{
	struct errand *errand = container_of(query, struct errand, query);
	struct pg_service *service = errand->work.pg->service;

	if (query->result)
		service->fail(service, "the index cannot be read");
	answer(errand, query->result);
}

static void read_piece(struct errand *errand)
{
	struct pg *pg = errand->work.pg;

	errand->query = (struct store_query){ .kind = STORE_READ,
					      .offset = errand->request->range.offset,
					      .length = errand->request->range.length,
					      .from_disk = !errand->request->cached,
					      .once = !peering_leads(&pg->peering),
					      .salvages = true,
					      .done = on_read };
	if (store_query(pg->service->store, errand->object, &errand->query))
		on_read(&errand->query);
}

static void on_patched(struct store_waiter *durable)
{
	answer(container_of(durable, struct errand, waiter), 0);
}

/* A full store takes patches, which mostly free as much as they use, but for its last percent. */
static bool has_room(const struct store *store, uint64_t bytes)
{
	struct store_status status;

	store_status(store, &status);
	return status.used_bytes + status.index_bytes + bytes <= status.total_bytes / 100 * 99;
}

/* The object keeps its version and time, since it is only made what it was said to be. */
static int write_patch(struct errand *errand)
{
	struct pg *pg = errand->work.pg;
	const pg_mend_t *request = errand->request;
	mutation_t writes[MEND_BLOCKS];
	object_change_t change = { .version = request->version,
				   .mtime_ns = errand->object->mtime_ns,
				   .mutations = { writes, 0 } };

	FOR_EACH_BIT(index, request->patch & mend_blocks_in(request->range, request->range))
	{
		byte_range_t block = mend_block(request->range, index);

		writes[change.mutations.count++] =
			(mutation_t){ MUTATION_WRITE, block.offset, block.length, { 0 } };
	}
	if (errand->primary.osd != pg_primary(pg).osd ||
	    !store_change_is_valid(&change, errand->data.length))
		return -EINVAL;
	if (!has_room(pg->service->store, errand->data.length))
		return -ENOSPC;
	store_change(pg->service->store, pg->stored, errand->object, &change, &errand->data,
		     peering_leads(&pg->peering));
	errand->waiter.done = on_patched;
	store_commit(pg->service->store, &errand->waiter);
	return 0;
}

static int check(const struct errand *errand)
{
	const struct store_object *object = errand->object;
	byte_range_t range = errand->request->range;

	if (pg_work_is_stale(&errand->work) || object->error || !object->exists ||
	    !eversion_equal(object->version, errand->request->version))
		return -ENOENT;
	return range.offset % BLOCK_BYTES || range.length > MEND_BLOCKS * BLOCK_BYTES ||
			       (uint64_t)range.offset + range.length > object->size
		       ? -EINVAL
		       : 0;
}

static void on_loaded(struct store_waiter *loaded)
{
	struct errand *errand = container_of(loaded, struct errand, waiter);
	int err = check(errand);

	if (!err && errand->request->patch)
		err = write_patch(errand);
	else if (!err)
		read_piece(errand);
	if (err)
		answer(errand, err);
}

void mend_holder_receive(struct pg *pg, incarnation_t from, const pg_mend_t *request,
			 struct chain *data)
{
	struct errand *errand = NEW(struct errand);

	pg_work_begin(&errand->work, pg, free_errand);
	errand->primary = from;
	errand->request = must(codec_clone(&pg_mend_codec, request));
	errand->data = *data;
	*data = (struct chain){ 0 };
	errand->waiter.done = on_loaded;
	errand->object = store_hold(pg->service->store, request->object, &errand->waiter);
	if (errand->object->loaded)
		store_commit(pg->service->store, &errand->waiter);
}
