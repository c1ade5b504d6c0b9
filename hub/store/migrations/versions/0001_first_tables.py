"""The first tables, and the defect codes that the starter detector knows."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Column, ForeignKey

revision = "0001"
down_revision = None

INT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
REAL, BOOL, TEXT, BYTES = sa.Double, sa.Boolean, sa.Text, sa.LargeBinary
FIRST_CODES = {"hole": "HO", "oil spot": "OS", "thread error": "TH", "fly yarn": "FY"}


def upgrade() -> None:
    op.create_table(
        "accesses", Column("public_key", TEXT, primary_key=True), Column("access", BYTES, nullable=False)
    )
    op.create_table(
        "annotated", Column("kind", TEXT, primary_key=True), Column("subject_id", INT, primary_key=True)
    )
    op.create_table(
        "changes",
        Column("id", INT, primary_key=True),
        Column("at", REAL, nullable=False),
        Column("who", TEXT, nullable=False),
        Column("action", TEXT, nullable=False),
        Column("subject", TEXT, nullable=False),
        Column("detail", TEXT, nullable=False),
    )
    op.create_table(
        "daily_totals",
        Column("facet", TEXT, primary_key=True),
        Column("flaw_class", TEXT, primary_key=True),
        Column("day", INT, primary_key=True),
        Column("name", TEXT, primary_key=True),
        Column("rolls", INT, nullable=False),
        Column("area_mm2", INT, nullable=False),
        Column("flaws", INT, nullable=False),
        Column("points", INT, nullable=False),
        sa.Index(None, "facet", "name", "day"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "data_sets",
        Column("id", INT, primary_key=True),
        Column("article", TEXT, nullable=False),
        Column("version", INT, nullable=False),
        Column("created_at", REAL, nullable=False),
        Column("pictures", BYTES, nullable=False),
        Column("counts", BYTES, nullable=False),
        sa.UniqueConstraint("article", "version"),
    )
    codes = op.create_table(
        "defect_codes",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("code", TEXT, nullable=False, unique=True),
        Column("is_hole", BOOL, nullable=False),
        Column("key", INT),
    )
    op.create_table(
        "engines",
        Column("id", INT, primary_key=True),
        Column("engine_id", TEXT, nullable=False, unique=True),
        Column("name", TEXT, nullable=False),
        Column("size_bytes", INT, nullable=False),
        Column("added_at", REAL, nullable=False),
        Column("material", TEXT, nullable=False),
        Column("classes", BYTES, nullable=False),
        Column("good_class", TEXT),
    )
    op.create_table(
        "kept_photos",
        Column("sha256", TEXT, primary_key=True),
        Column("shelf", TEXT, nullable=False, index=True),
        Column("size_bytes", INT, nullable=False),
        Column("found_at_running_s", REAL, nullable=False),
        Column("is_labelled", BOOL, nullable=False),
        sa.Index(None, "is_labelled", "found_at_running_s"),
    )
    op.create_table(
        "pictures",
        Column("id", INT, primary_key=True),
        Column("article", TEXT, nullable=False, index=True),
        Column("sha256", TEXT, nullable=False),
        Column("roll", TEXT, nullable=False),
        Column("picture", BYTES, nullable=False),
        Column("is_kept", BOOL, nullable=False),
        sa.UniqueConstraint("sha256", "article"),
    )
    op.create_table(
        "profiles",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("rules", BYTES, nullable=False),
    )
    op.create_table(
        "proofs", Column("public_key", TEXT, primary_key=True), Column("engine_id", TEXT, primary_key=True)
    )
    op.create_table(
        "recipes",
        Column("id", INT, primary_key=True),
        Column("article", TEXT, nullable=False),
        Column("version", INT, nullable=False),
        Column("recipe", BYTES, nullable=False),
        Column("created_at", REAL, nullable=False),
        sa.UniqueConstraint("article", "version"),
    )
    op.create_table(
        "retention",
        Column("id", INT, primary_key=True),
        Column("running_s", REAL, nullable=False),
        Column("photo_count", INT, nullable=False),
        Column("photo_bytes", INT, nullable=False),
        Column("warning", TEXT),
    )
    op.create_table(
        "retraining_policies",
        Column("article", TEXT, primary_key=True),
        Column("after_reviews", INT),
        Column("is_automatic", BOOL, nullable=False),
        Column("naming_minutes", REAL, nullable=False),
        Column("last_review_id", INT, nullable=False),
    )
    op.create_table(
        "roll_parts",
        Column("article", TEXT, primary_key=True),
        Column("roll", TEXT, primary_key=True),
        Column("is_held_out", BOOL, nullable=False),
    )
    op.create_table(
        "rollouts",
        Column("id", INT, primary_key=True),
        Column("article", TEXT, nullable=False),
        Column("engine_id", TEXT, nullable=False),
        Column("who", TEXT, nullable=False),
        Column("started_at", REAL, nullable=False),
        Column("ended_at", REAL),
        Column("state", TEXT, nullable=False, index=True),
        Column("share", REAL, nullable=False),
        Column("cause", TEXT),
        Column("cancelled_by", TEXT),
    )
    op.create_table("shifts", Column("starts", TEXT, primary_key=True), Column("name", TEXT, nullable=False))
    op.create_table(
        "shipments",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("buyer", TEXT, nullable=False),
        Column("created_at", REAL, nullable=False),
        Column("profile_name", TEXT),
        Column("profile", BYTES, nullable=False),
    )
    op.create_table(
        "users",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("password_hash", TEXT, nullable=False),
        Column("role", TEXT, nullable=False),
        Column("disabled_at", REAL),
    )
    op.create_table(
        "webhooks",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("url", TEXT, nullable=False),
        Column("secret", TEXT, nullable=False),
    )
    op.create_table(
        "workers",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("public_key", TEXT, nullable=False, unique=True),
    )
    op.create_table(
        "articles",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False),
        Column("key", TEXT, nullable=False, unique=True),
        Column("description", TEXT, nullable=False),
        Column("search_text", TEXT, nullable=False),
        Column("recipe_id", INT, ForeignKey("recipes.id"), nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", INT, primary_key=True),
        Column("kind", TEXT, nullable=False),
        Column("article", TEXT, nullable=False, index=True),
        Column("who", TEXT, nullable=False),
        Column("created_at", REAL, nullable=False),
        Column("order", BYTES, nullable=False),
        Column("data_set_id", INT, ForeignKey("data_sets.id"), nullable=False),
        Column("after_id", INT, index=True),
        Column("state", TEXT, nullable=False, index=True),
        Column("step", TEXT, nullable=False),
        Column("share", REAL, nullable=False),
        Column("curve", BYTES, nullable=False),
        Column("cause", TEXT),
        Column("ended_at", REAL),
        Column("engine_id", TEXT),
        Column("ticket", TEXT),
        Column("events_read", INT, nullable=False),
        Column("interruptions", INT, nullable=False),
        Column("runner", TEXT),
        Column("approved_by", TEXT),
        Column("rollout_id", INT),
    )
    op.create_table(
        "lines",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("recipe_id", INT, ForeignKey("recipes.id")),
    )
    op.create_table(
        "logins",
        Column("token_sha256", TEXT, primary_key=True),
        Column("user_id", INT, ForeignKey("users.id"), nullable=False),
        Column("expires_at", REAL, nullable=False),
    )
    op.create_table(
        "preferences",
        Column("user_id", INT, ForeignKey("users.id"), primary_key=True),
        Column("units", TEXT, nullable=False),
    )
    op.create_table(
        "rollout_notes",
        Column("id", INT, primary_key=True),
        Column("rollout_id", INT, ForeignKey("rollouts.id"), nullable=False, index=True),
        Column("at", REAL, nullable=False),
        Column("text", TEXT, nullable=False),
    )
    op.create_table(
        "rollout_steps",
        Column("id", INT, primary_key=True),
        Column("rollout_id", INT, ForeignKey("rollouts.id"), nullable=False, index=True),
        Column("machine", TEXT, nullable=False),
        Column("turn", TEXT, nullable=False),
        Column("state", TEXT, nullable=False),
        Column("detail", TEXT, nullable=False),
    )
    op.create_table(
        "shipped_rolls",
        Column("number", TEXT, primary_key=True),
        Column("article_key", TEXT, primary_key=True),
        Column("shipment_id", INT, ForeignKey("shipments.id"), nullable=False, index=True),
    )
    op.create_table(
        "tokens",
        Column("id", INT, primary_key=True),
        Column("token_sha256", TEXT, nullable=False, unique=True),
        Column("user_id", INT, ForeignKey("users.id"), nullable=False),
        Column("name", TEXT, nullable=False),
        Column("role", TEXT, nullable=False),
        Column("created_at", REAL, nullable=False),
    )
    op.create_table(
        "alarms",
        Column("id", INT, primary_key=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False, index=True),
        Column("text", TEXT, nullable=False),
        Column("raised_at", REAL, nullable=False),
        Column("cleared_at", REAL),
        Column("acknowledged_at", REAL),
        Column("acknowledged_by", TEXT),
        Column("is_shown", BOOL, nullable=False, index=True),
    )
    op.create_table(
        "colourways",
        Column("id", INT, primary_key=True),
        Column("article_id", INT, ForeignKey("articles.id"), nullable=False),
        Column("name", TEXT, nullable=False),
        Column("key", TEXT, nullable=False),
        sa.UniqueConstraint("article_id", "key"),
    )
    op.create_table(
        "job_lines",
        Column("id", INT, primary_key=True),
        Column("job_id", INT, ForeignKey("jobs.id"), nullable=False, index=True),
        Column("at", REAL, nullable=False),
        Column("line", TEXT, nullable=False),
    )
    op.create_table(
        "nodes",
        Column("id", INT, primary_key=True),
        Column("name", TEXT, nullable=False, unique=True),
        Column("public_key", TEXT, unique=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False),
        Column("heard_at", REAL),
        Column("simulated", BOOL, nullable=False),
        Column("speed_m_per_min", REAL, nullable=False),
        Column("pieces_per_min", REAL),
        Column("trouble", TEXT),
        Column("alarms", BYTES),
        Column("device", TEXT),
        Column("ready_engine_id", TEXT),
        Column("stop", BYTES),
        Column("clearing", BYTES),
    )
    op.create_table(
        "registry",
        Column("id", INT, primary_key=True),
        Column("article", TEXT, nullable=False),
        Column("engine_id", TEXT, nullable=False),
        Column("parent_engine_id", TEXT),
        Column("job_id", INT, ForeignKey("jobs.id"), nullable=False),
        Column("comparison", BYTES),
        sa.UniqueConstraint("article", "engine_id"),
    )
    op.create_table(
        "rollout_switches",
        Column("id", INT, primary_key=True),
        Column("rollout_id", INT, ForeignKey("rollouts.id"), nullable=False, index=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False),
        Column("recipe_id", INT, ForeignKey("recipes.id"), nullable=False),
    )
    op.create_table(
        "rolls",
        Column("id", INT, primary_key=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False),
        Column("uuid", TEXT, nullable=False),
        Column("started", BYTES),
        Column("ended", BYTES),
        Column("number", TEXT, index=True),
        Column("started_at", REAL),
        Column("start_epoch", INT),
        Column("start_um", INT),
        Column("until_epoch", INT, nullable=False),
        Column("until_um", INT, nullable=False),
        Column("is_lot", BOOL, nullable=False),
        Column("article", TEXT, nullable=False),
        Column("colourway", TEXT, nullable=False),
        Column("order_number", TEXT, nullable=False),
        Column("lot", TEXT, nullable=False),
        Column("loom", TEXT, nullable=False),
        Column("stage", TEXT, nullable=False),
        Column("search_text", TEXT, nullable=False),
        Column("profile_id", INT, ForeignKey("profiles.id"), index=True),
        Column("signed_at", REAL),
        Column("signed_by", TEXT),
        Column("revision", INT, nullable=False),
        Column("stale_since", REAL, index=True),
        Column("length_um", INT, nullable=False),
        Column("uninspected_um", INT, nullable=False),
        Column("defect_count", INT, nullable=False),
        Column("points", INT, nullable=False),
        Column("verdict", TEXT, nullable=False),
        Column("area_mm2", INT, nullable=False),
        Column("unreviewed_count", INT, nullable=False),
        Column("at_stake", BOOL, nullable=False),
        Column("shipment_grade", BYTES),
        Column("tally", BYTES, nullable=False),
        sa.UniqueConstraint("line_id", "uuid"),
        sa.Index(None, "article", "started_at"),
        sa.Index(None, "is_lot", "started_at", "id"),
        sa.Index(None, "line_id", "start_epoch", "start_um"),
        sa.Index(None, "line_id", "until_epoch", "until_um"),
        sa.Index(None, "signed_at", "at_stake", "started_at", "id"),
        sa.Index(None, "started_at", "id"),
    )
    op.create_table(
        "announced",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("sequence", INT, nullable=False),
        Column("outcome", TEXT, nullable=False),
        Column("is_signed", BOOL, nullable=False),
    )
    op.create_table(
        "audits",
        Column("id", INT, primary_key=True),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False, index=True),
        Column("at", REAL, nullable=False),
        Column("who", TEXT, nullable=False),
        Column("file_name", TEXT, nullable=False),
        Column("audit", BYTES, nullable=False),
    )
    op.create_table(
        "cameras",
        Column("id", INT, primary_key=True),
        Column("node_id", INT, ForeignKey("nodes.id"), nullable=False),
        Column("name", TEXT, nullable=False),
        Column("calibration", BYTES),
        Column("revision", INT, nullable=False),
        Column("calibrated_at", REAL),
        Column("notes", BYTES, nullable=False),
        Column("views", BYTES, nullable=False),
        sa.UniqueConstraint("node_id", "name"),
    )
    op.create_table(
        "class_totals",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("flaw_class", TEXT, primary_key=True),
        Column("defects", INT, nullable=False),
        Column("points", INT, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "commands",
        Column("id", INT, primary_key=True),
        Column("uuid", TEXT, nullable=False, unique=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False, index=True),
        Column("node_id", INT, ForeignKey("nodes.id"), nullable=False),
        Column("who", TEXT, nullable=False),
        Column("at", REAL, nullable=False),
        Column("ends", TEXT),
        Column("starts", BYTES),
        Column("outcome", TEXT, index=True),
        Column("refusal", TEXT),
    )
    op.create_table(
        "counted_rolls",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("count", BYTES, nullable=False),
        Column("key", BYTES, nullable=False),
        Column("is_in_totals", BOOL, nullable=False),
    )
    op.create_table(
        "defects",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("flaw_id", TEXT, primary_key=True),
        Column("flaw_class", TEXT, nullable=False),
        Column("points", INT, nullable=False),
        Column("along_um", INT, nullable=False),
        Column("across_um", INT, nullable=False),
        Column("length_um", INT, nullable=False),
        Column("width_um", INT, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deliveries",
        Column("id", INT, primary_key=True),
        Column("webhook_id", INT, ForeignKey("webhooks.id"), nullable=False),
        Column("roll_id", INT, ForeignKey("rolls.id")),
        Column("roll_number", TEXT),
        Column("event", TEXT, nullable=False),
        Column("event_id", TEXT, nullable=False),
        Column("body", BYTES, nullable=False),
        Column("created_at", REAL, nullable=False, index=True),
        Column("attempts", INT, nullable=False),
        Column("due_at", REAL),
        Column("delivered_at", REAL),
        Column("outcome", TEXT, nullable=False),
        sa.Index(None, "roll_id", "webhook_id"),
        sa.Index(None, "webhook_id", "due_at"),
    )
    op.create_table(
        "dyes",
        Column("colourway_id", INT, ForeignKey("colourways.id"), primary_key=True),
        Column("line_id", INT, ForeignKey("lines.id"), primary_key=True),
        Column("dye", BYTES),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False),
        Column("at", REAL, nullable=False),
    )
    op.create_table(
        "findings",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("revision", INT, nullable=False),
        Column("digest", TEXT, nullable=False),
        Column("findings", BYTES, nullable=False),
    )
    op.create_table(
        "odometers",
        Column("odometer", TEXT, primary_key=True),
        Column("node_id", INT, ForeignKey("nodes.id"), primary_key=True),
        Column("line_id", INT, ForeignKey("lines.id"), primary_key=True),
        Column("first_epoch", INT, nullable=False),
    )
    op.create_table(
        "pieces",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("number", INT, primary_key=True),
        Column("written_at", REAL, nullable=False),
        Column("is_disputed", BOOL, nullable=False),
        Column("verdict", TEXT),
        Column("reason", TEXT, nullable=False),
        Column("letter", TEXT),
        Column("classes", TEXT, nullable=False),
        Column("label", TEXT),
        Column("awaits_review", BOOL, nullable=False),
        Column("is_reviewed", BOOL, nullable=False),
        Column("grade", BYTES),
        Column("piece", BYTES, nullable=False),
        sa.Index(None, "roll_id", "verdict", "letter", "classes", "awaits_review", "number"),
    )
    op.create_table(
        "records",
        Column("id", INT, primary_key=True),
        Column("node_id", INT, ForeignKey("nodes.id"), nullable=False),
        Column("stream", TEXT, nullable=False),
        Column("sequence", INT, nullable=False),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False),
        Column("written_at", REAL, nullable=False),
        Column("record", BYTES, nullable=False),
        Column("epoch", INT),
        Column("from_um", INT),
        Column("to_um", INT),
        sa.UniqueConstraint("node_id", "stream", "sequence"),
        sa.Index(None, "line_id", "epoch", "from_um", "to_um"),
    )
    op.create_table(
        "repeats",
        Column("id", INT, primary_key=True),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False, index=True),
        Column("day", INT, nullable=False),
        Column("flaw_class", TEXT, nullable=False),
        Column("flaws", INT, nullable=False),
        Column("across_um", INT, nullable=False),
        Column("pitch_um", INT),
        sa.Index(None, "day", "id"),
    )
    op.create_table(
        "reviews",
        Column("id", INT, primary_key=True),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False, index=True),
        Column("piece_number", INT),
        Column("at", REAL, nullable=False),
        Column("who", TEXT, nullable=False),
        Column("review", BYTES),
        Column("piece_review", BYTES),
        Column("undoes_id", INT, ForeignKey("reviews.id"), index=True),
        Column("flaw_count", INT, nullable=False),
        sa.Index(None, "roll_id", "piece_number"),
    )
    op.create_table(
        "roll_signs",
        Column("id", INT, primary_key=True),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False, index=True),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False, index=True),
        Column("camera", TEXT, nullable=False),
        Column("engine_id", TEXT, nullable=False),
        Column("revision", INT, nullable=False),
        Column("score", REAL, nullable=False),
        Column("forwarded_percent", REAL, nullable=False),
        Column("brightness", REAL, nullable=False),
        Column("focus", REAL, nullable=False),
        Column("starts_afresh", BOOL, nullable=False),
        sa.Index(None, "line_id", "camera", "engine_id"),
        sa.Index(None, "line_id", "camera", "engine_id", "starts_afresh"),
    )
    op.create_table(
        "runs",
        Column("node_id", INT, ForeignKey("nodes.id"), primary_key=True),
        Column("stream", TEXT, primary_key=True, index=True),
        Column("first", INT, primary_key=True),
        Column("last", INT, nullable=False),
    )
    op.create_table(
        "sampled_rolls",
        Column("roll_id", INT, ForeignKey("rolls.id"), primary_key=True),
        Column("sample_id", INT, index=True),
    )
    op.create_table(
        "samples",
        Column("id", INT, primary_key=True),
        Column("node_id", INT, ForeignKey("nodes.id"), nullable=False),
        Column("pixels", INT, nullable=False),
        Column("clean_only", BOOL, nullable=False),
        Column("asked_at", REAL, nullable=False),
        Column("is_wanted", BOOL, nullable=False, index=True),
        Column("frames_had", INT, nullable=False),
        Column("frames", INT),
        Column("mm_per_px", REAL),
    )
    op.create_table(
        "set_aside",
        Column("node_id", INT, ForeignKey("nodes.id"), primary_key=True),
        Column("stream", TEXT, primary_key=True),
        Column("sequence", INT, primary_key=True),
        Column("written_at", REAL, nullable=False),
        Column("line_id", INT, ForeignKey("lines.id"), nullable=False),
        Column("first_epoch", INT, nullable=False),
        Column("reason", TEXT, nullable=False),
        Column("content", BYTES, nullable=False),
    )
    op.create_table(
        "signings",
        Column("id", INT, primary_key=True),
        Column("roll_id", INT, ForeignKey("rolls.id"), nullable=False, index=True),
        Column("at", REAL, nullable=False),
        Column("who", TEXT, nullable=False),
        Column("note", TEXT, nullable=False),
        Column("verdict", TEXT),
        Column("points", INT),
        Column("findings_digest", TEXT),
        Column("graded", BYTES),
    )
    op.create_table(
        "labelled_photos",
        Column("sha256", TEXT, primary_key=True),
        Column("review_id", INT, ForeignKey("reviews.id"), primary_key=True),
    )
    op.create_table(
        "lessons",
        Column("id", INT, primary_key=True),
        Column("article_id", INT, ForeignKey("articles.id"), nullable=False, index=True),
        Column("line_id", INT, ForeignKey("lines.id")),
        Column("sample_id", INT, ForeignKey("samples.id")),
        Column("who", TEXT, nullable=False),
        Column("asked_at", REAL, nullable=False),
        Column("state", TEXT, nullable=False, index=True),
        Column("cause", TEXT, nullable=False),
        Column("job_id", INT),
    )
    op.bulk_insert(
        codes,
        [
            {"name": name, "code": code, "is_hole": name == "hole", "key": key}
            for key, (name, code) in enumerate(FIRST_CODES.items(), 1)
        ],
    )
