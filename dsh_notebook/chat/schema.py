"""The store's tables, as the steps that bring a file to each version."""

APPLICATION_ID = 0x4453484E  # "DSHN"
IN_BATCH = "origin IN ('batch', 'label', 'sweep')"

_VERSION_1 = (
    "CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL)",
    """CREATE TABLE calls (
        time REAL NOT NULL, model TEXT NOT NULL, level TEXT NOT NULL, score REAL, status TEXT NOT NULL,
        replayed INTEGER NOT NULL, errors INTEGER NOT NULL, prompt_tokens INTEGER NOT NULL,
        completion_tokens INTEGER NOT NULL, reasoning_tokens INTEGER NOT NULL,
        cache_hit_tokens INTEGER NOT NULL, amount REAL, currency TEXT, todo TEXT, prompt TEXT NOT NULL)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_VERSION_2 = (
    "ALTER TABLE replies ADD COLUMN checksum INTEGER",
    "ALTER TABLE calls ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0",
)
# Older calls do not name their replies. A reply is begun before its call is logged, and has the same counts
# of tokens, so the two are joined wherever no other reply with those counts was under way.
_JOIN_OLD_CALLS = """
    WITH events (tokens, time, step, key, call) AS (
        SELECT json_extract(reply, '$.usage.prompt_tokens', '$.usage.completion_tokens'),
            (julianday(json_extract(reply, '$.created')) - julianday('1970-01-01')) * 86400, 1, key, NULL
        FROM replies WHERE json_valid(reply) AND json_type(reply, '$.reasoning') = 'text'
        UNION ALL
        SELECT json_array(prompt_tokens, completion_tokens), time, -1, NULL, rowid
        FROM calls WHERE NOT replayed AND NOT estimated AND level != 'translation'
    ), pairs AS (
        SELECT call, lag(key) OVER alike AS key, sum(step) OVER alike AS under_way
        FROM events WINDOW alike AS (PARTITION BY tokens ORDER BY time)
    )
    INSERT INTO joined
    SELECT call, key || '@' || json_extract(reply, '$.created'), json_extract(reply, '$.text')
    FROM pairs JOIN replies USING (key)
    WHERE call AND under_way = 0 AND NOT json_array_length(reply, '$.tool_calls')"""
_VERSION_3 = (
    *(
        f"ALTER TABLE calls ADD COLUMN {name} TEXT NOT NULL DEFAULT ''"
        for name in ("origin", "reply", "parent", "chat", "server", "served_model", "fingerprint", "advised")
    ),
    "ALTER TABLE calls ADD COLUMN attachments INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE calls ADD COLUMN tools INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE calls ADD COLUMN system INTEGER REFERENCES systems",
    "ALTER TABLE calls ADD COLUMN answer TEXT",
    "CREATE TABLE systems (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE)",  # A batch has one for all.
    "CREATE VIRTUAL TABLE words USING fts5(text, content='')",
    "CREATE TEMP TABLE joined (call INTEGER PRIMARY KEY, id, text)",
    _JOIN_OLD_CALLS,
    """UPDATE calls SET (reply, answer) = (SELECT id, nullif(text, '') FROM joined WHERE call = calls.rowid)
        WHERE rowid IN (SELECT call FROM joined) AND status != 'failed'""",
    "CREATE INDEX answers ON calls (reply) WHERE answer IS NOT NULL",
    f"CREATE INDEX own_answers ON calls (time) WHERE answer IS NOT NULL AND NOT {IN_BATCH}",
    "CREATE INDEX chats ON calls (chat) WHERE chat != ''",
)
MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
VERSION = len(MIGRATIONS)
