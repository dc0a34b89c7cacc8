/* Opening a stopped store for reading, and --fsck. */
#include "common/msg/auth.h"
#include "osd/tools/tools.h"

void inspection_note(struct inspection *inspection, const char *finding)
{
	inspection->findings++;
	if (inspection->report)
		fprintf(inspection->report, "damage: %s\n", finding);
}

static void on_damaged(void *inspection, const char *what)
{
	inspection_note(inspection, what);
}

int inspection_open(struct inspection *inspection, const struct daemon_setup *setup,
		    struct error *error)
{
	char entity[ENTITY_NAME_SIZE];
	struct store_config config = { .io = setup->io,
				       .path = setup->options->osd_data,
				       .memory_bytes = setup->options->osd_memory_target / 4,
				       .owner = inspection,
				       .damaged = on_damaged };

	snprintf(entity, sizeof(entity), "osd.%s", setup->id);
	config.osd = entity_osd(bytes_of_string(entity));
	if (config.osd == NO_OSD || !config.path[0] ||
	    guid_parse(setup->options->fsid, &config.fsid))
		return error_set(
			error, -EDESTADDRREQ,
			"this needs an OSD's number as the id, and the options osd_data and fsid");
	inspection->service = (struct pg_service){ .io = setup->io, .options = setup->options };
	pg_service_init(&inspection->service);
	return store_open(&config, &inspection->service.store, error);
}

void inspection_load_pgs(struct inspection *inspection)
{
	struct error error;

	if (pg_load_all(&inspection->service, &error))
		inspection_note(inspection, error.text);
}

void inspection_close(struct inspection *inspection)
{
	store_close(inspection->service.store);
	pg_service_destroy(&inspection->service);
}

/* An OSD does not know the names of pools, so this is where --export gets its number. */
static void print_pools(const struct pg_service *service)
{
	for (uint32_t pool = 0, next = 0; pool != UINT32_MAX; pool = next) {
		uint64_t pgs = 0, objects = 0;

		next = UINT32_MAX;
		PG_FOREACH(pg, service)
		{
			if (pg->peering.id.pool > pool)
				next = MIN(next, pg->peering.id.pool);
			if (pg->peering.id.pool != pool)
				continue;
			pgs++;
			objects += store_pg_usage(pg->stored).objects;
		}
		if (pgs)
			printf("pool %" PRIu32 ": %" PRIu64 " objects in %" PRIu64 " PGs\n", pool,
			       objects, pgs);
	}
}

int tool_fsck(const struct daemon_setup *setup, UNUSED struct loop *loop,
	      UNUSED char *const *operands, struct error *error)
{
	struct inspection inspection = { .report = stdout };
	int err = inspection_open(&inspection, setup, error);

	if (err)
		return err;

	struct store_census census = store_fsck(inspection.service.store, true);

	inspection_load_pgs(&inspection);
	print_pools(&inspection.service);
	inspection_close(&inspection);
	printf("checked the journal, and an index of %" PRIu64 " objects, %" PRIu64
	       " blocks and %" PRIu64 " omap keys\n",
	       census.objects, census.blocks, census.omap_keys);
	if (inspection.findings)
		return error_set(error, -EIO, "the store is damaged, with %" PRIu64 " findings",
				 inspection.findings);
	puts("the store is clean");
	return 0;
}
