#include "common/msg/credit.h"

enum {
	PARTS = 32
};

static const uint8_t parts[TRAFFICS][BRACKETS] = {
	[TRAFFIC_CONTROL] = { 1, 1 },
	[TRAFFIC_REPLICATION] = { 4, 8 },
	[TRAFFIC_RECOVERY] = { 2, 4 },
	[TRAFFIC_CLIENT] = { 4, 8 },
};

/*
 * An account stops once it has more than is left: one gets half, two a third each, and so on. Nor
 * does it ever get more than half, so that however slow it is, any other's message fits beside it.
 */
static bool is_fair(const struct credit *credit)
{
	const struct holding *holding = credit->holding;

	return !holding->used ||
	       holding->used + MAX(holding->share->used, holding->used + 2 * credit->bytes) <=
		       holding->share->size;
}

static bool fits(const struct credit *credit)
{
	const struct share *share = credit->holding->share;

	return !share->used || share->used + credit->bytes <= share->size;
}

static void charge(struct holding *holding, uint64_t bytes)
{
	holding->used += bytes;
	holding->share->used += bytes;
}

/* In order of arrival, but for those that have had their part. */
static void serve_share(struct share *share)
{
	struct claim *claim, *next;

	share->contended = false;
	TAILQ_FOREACH_SAFE(claim, &share->claims, link, next) {
		if (!is_fair(&claim->credit))
			continue;
		if (!fits(&claim->credit)) {
			share->contended = true;
			return;
		}
		TAILQ_REMOVE(&share->claims, claim, link);
		claim->waiting = false;
		charge(claim->credit.holding, claim->credit.bytes);
		claim->granted(claim);
	}
}

static void serve(struct io_task *task)
{
	struct credit_pool *pool = container_of(task, struct credit_pool, serve);

	for (int traffic = 0; traffic < TRAFFICS; traffic++)
		for (int bracket = 0; bracket < BRACKETS; bracket++)
			serve_share(&pool->shares[traffic][bracket]);
}

void credit_pool_init(struct credit_pool *pool, struct io *io, uint64_t bytes)
{
	*pool = (struct credit_pool){ .io = io, .serve.run = serve };
	for (int traffic = 0; traffic < TRAFFICS; traffic++) {
		for (int bracket = 0; bracket < BRACKETS; bracket++) {
			struct share *share = &pool->shares[traffic][bracket];

			share->size = bytes / PARTS * parts[traffic][bracket];
			TAILQ_INIT(&share->claims);
		}
	}
}

void credit_pool_destroy(struct credit_pool *pool)
{
	struct account *account, *next;

	io_cancel(pool->io, &pool->serve);
	LIST_FOREACH_SAFE(account, &pool->accounts, link, next)
		free(account);
}

/* Accounts */

struct account *account_open(struct credit_pool *pool, enum traffic traffic)
{
	struct account *account = calloc(1, sizeof(*account));

	if (!account)
		return NULL;
	account->pool = pool;
	for (int bracket = 0; bracket < BRACKETS; bracket++)
		account->holdings[bracket] =
			(struct holding){ account, &pool->shares[traffic][bracket], 0 };
	LIST_INSERT_HEAD(&pool->accounts, account, link);
	return account;
}

void account_close(struct account *account)
{
	account->closed = true;
	for (int bracket = 0; bracket < BRACKETS; bracket++)
		if (account->holdings[bracket].used)
			return;
	LIST_REMOVE(account, link);
	free(account);
}

enum bracket account_bracket(const struct account *account, uint64_t rendezvous_bytes)
{
	return rendezvous_bytes > account->holdings[BRACKET_RENDEZVOUS].share->size / 2
		       ? BRACKET_OUTSIZE
		       : BRACKET_RENDEZVOUS;
}

/* Claims */

bool claim_make(struct claim *claim, struct account *account, enum bracket bracket, uint64_t bytes)
{
	struct holding *holding = &account->holdings[bracket];
	struct share *share = holding->share;

	claim->credit = (struct credit){ holding, bytes };
	if (!share->contended && is_fair(&claim->credit) && fits(&claim->credit)) {
		charge(holding, bytes);
		return true;
	}
	claim->waiting = true;
	share->contended |= is_fair(&claim->credit);
	TAILQ_INSERT_TAIL(&share->claims, claim, link);
	return false;
}

bool claim_make_first_free(struct claim *claim, struct account *account, uint64_t bytes)
{
	struct holding *holding = &account->holdings[BRACKET_EAGER];

	if (holding->used)
		return claim_make(claim, account, BRACKET_EAGER, bytes);
	claim->credit = (struct credit){ holding, bytes };
	charge(holding, bytes);
	return true;
}

void claim_drop(struct claim *claim)
{
	struct holding *holding = claim->credit.holding;

	if (!claim->waiting) {
		credit_release(&claim->credit);
		return;
	}
	TAILQ_REMOVE(&holding->share->claims, claim, link);
	io_defer(holding->account->pool->io, &holding->account->pool->serve);
	claim->waiting = false;
	claim->credit = (struct credit){ 0 };
}

/* Credit */

struct credit credit_move(struct credit *from)
{
	struct credit credit = *from;

	*from = (struct credit){ 0 };
	return credit;
}

void credit_raise(struct credit *credit, uint64_t bytes)
{
	if (!credit->holding || bytes <= credit->bytes)
		return;
	charge(credit->holding, bytes - credit->bytes);
	credit->bytes = bytes;
}

void credit_release(struct credit *credit)
{
	struct credit released = credit_move(credit);
	struct holding *holding = released.holding;

	if (!holding)
		return;

	struct account *account = holding->account;

	holding->used -= released.bytes;
	holding->share->used -= released.bytes;
	if (!TAILQ_EMPTY(&holding->share->claims))
		io_defer(account->pool->io, &account->pool->serve);
	if (account->closed)
		account_close(account);
}

bool credit_is_wanted(const struct credit *credit)
{
	return credit->holding && credit->holding->share->contended;
}
