/* The commands that name OSDs. */
#include <stdio.h>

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

int find_osds(struct call *call, osd_id_list_t *osds)
{
	json_t *ids = argument(call, "ids"), *id;
	size_t i;

	*osds = (osd_id_list_t){ .items =
					 must(calloc(json_array_size(ids) + 1, sizeof(osd_id_t))) };
	call->command->kept = osds->items;
	json_array_foreach(ids, i, id) {
		const osd_info_t *info;
		int err = find_osd(call, id, &info);

		if (err)
			return err;
		osds->items[osds->count++] = info->osd;
	}
	return 0;
}

struct shown name_osd_list(osd_id_list_t osds)
{
	struct shown shown;

	if (osds.count == 1)
		snprintf(shown.text, sizeof(shown.text), "osd.%d", osds.items[0]);
	else
		snprintf(shown.text, sizeof(shown.text), "%u OSDs", osds.count);
	return shown;
}

/* Changes all of the OSDs in `ids`, or none. */
static int change_osds(struct call *call, const char *outcome,
		       void (*change)(struct call *call, const osd_info_t *info))
{
	osd_id_list_t osds;
	int err = find_osds(call, &osds);

	if (err)
		return err;
	FOR_EACH(osd, osds)
		change(call, osdmap_osd(call->map, *osd));
	return REPLY(call, 0, "%s %s %s %s", name_osd_list(osds).text,
		     osds.count == 1 ? "is" : "are",
		     draft_is_empty(call->draft) ? "already" : "now", outcome);
}

static void mark_down(struct call *call, const osd_info_t *info)
{
	draft_mark_down(call->draft, incarnation_of(info));
}

static void mark_dead(struct call *call, const osd_info_t *info)
{
	draft_mark_dead(call->draft, incarnation_of(info));
}

static void mark_out(struct call *call, const osd_info_t *info)
{
	draft_place(call->draft, info->osd, false);
}

static void mark_in(struct call *call, const osd_info_t *info)
{
	draft_place(call->draft, info->osd, true);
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

int run_osd_reweight(struct call *call)
{
	double factor = json_number_value(argument(call, "weight"));
	const osd_info_t *info;
	int err = find_osd(call, argument(call, "id"), &info);

	if (err)
		return err;
	if (factor <= 0 || factor > 1)
		return REPLY(call, -EINVAL,
			     "the weight must be over 0 and at most 1; `osd drain` empties an OSD");

	uint32_t discount = (uint32_t)((1 - factor) * WEIGHT_ONE + 0.5);

	if (discount != info->discount)
		osd_set_weight(draft_edit_osd(call->draft, info->osd), info->size_weight, discount);
	return REPLY(call, 0, "osd.%d now weighs %g of its size", info->osd, factor);
}

static void keep_in(struct call *call, const osd_info_t *info)
{
	if (!info->noout)
		draft_edit_osd(call->draft, info->osd)->noout = true;
}

static void let_out(struct call *call, const osd_info_t *info)
{
	if (info->noout)
		draft_edit_osd(call->draft, info->osd)->noout = false;
}

static int set_flag(struct call *call, bool value)
{
	const char *flag = text_argument(call, "key");

	if (strcmp(flag, "noout") != 0)
		return REPLY(call, -EINVAL, "there is no flag '%s'; there is noout",
			     show(flag).text);
	if (argument(call, "ids"))
		return value ? change_osds(call, "noout", keep_in)
			     : change_osds(call, "without noout", let_out);
	call->draft->increment.cluster.noout = value;
	return REPLY(call, 0, "noout is %s", value ? "set" : "unset");
}

int run_osd_set(struct call *call)
{
	return set_flag(call, true);
}

int run_osd_unset(struct call *call)
{
	return set_flag(call, false);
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
