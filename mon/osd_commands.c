/* The commands that name OSDs. */
#include "common/msg/auth.h"
#include "mon/handler.h"

/* Takes 3, "3" or "osd.3". */
int find_osd(struct call *call, const json_t *id, const osd_info_t **info)
{
	const char *text = json_string_value(id);
	json_int_t number = text ? parse_count(strncmp(text, "osd.", 4) == 0 ? text + 4 : text)
				 : json_integer_value(id);

	*info = number >= 0 && number < MAX_OSDS ? osdmap_osd(call->map, number) : NULL;
	if (*info)
		return 0;
	if (text && number < 0) {
		REPLY(call, 0, "'%s' is not the id of an OSD", show(text).text);
		return -EINVAL;
	}
	REPLY(call, 0, "there is no osd.%lld", number);
	return -ENOENT;
}

/* Changes all of the OSDs in `ids`, or none. */
static int change_osds(struct call *call, const char *outcome,
		       void (*change)(struct call *call, const osd_info_t *info))
{
	json_t *ids = argument(call, "ids"), *id;
	const osd_info_t *info = NULL;
	size_t i;

	json_array_foreach(ids, i, id) {
		int err = find_osd(call, id, &info);

		if (err)
			return err;
	}
	json_array_foreach(ids, i, id)
		if (!find_osd(call, id, &info))
			change(call, info);
	const char *already = draft_is_empty(call->draft) ? "already" : "now";

	if (info && json_array_size(ids) == 1)
		return REPLY(call, 0, "osd.%d is %s %s", info->osd, already, outcome);
	return REPLY(call, 0, "%zu OSDs are %s %s", json_array_size(ids), already, outcome);
}

static void mark_down(struct call *call, const osd_info_t *info)
{
	draft_mark_down(call->draft, incarnation_of(info));
}

static void mark_dead(struct call *call, const osd_info_t *info)
{
	draft_mark_dead(call->draft, incarnation_of(info));
}

/* An operator's choice replaces an automatic one, so the next boot does not undo it. */
static void place(struct call *call, const osd_info_t *info, bool in)
{
	if (info->in == in && !info->auto_out)
		return;
	osd_info_t *next = draft_edit_osd(call->draft, info->osd);

	next->in = in;
	next->auto_out = false;
}

static void mark_out(struct call *call, const osd_info_t *info)
{
	place(call, info, false);
}

static void mark_in(struct call *call, const osd_info_t *info)
{
	place(call, info, true);
}

int run_osd_down(struct call *call)
{
	if (json_is_true(argument(call, "definitely_dead")))
		return change_osds(call, "down and dead", mark_dead);
	return change_osds(call, "down", mark_down);
}

int run_osd_out(struct call *call)
{
	return change_osds(call, "out", mark_out);
}

int run_osd_in(struct call *call)
{
	return change_osds(call, "in", mark_in);
}

int run_osd_lost(struct call *call)
{
	const osd_info_t *info;
	int err = find_osd(call, argument(call, "id"), &info);

	if (err)
		return err;
	if (!json_is_true(argument(call, "yes_i_really_mean_it")))
		return REPLY(
			call, -EPERM,
			"this can lose acknowledged writes for good; give yes_i_really_mean_it");
	draft_edit_osd(call->draft, info->osd)->lost_at = call->draft->increment.epoch;
	return REPLY(call, 0, "gave up on %s of osd.%d",
		     info->up ? "any earlier store" : "the store", info->osd);
}

/* The commands for one OSD are answered from its latest report. */
static int find_usage(struct call *call, const osd_info_t **info, const struct osd_usage **usage)
{
	int err = find_osd(call, argument(call, "osd"), info);

	if (err)
		return err;
	*usage = &call->view->pgs->osds.items[(*info)->osd];
	if ((*info)->up && (*usage)->reporting)
		return 0;
	REPLY(call, 0, "osd.%d is down, or has yet to report", (*info)->osd);
	return -ENXIO;
}

int run_osd_version(struct call *call)
{
	const struct osd_usage *usage;
	const osd_info_t *info;
	int err = find_usage(call, &info, &usage);

	return err ? err : answer_with(call, json_pack("{ss}", "version", usage->version));
}

int run_osd_status(struct call *call)
{
	const struct osd_usage *usage;
	const osd_info_t *info;
	int err = find_usage(call, &info, &usage);

	return err ? err : answer_with(call, report_one_osd(call->view, info));
}
