"""The PostgreSQL store's SQL."""

from budget.records import Call, Wallet
from budget.stores.base import APPLICATION_ID, FORMAT_VERSION, LATER_TURNS

SCHEMA = f"""
CREATE TABLE budget_format (version integer NOT NULL);
INSERT INTO budget_format VALUES ({FORMAT_VERSION});
CREATE TABLE budget_wallets (
    name text COLLATE "C" PRIMARY KEY, identity text NOT NULL, currency text NOT NULL,
    initial_cap bigint NOT NULL, initial_calls_per_minute bigint,
    cap bigint NOT NULL, calls_per_minute bigint, frozen boolean NOT NULL,
    audit_count bigint NOT NULL, call_count bigint NOT NULL, exposure numeric NOT NULL
);
CREATE TABLE budget_calls (
    wallet text COLLATE "C", op text COLLATE "C", state text NOT NULL, maximum bigint NOT NULL,
    intent text NOT NULL, intent_sha256 text NOT NULL, reserved_at_us bigint NOT NULL,
    quote_expires_at_us bigint, turn bigint, claimed_at_us bigint, billed_at_us bigint,
    charged bigint, evidence text COLLATE "C", PRIMARY KEY (wallet, op)
);
CREATE UNIQUE INDEX budget_calls_by_evidence ON budget_calls (evidence, wallet) WHERE evidence IS NOT NULL;
CREATE UNIQUE INDEX budget_calls_by_turn ON budget_calls (turn, wallet) WHERE turn IS NOT NULL;
CREATE TABLE budget_audit (
    wallet text COLLATE "C", number bigint, at_us bigint NOT NULL, action text NOT NULL,
    old bigint, new bigint, reason text NOT NULL, PRIMARY KEY (wallet, number)
);
"""

# Plans are made once a session, perhaps while the tables are empty, and must stay good when they are not.
PLANNER_SETTINGS = {
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
}

# Each schema that holds ledgers: its name, whether search_path leads there, and whether we may read it.
SCHEMAS = """
SELECT json_build_array(nspname, pg_table_is_visible(pg_class.oid),
    has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(pg_class.oid, 'SELECT'))
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname = 'budget_wallets' AND relpersistence <> 't'
    AND relnamespace IN (SELECT relnamespace FROM pg_class WHERE relname = 'budget_format')"""
# Neon runs without fsync, and is durable all the same: a commit waits for the log servers behind this name.
_NEON_STANDBY = "walproposer"
FACTS = f"""
SELECT json_build_array(pg_backend_pid(), pg_is_in_recovery(), current_setting('synchronous_commit'),
    ARRAY(SELECT name FROM unnest(ARRAY['fsync', 'full_page_writes']) AS name
        WHERE current_setting(name) <> 'on'
            AND current_setting('synchronous_standby_names') <> '{_NEON_STANDBY}'),
    current_schema(), ARRAY({SCHEMAS}))"""
LOCK_FOR_NEW_BUDGET = f"SELECT pg_advisory_xact_lock({APPLICATION_ID});"

CALL_ROW = f"json_build_array({', '.join(Call._fields)})"

# A budget's lock is its own random identity. Release 0.1.0 locks a checksum of the name ($2), which other
# budgets can have too: sharing that lock keeps such a process from writing beside us, and delays nobody else.
_KEY = "('x' || identity)::bit(64)::bigint # tableoid::bigint"
_TURN = "SELECT reserved_at_us FROM budget_calls WHERE turn = {} AND wallet IS NOT DISTINCT FROM name"
# A subquery per key, and IS NOT DISTINCT FROM, keep the planner from walking all of a wallet's calls.
STATEMENTS = {
    "budget_lock": f"""
        SELECT pg_advisory_xact_lock_shared({APPLICATION_ID}, $2), pg_advisory_xact_lock({_KEY})
        FROM budget_wallets WHERE name = $1""",
    "budget_try_lock": f"""
        SELECT pg_try_advisory_xact_lock_shared({APPLICATION_ID}, $2) AND pg_try_advisory_xact_lock({_KEY})
        FROM budget_wallets WHERE name = $1""",
    "budget_load": f"""
        SELECT json_build_array(
            json_build_array({", ".join(Wallet._fields)}),
            call_count > 0 AND NOT EXISTS (SELECT FROM budget_calls WHERE wallet = name),
            (extract(epoch FROM clock_timestamp()) * 1000000)::bigint,
            CASE WHEN calls_per_minute IS NOT NULL THEN (
                SELECT CASE WHEN first.reserved_at_us <= extract(epoch FROM clock_timestamp()) * 1000000
                    THEN ARRAY[first.reserved_at_us]
                    ELSE ARRAY(SELECT ({_TURN.format("call_count - calls_per_minute + later")})
                        FROM generate_series(0, {LATER_TURNS}) AS later ORDER BY later) END
                FROM ({_TURN.format("call_count - calls_per_minute")}) AS first) END,
            ARRAY(SELECT (SELECT {CALL_ROW} FROM budget_calls WHERE wallet = name AND op = asked)
                FROM unnest($2::text[]) AS asked),
            ARRAY(SELECT (SELECT evidence FROM budget_calls
                WHERE evidence = asked AND wallet IS NOT DISTINCT FROM name) FROM unnest($3::text[]) AS asked)
        ) FROM budget_wallets WHERE name = $1""",
    "budget_save_wallet": """
        UPDATE budget_wallets
        SET cap = $2, calls_per_minute = $3, frozen = $4, audit_count = $5, call_count = $6, exposure = $7
        WHERE name = $1""",
    "budget_save_calls": """
        INSERT INTO budget_calls SELECT * FROM json_populate_recordset(NULL::budget_calls, $1::json)
        ON CONFLICT (wallet, op) DO UPDATE SET
            state = excluded.state, claimed_at_us = excluded.claimed_at_us,
            billed_at_us = excluded.billed_at_us, charged = excluded.charged, evidence = excluded.evidence""",
}
