"""A roll's details, findings, reviews and sign-off; profiles, defect codes, shipments and audits."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_rules()
    _extend_rolls()
    _add_derived_tables()
    _add_decisions()


def _needed(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _id() -> sa.Column[int]:
    return sa.Column("id", INT64, primary_key=True)


def _name() -> sa.Column[str]:
    return sa.Column("name", sa.Text(), nullable=False, unique=True)


def _roll_key() -> sa.Column[int]:
    return sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), primary_key=True)


def _decision() -> list[sa.Column[Any]]:
    roll = sa.Column("roll_id", INT64, sa.ForeignKey("rolls.id"), nullable=False, index=True)
    return [_id(), roll, *_needed(sa.Double(), "at"), *_needed(sa.Text(), "who")]


def _add_rules() -> None:
    op.create_table("profiles", _id(), _name(), *_needed(sa.LargeBinary(), "rules"))
    codes = op.create_table(
        "defect_codes",
        _id(),
        _name(),
        sa.Column("code", sa.Text(), nullable=False, unique=True),
        *_needed(sa.Boolean(), "is_hole"),
        sa.Column("key", INT64),
    )
    # The classes that the starter detector knows.
    known = [("hole", "HO"), ("oil spot", "OS"), ("thread error", "TH"), ("fly yarn", "FY")]
    op.bulk_insert(
        codes,
        [
            {"name": name, "code": code, "is_hole": name == "hole", "key": key}
            for key, (name, code) in enumerate(known, 1)
        ],
    )
    op.create_table(
        "shipments",
        _id(),
        _name(),
        *_needed(sa.Text(), "buyer"),
        *_needed(sa.Double(), "created_at"),
        sa.Column("profile_name", sa.Text()),
        *_needed(sa.LargeBinary(), "profile"),
    )
    op.create_table(
        "shipped_rolls",
        sa.Column("number", sa.Text(), primary_key=True),
        sa.Column("article_key", sa.Text(), primary_key=True),
        sa.Column("shipment_id", INT64, sa.ForeignKey("shipments.id"), nullable=False, index=True),
    )
    op.create_table(
        "preferences",
        sa.Column("user_id", INT64, sa.ForeignKey("users.id"), primary_key=True),
        *_needed(sa.Text(), "units"),
    )


def _extend_rolls() -> None:
    with op.batch_alter_table("rolls") as rolls:
        for name in ("article", "colourway", "order_number", "lot", "loom", "stage", "search_text"):
            rolls.add_column(sa.Column(name, sa.Text(), nullable=False, server_default=""))
        for name in ("area_mm2", "unreviewed_count"):
            rolls.add_column(sa.Column(name, INT64, nullable=False, server_default="0"))
        rolls.add_column(sa.Column("at_stake", sa.Boolean(), nullable=False, server_default=sa.false()))
        rolls.add_column(sa.Column("signed_at", sa.Double()))
        rolls.add_column(sa.Column("signed_by", sa.Text()))
        rolls.add_column(sa.Column("shipment_grade", sa.LargeBinary()))
        rolls.add_column(sa.Column("profile_id", INT64))
        rolls.create_foreign_key("fk_rolls_profile_id", "profiles", ["profile_id"], ["id"])
        rolls.drop_column("points_per_100")
    for columns in (["number"], ["profile_id"], ["signed_at", "at_stake", "started_at", "id"]):
        op.create_index(f"ix_rolls_{'_'.join(columns)}", "rolls", columns)
    op.execute("UPDATE rolls SET stale_since = 0")


def _add_derived_tables() -> None:
    op.create_table(
        "findings",
        _roll_key(),
        *_needed(INT64, "revision"),
        *_needed(sa.Text(), "digest"),
        *_needed(sa.LargeBinary(), "findings"),
    )
    op.create_table(
        "defects",
        _roll_key(),
        sa.Column("flaw_id", sa.Text(), primary_key=True),
        *_needed(sa.Text(), "flaw_class"),
        *_needed(INT64, "points", "along_um", "across_um", "length_um", "width_um"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "class_totals",
        _roll_key(),
        sa.Column("flaw_class", sa.Text(), primary_key=True),
        *_needed(INT64, "defects", "points"),
        sqlite_with_rowid=False,
    )


def _add_decisions() -> None:
    op.create_table(
        "reviews",
        *_decision(),
        sa.Column("review", sa.LargeBinary()),
        sa.Column("undoes_id", INT64, sa.ForeignKey("reviews.id")),
        *_needed(INT64, "flaw_count"),
    )
    op.create_table(
        "labelled_photos",
        sa.Column("sha256", sa.Text(), primary_key=True),
        sa.Column("review_id", INT64, sa.ForeignKey("reviews.id"), primary_key=True),
    )
    op.create_table(
        "signings",
        *_decision(),
        *_needed(sa.Text(), "note"),
        sa.Column("verdict", sa.Text()),
        sa.Column("points", INT64),
        sa.Column("findings_digest", sa.Text()),
        sa.Column("graded", sa.LargeBinary()),
    )
    op.create_table(
        "audits", *_decision(), *_needed(sa.Text(), "file_name"), *_needed(sa.LargeBinary(), "audit")
    )
