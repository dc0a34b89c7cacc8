/*
 * The receiving end of the three protocols: when a frame may come in.
 *
 * A short or eager frame is sent unasked, and stays in the socket until it has credit. A rendezvous
 * is announced, and sent once it has been cleared. Frames are sent in order, whichever they are.
 */
#include "common/msg/connection.h"

/* What the allocator and an owner add to a message that is kept. */
enum {
	OVERHEAD_BYTES = 256
};

static uint64_t cost_of(const struct prefix *prefix)
{
	return (uint64_t)prefix_payload(prefix) + OVERHEAD_BYTES;
}

static struct credit *slot(struct intake *intake, uint8_t number)
{
	return &intake->announcements[number % MAX_ANNOUNCED];
}

static void note_cleared(struct connection *connection)
{
	const struct messenger_config *config = &connection->messenger->config;
	struct intake *intake = &connection->intake;

	if (config->overdrawn &&
	    account_bracket(intake->account, intake->rendezvous.credit.bytes) == BRACKET_OUTSIZE)
		io_defer(config->io, config->overdrawn);
	*slot(intake, intake->cleared++) = credit_move(&intake->rendezvous.credit);
	outbound_note(connection, FRAME_NOTE);
}

/* In order, so that a cleared frame is never behind one that is not. */
static void clear_announced(struct connection *connection)
{
	struct intake *intake = &connection->intake;

	while (intake->cleared != intake->announced && !intake->rendezvous.waiting) {
		uint64_t bytes = slot(intake, intake->cleared)->bytes;

		if (claim_make(&intake->rendezvous, intake->account,
			       account_bracket(intake->account, bytes), bytes))
			note_cleared(connection);
	}
}

static void rendezvous_granted(struct claim *claim)
{
	struct connection *connection = container_of(claim, struct connection, intake.rendezvous);

	note_cleared(connection);
	clear_announced(connection);
}

static void frame_granted(struct claim *claim)
{
	inbound_resume(container_of(claim, struct connection, intake.frame));
}

int intake_start(struct connection *connection)
{
	struct intake *intake = &connection->intake;

	if (!connection->metered)
		return 0;
	intake->frame.granted = frame_granted;
	intake->rendezvous.granted = rendezvous_granted;
	intake->account = account_open(&connection->messenger->pool, connection->traffic);
	return intake->account ? 0 : -ENOMEM;
}

void intake_end(struct intake *intake)
{
	if (!intake->account)
		return;
	claim_drop(&intake->frame);
	claim_drop(&intake->rendezvous);
	for (int i = 0; i < MAX_ANNOUNCED; i++)
		credit_release(&intake->announcements[i]);
	account_close(intake->account);
	intake->account = NULL;
}

static int breach(struct connection *connection, const char *fault)
{
	const struct prefix *prefix = &connection->in.prefix;

	return error_set(&connection->cause, -EBADMSG, "%s of %" PRIu32 " bytes %s",
			 message_name(prefix->type), prefix_payload(prefix), fault);
}

static int take_announcement(struct connection *connection, const struct prefix *prefix)
{
	struct intake *intake = &connection->intake;

	if (!intake->account || (uint8_t)(intake->announced - intake->redeemed) == MAX_ANNOUNCED)
		return breach(connection, "is one announcement too many");
	*slot(intake, intake->announced++) = (struct credit){ .bytes = cost_of(prefix) };
	clear_announced(connection);
	return 0;
}

static int take_rendezvous(struct connection *connection, const struct prefix *prefix)
{
	struct intake *intake = &connection->intake;

	if (intake->redeemed == intake->cleared ||
	    slot(intake, intake->redeemed)->bytes != cost_of(prefix))
		return breach(connection, "was not cleared");
	intake->frame.credit = credit_move(slot(intake, intake->redeemed++));
	return 0;
}

/*
 * A session's frames get no favour, or each reset would let one more in. But a lease must not wait
 * for the credit that others hold, so those of the control lane do.
 */
static int take_eager(struct connection *connection, const struct prefix *prefix)
{
	struct intake *intake = &connection->intake;

	if (!intake->account)
		return 0;
	if (prefix_payload(prefix) > connection->messenger->config.settings.eager_bytes)
		return breach(connection, "was not announced");
	if (is_short(connection, prefix_payload(prefix)) &&
	    (!prefix->sequence || connection->traffic == TRAFFIC_CONTROL))
		claim_make_first_free(&intake->frame, intake->account, cost_of(prefix));
	else
		claim_make(&intake->frame, intake->account, BRACKET_EAGER, cost_of(prefix));
	return 0;
}

int intake_take(struct connection *connection, const struct prefix *prefix)
{
	uint32_t most = connection->messenger->config.client_message_bytes;

	if (most && connection->traffic == TRAFFIC_CLIENT && prefix_payload(prefix) > most)
		return error_set(&connection->cause, -EMSGSIZE,
				 "oversized %s: %" PRIu32
				 " bytes, where a client's limit is %" PRIu32,
				 message_name(prefix->type), prefix_payload(prefix), most);
	switch (prefix->kind) {
	case FRAME_EAGER:
		return take_eager(connection, prefix);
	case FRAME_RENDEZVOUS:
		return take_rendezvous(connection, prefix);
	case FRAME_ANNOUNCEMENT:
		return take_announcement(connection, prefix);
	default:
		return 0;
	}
}

uint64_t messenger_outsize_bytes(const struct messenger *messenger)
{
	uint64_t bytes = 0;

	for (int traffic = 0; traffic < TRAFFICS; traffic++)
		bytes += messenger->pool.shares[traffic][BRACKET_OUTSIZE].used;
	return bytes;
}

bool intake_expects_bytes(const struct intake *intake, bool *wanted)
{
	bool is_arriving = intake->frame.credit.holding && !intake->frame.waiting;

	*wanted = is_arriving && credit_is_wanted(&intake->frame.credit);
	for (uint8_t i = intake->redeemed; i != intake->cleared; i++)
		*wanted |= credit_is_wanted(&intake->announcements[i % MAX_ANNOUNCED]);
	return is_arriving || intake->redeemed != intake->cleared;
}
