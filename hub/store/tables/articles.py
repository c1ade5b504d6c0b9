"""Articles, their colourways, and how new ones are learned."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from hub.store.tables.base import Packed, Table
from hub.store.tables.lines import LineRow, RecipeRow
from protocol.recipe import Dye


class ArticleRow(Table):
    __tablename__ = "articles"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    # The name in one letter case, so that no two articles differ by case alone.
    key: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str] = mapped_column(default="")
    search_text: Mapped[str]
    # What a line gets when it changes to this article. Its engine id is empty until the article is learned.
    recipe_id: Mapped[int] = mapped_column(ForeignKey("recipes.id"))

    current: Mapped[RecipeRow] = relationship(lazy="joined")


class ColourwayRow(Table):
    __tablename__ = "colourways"
    __table_args__ = (UniqueConstraint("article_id", "key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id"))
    name: Mapped[str]
    key: Mapped[str]


class DyeRow(Table):
    """A colourway's calibration. Each line has its own, since each has its own light."""

    __tablename__ = "dyes"

    colourway_id: Mapped[int] = mapped_column(ForeignKey("colourways.id"), primary_key=True)
    line_id: Mapped[int] = mapped_column(ForeignKey("lines.id"), primary_key=True)
    # None once it is forgotten. The row stays, so that the same roll's report cannot bring it back.
    dye: Mapped[Dye | None] = mapped_column(Packed(Dye))
    roll_id: Mapped[int] = mapped_column(ForeignKey("rolls.id"))
    at: Mapped[float]

    line: Mapped[LineRow] = relationship(lazy="joined")


class SampleRow(Table):
    """Frames that a node was asked for. They lie in a folder of the hub."""

    __tablename__ = "samples"

    id: Mapped[int] = mapped_column(primary_key=True)
    node_id: Mapped[int] = mapped_column(ForeignKey("nodes.id"))
    pixels: Mapped[int]
    clean_only: Mapped[bool]
    asked_at: Mapped[float]
    # The node is still to send frames.
    is_wanted: Mapped[bool] = mapped_column(index=True)
    frames_had: Mapped[int] = mapped_column(default=0)
    # Both unknown until the first frame comes.
    frames: Mapped[int | None]
    mm_per_px: Mapped[float | None]


class LessonRow(Table):
    """One learning of an article."""

    __tablename__ = "lessons"

    id: Mapped[int] = mapped_column(primary_key=True)
    article_id: Mapped[int] = mapped_column(ForeignKey("articles.id"), index=True)
    # Both None for uploaded images.
    line_id: Mapped[int | None] = mapped_column(ForeignKey("lines.id"))
    sample_id: Mapped[int | None] = mapped_column(ForeignKey("samples.id"))
    who: Mapped[str]
    asked_at: Mapped[float]
    # "collecting", "learning", and then "learned", "failed" or "cancelled".
    state: Mapped[str] = mapped_column(index=True)
    cause: Mapped[str] = mapped_column(default="")
    job_id: Mapped[int | None]

    article: Mapped[ArticleRow] = relationship(lazy="joined")
    sample: Mapped[SampleRow | None] = relationship(lazy="joined")
    line: Mapped[LineRow | None] = relationship(lazy="joined")
