#include "mon/sched_command.h"

#include <openssl/crypto.h>

#include "common/base/log.h"

static const char *text_of(const struct command *command, const char *name)
{
	return json_string_value(json_object_get(command->arguments, name));
}

static int set_one(struct config_draft *draft, char *key, struct error *error)
{
	char *value = key;

	strsep(&value, "=");
	if (!value)
		return error_set(error, -EINVAL, "'%.100s' is not [QUEUE.]SETTING=VALUE", key);
	if (!strcmp(key, "rules"))
		return config_draft_set_rules(draft, value, error);
	if (!strncmp(key, "pool:", strlen("pool:")))
		return config_draft_limit_user(draft, bytes_of_string(key + strlen("pool:")), value,
					       error);

	const char *dot = strrchr(key, '.');

	if (!dot)
		return sched_config_set(&draft->config, key, value, error);

	int queue = config_draft_add_queue(draft, bytes_of(key, dot - key), error);

	return queue < 0 ? queue
			 : queue_config_set(&draft->config.queues.items[queue], dot + 1, value,
					    error);
}

int queues_set(struct command *command, struct config_draft *draft)
{
	json_t *settings = json_object_get(command->arguments, "settings");
	int err = 0;

	for (size_t i = 0; !err && i < json_array_size(settings); i++) {
		char *setting = must(strdup(json_string_value(json_array_get(settings, i))));

		err = set_one(draft, setting, &command->status);
		free(setting);
	}
	return err;
}

int queues_remove(struct command *command, struct config_draft *draft)
{
	return config_draft_remove_queue(draft, bytes_of_string(text_of(command, "queue")),
					 &command->status);
}

int queues_reset(struct command *command UNUSED, struct config_draft *draft)
{
	config_draft_free(draft);
	config_draft_init(draft, NULL);
	return 0;
}

/* The file comes as hexadecimal digits, since it may be in any encoding. */
int queues_load(struct command *command, struct config_draft *draft)
{
	const char *digits = text_of(command, "hex");
	size_t length = strlen(digits) / 2;
	uint8_t *xml = must(malloc(length + 1));
	int err = OPENSSL_hexstr2buf_ex(xml, length + 1, &length, digits, '\0')
			  ? queues_reset(command, draft)
			  : error_set(&command->status, -EINVAL, "'hex' is not hexadecimal");

	if (!err)
		err = config_draft_load(draft, bytes_of(xml, length), &command->status);
	free(xml);
	return err;
}

int queues_change(struct command *command, const struct cluster_view *view,
		  queues_change_fn *change)
{
	struct error *status = &command->status;
	struct config_draft draft;

	config_draft_init(&draft, view->state->queues);

	int err = change(command, &draft);

	if (!err)
		err = sched_config_check(&draft.config, &(struct config_fault){ 0 }, status);
	if (!err) {
		free(command->queues);
		command->queues = must(codec_clone(&sched_config_codec, &draft.config));
		error_set(status, 0, "the queues are configured: %u in all, with the root",
			  draft.config.queues.count);
	} else {
		struct error raw = *status;

		escape_text(status->text, sizeof(status->text), raw.text, strlen(raw.text));
	}
	config_draft_free(&draft);
	return err;
}
