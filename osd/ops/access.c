#include "osd/ops/access.h"

/* A comparison tells of the object, so it is a read even among writes. So is being notified. */
static uint32_t step_needs(enum step_code code)
{
	uint32_t needed = step_writes(code) ? CAP_WRITE : CAP_READ;

	if (code == STEP_CALL || code == STEP_CALL_WRITING)
		return needed | CAP_EXECUTE;
	return code == STEP_WATCH ? needed | CAP_READ : needed;
}

bool access_allows(const identity_t *ticket, const osdmap_t *map, const osd_op_t *op,
		   enum request_kind kind, bytes_t nspace)
{
	const bytes_t *place = NULL;
	uint32_t needed = CAP_ADMINISTER;

	if (kind == REQUEST_READ || kind == REQUEST_WRITE) {
		place = &nspace;
		needed = op->steps.count ? 0 : CAP_READ;
		FOR_EACH(step, op->steps)
			needed |= step_needs(step->code);
	} else if (kind == REQUEST_LIST) {
		const op_step_t *step = op->steps.items;

		place = step->flags & STEP_ALL_NAMESPACES ? NULL : &step->value;
		needed = CAP_READ;
	}
	needed &= ~ticket->capabilities;
	if (!needed)
		return true;

	const pool_info_t *pool = osdmap_pool(map, op->pg.pool);

	return pool && !(needed & ~cap_rules_allow(ticket->rules, pool->name, place));
}
