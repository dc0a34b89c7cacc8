#include "common/plan/gantt.h"

#include <jansson.h>
#include <math.h>

#include "common/base/log.h"

enum {
	MARGIN = 20,
	WIDTH = 960, /* of the time axis; one point of a usage curve per pixel */
	TOP = 64,
	LANE_HEIGHT = 22,
	ALL_LANES_HEIGHT = 880,
	CHARACTER_WIDTH = 7,
	MOST_CURVES = 4,
	CURVE_HEIGHT = 48,
	CURVE_GAP = 28,
};

struct chart {
	FILE *out;
	const struct dag *dag;
	const double *start;
	const struct gantt_labels *labels;
	double makespan, scale; /* pixels per unit of time */
	uint32_t *lanes, lane_count;
	double lane_height;
};

static void put_text(FILE *out, const char *text)
{
	size_t length = strlen(text), size = 4 * length + 1;
	char *safe = escape_text(must(malloc(size)), size, text, length);
	json_t *utf8 = json_string(text);
	/* XML takes all of UTF-8 but the controls, U+FFFE and U+FFFF. */
	bool as_bytes = !utf8 || strstr(text, "\xef\xbf\xbe") || strstr(text, "\xef\xbf\xbf");

	for (const uint8_t *at = (uint8_t *)safe; *at; at++)
		if (as_bytes && *at >= 0x80)
			fprintf(out, "\\x%02x", *at);
		else if (strchr("<>&", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc(*at, out);
	json_decref(utf8);
	free(safe);
}

static void put_name(FILE *out, const char *const *names, const char *kind, uint32_t number)
{
	if (names && names[number])
		put_text(out, names[number]);
	else
		fprintf(out, "%s%u", kind, number);
}

struct moment {
	double time;
	uint32_t task;
	bool starts;
};

static int by_time(const void *a, const void *b)
{
	const struct moment *x = a, *y = b;

	if (x->time != y->time)
		return x->time < y->time ? -1 : 1;
	if (x->starts != y->starts)
		return x->starts - y->starts;
	return (x->task > y->task) - (x->task < y->task);
}

/* A task takes a lane that another has left, so there are as many as tasks ever run at once. */
static void assign_lanes(struct chart *chart)
{
	const struct dag *dag = chart->dag;
	struct moment *moments = must(calloc(2 * (size_t)dag->tasks.count + 1, sizeof(*moments)));
	uint32_t *vacant = PER_TASK(dag, uint32_t), vacancies = 0;
	size_t count = 0;

	for (uint32_t t = 0; t < dag->tasks.count; t++) {
		double finish = chart->start[t] + dag->tasks.items[t].duration;

		if (finish > chart->start[t]) {
			moments[count++] = (struct moment){ chart->start[t], t, true };
			moments[count++] = (struct moment){ finish, t, false };
		}
	}
	qsort(moments, count, sizeof(*moments), by_time);
	for (size_t i = 0; i < count; i++) {
		uint32_t *lane = &chart->lanes[moments[i].task];

		if (moments[i].starts)
			*lane = vacancies ? vacant[--vacancies] : chart->lane_count++;
		else
			vacant[vacancies++] = *lane;
	}
	chart->lane_count = MAX(chart->lane_count, 1);
	chart->lane_height = fmin(LANE_HEIGHT, (double)ALL_LANES_HEIGHT / chart->lane_count);
	free(vacant);
	free(moments);
}

static void draw_heading(const struct chart *chart)
{
	const char *unit = chart->labels->time_unit;

	fprintf(chart->out, "<text x='%d' y='20' font-size='14' font-weight='bold'>", MARGIN);
	put_text(chart->out, chart->labels->title ? chart->labels->title : "Plan");
	fprintf(chart->out,
		"</text>\n<text x='%d' y='38'>%u tasks, lower bound %.6g, makespan %.6g ", MARGIN,
		chart->dag->tasks.count, dag_lower_bound(chart->dag), chart->makespan);
	put_text(chart->out, unit ? unit : "");
	fputs("</text>\n", chart->out);
}

static void draw_axis(const struct chart *chart, double bottom)
{
	double span = WIDTH / chart->scale, step = pow(10, floor(log10(span / 2)));

	step *= span / step > 10 ? 2 : span / step > 5 ? 1 : 0.5;
	for (int i = 0; i * step <= span; i++) {
		double x = MARGIN + i * step * chart->scale;

		fprintf(chart->out,
			"<path d='M%.1f %dV%.1f' stroke='#ddd'/>"
			"<text x='%.1f' y='%d' text-anchor='middle' fill='#666'>%g</text>\n",
			x, TOP - 3, bottom, x, TOP - 7, i * step);
	}
}

static void draw_task(const struct chart *chart, uint32_t t)
{
	static const char *const colours[] = { "#8ecae6", "#ffcb77", "#a7d7a0",
					       "#f4a6a3", "#c8b6e2", "#d5c7a3" };
	const char *const *names = chart->labels->tasks;
	double duration = chart->dag->tasks.items[t].duration, width = duration * chart->scale;
	double x = MARGIN + chart->start[t] * chart->scale;
	double y = TOP + chart->lanes[t] * chart->lane_height;
	size_t characters = names && names[t] ? strlen(names[t]) : (size_t)log10(t + 1) + 1;

	fprintf(chart->out, "<g><title>");
	put_name(chart->out, names, "task ", t);
	fprintf(chart->out,
		": %.6g to %.6g</title><rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' "
		"fill='%s'/>",
		chart->start[t], chart->start[t] + duration, x, y, fmax(width - 0.5, 0.5),
		chart->lane_height * 0.9, colours[t % ARRAY_SIZE(colours)]);
	if (chart->lane_height == LANE_HEIGHT && width > (double)characters * CHARACTER_WIDTH) {
		fprintf(chart->out, "<text x='%.1f' y='%.1f' text-anchor='middle'>", x + width / 2,
			y + 14);
		put_name(chart->out, names, "", t);
		fputs("</text>", chart->out);
	}
	fputs("</g>\n", chart->out);
}

/* Adds a change of use to the differences between pixels, shared by the two that it affects. */
static void add_change(double *changes, double x, double change)
{
	int pixel = (int)fmin(x, WIDTH);

	changes[pixel] += change * (1 - (x - pixel));
	changes[pixel + 1] += change * (x - pixel);
}

static void draw_curve(const struct chart *chart, uint32_t r, double top)
{
	const struct dag *dag = chart->dag;
	double changes[WIDTH + 2] = { 0 }, use = 0, bottom = top + CURVE_HEIGHT;

	for (uint32_t t = 0; t < dag->tasks.count; t++)
		FOR_EACH(demand, dag->tasks.items[t].demands) {
			double finish = chart->start[t] + dag->tasks.items[t].duration;

			if (demand->resource != r)
				continue;
			add_change(changes, chart->start[t] * chart->scale, demand->share);
			add_change(changes, finish * chart->scale, -demand->share);
		}
	fprintf(chart->out, "<text x='%d' y='%.1f'>", MARGIN, top - 5);
	put_name(chart->out, chart->labels->resources, "resource ", r);
	fprintf(chart->out, ": %.0f%% used</text>\n<path fill='#5b8db8' d='M%d %.1f",
		100 * dag->resources.items[r].load * chart->scale / WIDTH, MARGIN, bottom);
	for (int x = 0; x < WIDTH; x++) {
		use += changes[x];
		if (changes[x] != 0)
			fprintf(chart->out, "H%dV%.1f", MARGIN + x, bottom - use * CURVE_HEIGHT);
	}
	fprintf(chart->out,
		"H%dV%.1fZ'/>\n<rect x='%d' y='%.1f' width='%d' height='%d' fill='none' "
		"stroke='#999'/>\n",
		MARGIN + WIDTH, bottom, MARGIN, top, WIDTH, CURVE_HEIGHT);
}

static void draw_busiest(const struct chart *chart, uint32_t curves, double top)
{
	const struct dag *dag = chart->dag;
	bool *drawn = PER_RESOURCE(dag, bool);

	for (uint32_t i = 0; i < curves; i++) {
		uint32_t busiest = 0;

		for (uint32_t r = 0; r < dag->resources.count; r++)
			if (!drawn[r] &&
			    (drawn[busiest] ||
			     dag->resources.items[r].load > dag->resources.items[busiest].load))
				busiest = r;
		drawn[busiest] = true;
		draw_curve(chart, busiest, top + CURVE_GAP + i * (CURVE_GAP + CURVE_HEIGHT));
	}
	free(drawn);
}

void gantt_draw(FILE *out, const struct dag *dag, const double *start,
		const struct gantt_labels *labels)
{
	struct chart chart = { .out = out,
			       .dag = dag,
			       .start = start,
			       .labels = labels,
			       .makespan = dag_makespan(dag, start),
			       .lanes = PER_TASK(dag, uint32_t) };
	uint32_t curves = MIN(dag->resources.count, MOST_CURVES);
	double bottom;

	chart.scale = WIDTH / (chart.makespan > 1e-100 ? chart.makespan : 1);
	assign_lanes(&chart);
	bottom = TOP + chart.lane_count * chart.lane_height;
	fprintf(out,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%.0f' "
		"font-family='sans-serif' font-size='11'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		WIDTH + 2 * MARGIN, bottom + curves * (CURVE_GAP + CURVE_HEIGHT) + MARGIN);
	draw_heading(&chart);
	draw_axis(&chart, bottom);
	for (uint32_t t = 0; t < dag->tasks.count; t++)
		draw_task(&chart, t);
	draw_busiest(&chart, curves, bottom);
	fputs("</svg>\n", out);
	free(chart.lanes);
}
