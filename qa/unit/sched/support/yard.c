#include "qa/unit/sched/support/yard.h"

#include <stdio.h>

static int run_line(struct config_draft *draft, char *line, struct error *error)
{
	char *rest, *name = strtok_r(line, " ", &rest);
	bool global = !name || !strcmp(name, "-");
	int queue = global ? 0 : config_draft_add_queue(draft, bytes_of_string(name), error);
	int err = MIN(queue, 0);

	for (char *word; name && !err && (word = strtok_r(NULL, " ", &rest));) {
		const char *key = strsep(&word, "=");

		if (!global)
			err = queue_config_set(&draft->config.queues.items[queue], key, word,
					       error);
		else if (!strcmp(key, "rules"))
			err = config_draft_set_rules(draft, word, error);
		else
			err = sched_config_set(&draft->config, key, word, error);
	}
	return err;
}

sched_config_t *yard_parse(const char *script, struct error *error)
{
	struct config_draft draft;
	char *copy = must(strdup(script)), *rest = *script == '<' ? NULL : copy;

	config_draft_init(&draft, NULL);

	int err = rest ? 0 : config_draft_load(&draft, bytes_of_string(script), error);

	while (!err && rest)
		err = run_line(&draft, strsep(&rest, ";"), error);
	if (!err)
		err = sched_config_check(&draft.config, &(struct config_fault){ 0 }, error);

	sched_config_t *config = err ? NULL : codec_clone(&sched_config_codec, &draft.config);

	config_draft_free(&draft);
	free(copy);
	return config;
}

void yard_configure(struct yard *yard, const char *script)
{
	struct error error;
	sched_config_t *config = yard_parse(script, &error);

	ck_assert_msg(config, "%s", error.text);
	sched_configure(yard->sched, config);
	free(config);
}

struct yard *yard_open(const char *script, resources_t capacity)
{
	struct yard *yard = NEW(struct yard);

	yard->sched = sched_create(NULL);
	yard_configure(yard, script);
	sched_set_capacity(yard->sched, 0, &capacity);
	yard_run(yard);
	return yard;
}

void yard_close(struct yard *yard)
{
	for (uint32_t i = 0; i < yard->app_count; i++)
		if (yard->apps[i].names)
			sched_finish(yard->sched, &yard->apps[i]);
	ck_assert(resources_equal(&yard->sched->total, &(resources_t){ 0 }));
	ck_assert(resources_equal(&yard->sched->root->contender.used, &(resources_t){ 0 }));
	FOR_EACH(node, yard->sched->nodes)
		ck_assert(!*node || (resources_equal(&(*node)->used, &(resources_t){ 0 }) &&
				     resources_equal(&(*node)->revoked, &(resources_t){ 0 })));
	sched_destroy(yard->sched);
	free(yard);
}

struct sched_app *yard_submit(struct yard *yard, const char *user, const char *group,
			      const char *queue, struct sched_request request)
{
	sched_names_t names = { bytes_of_string(user), bytes_of_string(group),
				bytes_of_string(queue) };

	ck_assert_uint_lt(yard->app_count, YARD_APPS);
	request.node_count = MAX(request.node_count, 1);
	sched_submit(yard->sched, &yard->apps[yard->app_count], &names, &request);
	return &yard->apps[yard->app_count++];
}

struct sched_app *yard_add(struct yard *yard, const char *queue, resources_t size, uint32_t wanted)
{
	return yard_submit(yard, "pool", "recovery", queue,
			   (struct sched_request){ .size = size, .wanted = wanted });
}

const char *yard_run(struct yard *yard)
{
	static char order[64];
	size_t count = 0;

	for (bool more = true; more;) {
		uint64_t before = yard->sched->grants;

		more = sched_run(yard->sched, yard->now_ns, 1);
		for (struct sched_app *app; (app = sched_next_changed(yard->sched));) {
			struct sched_container *container;

			TAILQ_FOREACH(container, &app->containers, link)
				if (container->id > before && count + 1 < sizeof(order))
					order[count++] = (char)('a' + (app - yard->apps));
		}
	}
	order[count] = '\0';
	return order;
}

void yard_run_until(struct yard *yard, uint64_t until_ns)
{
	for (; yard->now_ns <= until_ns; yard->now_ns += MILLISECONDS(100)) {
		yard_run(yard);
		sched_tick(yard->sched, yard->now_ns);
		yard_run(yard);
	}
}

uint32_t yard_revoked(const struct sched_app *app)
{
	const struct sched_container *container;
	uint32_t count = 0;

	TAILQ_FOREACH(container, &app->containers, link)
		count += container->revoked;
	return count;
}

const char *yard_queue_of(const struct sched_app *app)
{
	static char path[MAX_QUEUE_PATH_BYTES + 1];

	if (!app->user)
		return "none";
	snprintf(path, sizeof(path), "%.*s", BYTES_ARG(app->user->leaf->config.path));
	return path;
}

const char *yard_reason(const struct sched_app *app)
{
	static struct error reason;

	sched_explain(app, &reason);
	return reason.text;
}

const char *yard_sample(const char *name)
{
	static char text[8192];

	snprintf(text, sizeof(text), "%.*sdoc/samples/%s",
		 (int)(strlen(__FILE__) - strlen("qa/unit/sched/support/yard.c")), __FILE__, name);

	FILE *file = fopen(text, "r");

	ck_assert_msg(file, "cannot open %s", text);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}
