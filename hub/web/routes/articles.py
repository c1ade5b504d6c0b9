"""Articles in the REST API: their colourways, recipes and import."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, UploadFile
from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.articles import importing, rehearsal
from hub.articles.catalogue import articles_like
from hub.articles.colourways import forget_calibration
from hub.names import checked_name
from hub.recipes import change_recipe, find_engine
from hub.reports.sheet import MOST_BYTES
from hub.roles import Role
from hub.store.paging import page_of
from hub.store.tables.articles import ArticleRow, ColourwayRow, DyeRow
from hub.store.tables.grading import ProfileRow
from hub.store.tables.lines import RecipeRow
from hub.web.access import Admin, QualityManager, body_up_to, needs
from hub.web.pages import Paged, Paging, Reading, RowId, TheOffice, found
from hub.web.routes.engines import AN_ENGINE_FITS, upload_engine
from hub.web.shapes import Body, Grade, Id, moment
from protocol.errors import InputError
from protocol.recipe import Material, Sensitivity, StopRules
from protocol.roll.points import class_name
from protocol.roll.profile import Profile, parse_profile

router = APIRouter(tags=["Articles"], dependencies=[needs(Role.VIEWER)])

A_SHEET_FITS = [body_up_to(MOST_BYTES + 10_000)]

FalseAlarms = Annotated[float, Field(ge=0.0001, le=100_000)]
SmallestFlaw = Annotated[float, Field(ge=0, le=1_000)]


class Stops(Body):
    """What stops the line. With none set, nothing does."""

    any_flaw: bool = Field(False, description="Or any bad piece.")
    classes: list[str] = Field(default_factory=list)
    running_m: float | None = Field(None, ge=0.05, le=1_000, description="One flaw that runs this far.")
    repeats: int | None = Field(
        None, ge=5, le=100, description="This many at one pitch or in one lane, or bad pieces in a row."
    )


class HideRules(Body):
    most_flawed_percent: float = Field(ge=0, le=100, description="Of the leather. With more, a hide is bad.")
    flaw_margin: str = Field(max_length=40, description="Such as `10mm`. Nearer a flaw, nothing is cuttable.")
    ignored_classes: list[str] = Field(default_factory=list, max_length=64)


class Recipe(BaseModel):
    version: int
    created_at: datetime
    material: Material
    engine_id: str | None = Field(description="Null until the article is learned.")
    false_alarms_per_100_m2: float
    smallest_flaw_mm: float
    second_look_percent: float
    profile: dict[str, Any] = Field(description="Its grading rules.")
    stops: Stops

    @classmethod
    def of(cls, row: RecipeRow) -> "Recipe":
        return cls(
            version=row.version,
            created_at=moment(row.created_at),
            material=row.recipe.material,
            engine_id=row.recipe.engine_id or None,
            profile=msgspec.to_builtins(row.recipe.profile),
            stops=msgspec.to_builtins(row.recipe.stops),
            **msgspec.structs.asdict(row.recipe.sensitivity),
        )


class Article(BaseModel):
    id: int
    name: str
    description: str
    colourways: int = Field(description="How many it has.")
    recipe: Recipe

    @classmethod
    def of_all(cls, session: Session, rows: Sequence[ArticleRow]) -> list["Article"]:
        own = select(ColourwayRow.article_id, func.count()).where(
            ColourwayRow.article_id.in_([row.id for row in rows])
        )
        counts = dict(session.execute(own.group_by(ColourwayRow.article_id)).all())
        return [
            cls(
                id=row.id,
                name=row.name,
                description=row.description,
                colourways=counts.get(row.id, 0),
                recipe=Recipe.of(row.current),
            )
            for row in rows
        ]


class NewArticle(Body):
    name: str = Field(description="Letter case does not matter.")
    colourways: list[str] = Field([], description="Added to those that it has.")
    description: str | None = None
    material: Material | None = Field(None, description="Cloth unless given. Fixed once it has an engine.")
    profile: str | None = Field(None, description="The name of a buyer profile, whose rules are copied.")
    false_alarms_per_100_m2: FalseAlarms | None = None
    smallest_flaw_mm: SmallestFlaw | None = None


class NewArticles(Body):
    articles: list[NewArticle] = Field(min_length=1)


class Imported(BaseModel):
    articles: int
    new_articles: int
    new_colourways: int


class RecipeChange(Body):
    engine_id: str | None = Field(None, description="One that the hub keeps.")
    false_alarms_per_100_m2: FalseAlarms | None = None
    smallest_flaw_mm: SmallestFlaw | None = None
    second_look_percent: Annotated[float, Field(ge=0, le=100)] | None = None
    profile_id: Id | None = Field(None, description="A buyer profile to copy, or 0 for the default rules.")


class Calibration(BaseModel):
    line: str
    shade: float = Field(description="The mean grey level, 0 to 255.")
    roll_id: int
    at: datetime


class Colourway(BaseModel):
    id: int
    name: str
    calibrations: list[Calibration]


class Rehearsal(BaseModel):
    roll_id: int
    grade_was: Grade
    grade: Grade
    defects_were: int
    defects: int
    gained: list[str] = Field(description="Ids of flaws.")
    lost: list[str]
    lost_though_confirmed: int
    is_lower_bound: bool = Field(description="True for a more sensitive setting, which may find more still.")


@router.get("/api/articles")
def list_articles(
    session: Reading, paging: Paging, q: Annotated[str, Query(max_length=200)] = ""
) -> Paged[Article]:
    """By name. `q` keeps those whose name or description has all of its words."""
    rows = page_of(session, articles_like(q), [ArticleRow.key], paging.after, paging.limit)
    return Paged(items=Article.of_all(session, rows.items), next=rows.next)


@router.post("/api/articles", dependencies=A_SHEET_FITS)
def save_articles(user: QualityManager, office: TheOffice, new: NewArticles) -> Imported:
    """Adds these articles, or changes those that have their names. All are taken, or none."""
    listed = [
        importing.Listed(place=f"Article {at}", **each.model_dump())
        for at, each in enumerate(new.articles, 1)
    ]
    with office.database.writing() as session:
        return Imported(**vars(importing.import_articles(session, user, listed)))


@router.post("/api/articles/import", dependencies=A_SHEET_FITS)
def import_articles(user: QualityManager, office: TheOffice, file: UploadFile) -> Imported:
    """The same from a CSV or XLSX file, with a row for each colourway."""
    listed = importing.parse_articles(file.file.read(), (file.filename or "The file")[-100:])
    with office.database.writing() as session:
        return Imported(**vars(importing.import_articles(session, user, listed)))


@router.get("/api/articles/{article_id}")
def get_article(session: Reading, article_id: RowId) -> Article:
    """One article, with its present recipe."""
    return Article.of_all(session, [found(session, ArticleRow, article_id, "article")])[0]


@router.get("/api/articles/{article_id}/recipes")
def list_recipes(session: Reading, article_id: RowId, paging: Paging) -> Paged[Recipe]:
    """Every version of its recipe, newest first."""
    own = select(RecipeRow).filter_by(article=found(session, ArticleRow, article_id, "article").name)
    rows = page_of(session, own, [RecipeRow.version], paging.after, paging.limit, descending=True)
    return Paged(items=[Recipe.of(row) for row in rows.items], next=rows.next)


@router.post("/api/articles/{article_id}/recipes")
def change_article_recipe(
    user: QualityManager, office: TheOffice, article_id: RowId, change: RecipeChange
) -> Recipe:
    """Makes a new version, which its lines take up at their next roll. What is left out stays as it is."""
    with office.database.writing() as session:
        article = found(session, ArticleRow, article_id, "article")
        was = article.current.recipe
        engine_id = change.engine_id or was.engine_id
        if engine_id != was.engine_id and not find_engine(session, engine_id):
            raise InputError(f"The hub has no engine {engine_id[:12]!r}.")
        given = change.model_dump(include=set(Sensitivity.__struct_fields__), exclude_none=True)
        profile = was.profile if change.profile_id is None else Profile()
        if change.profile_id:
            profile = found(session, ProfileRow, change.profile_id, "profile").rules
        sensitivity = msgspec.structs.replace(was.sensitivity, **given)
        change_recipe(session, user, article, engine_id=engine_id, sensitivity=sensitivity, profile=profile)
        return Recipe.of(article.current)


@router.put("/api/articles/{article_id}/stops")
def set_stop_rules(user: QualityManager, office: TheOffice, article_id: RowId, stops: Stops) -> Recipe:
    """Makes a new version with these stop rules, which its lines take up at their next roll."""
    rules = StopRules(stops.any_flaw, _class_names(stops.classes), stops.running_m, stops.repeats)
    with office.database.writing() as session:
        article = found(session, ArticleRow, article_id, "article")
        if rules.running_m and article.current.recipe.material != "cloth":
            raise InputError(f"{article.name} comes as pieces, so no flaw in it runs for metres.")
        change_recipe(session, user, article, stops=rules)
        return Recipe.of(article.current)


@router.put("/api/articles/{article_id}/hide-rules")
def set_hide_rules(user: QualityManager, office: TheOffice, article_id: RowId, rules: HideRules) -> Recipe:
    """Makes a new version with these rules for leather, which its lines take up at their next lot."""
    given = rules.model_dump() | {"ignored_classes": _class_names(rules.ignored_classes)}
    with office.database.writing() as session:
        article = found(session, ArticleRow, article_id, "article")
        was = article.current.recipe
        if was.material != "leather":
            raise InputError(f"{article.name} is {was.material}, and these rules are for leather.")
        profile = parse_profile(msgspec.to_builtins(was.profile) | given)
        change_recipe(session, user, article, profile=profile)
        return Recipe.of(article.current)


def _class_names(typed: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({class_name(checked_name(name, "a class")) for name in typed}))


@router.post("/api/articles/{article_id}/engine", dependencies=AN_ENGINE_FITS)
def upload_article_engine(admin: Admin, office: TheOffice, article_id: RowId, file: UploadFile) -> Recipe:
    """Keeps an engine file and puts it in the recipe, with no trial. A roll-out tries one first."""
    engine_id = upload_engine(admin, office, file).id
    return change_article_recipe(admin, office, article_id, RecipeChange.model_construct(engine_id=engine_id))


@router.get("/api/articles/{article_id}/rehearsal")
def rehearse_sensitivity(
    office: TheOffice,
    session: Reading,
    article_id: RowId,
    false_alarms_per_100_m2: FalseAlarms,
    smallest_flaw_mm: SmallestFlaw = 0,
) -> Rehearsal:
    """What this sensitivity would have done to the article's last roll. It changes nothing."""
    if (roll := rehearsal.last_roll_of(session, found(session, ArticleRow, article_id, "article"))) is None:
        raise HTTPException(404, "No whole roll has been inspected with this article's engine yet.")
    done = rehearsal.rehearse(office, session, roll, false_alarms_per_100_m2, smallest_flaw_mm)
    return Rehearsal(
        roll_id=roll.id,
        grade_was=Grade.of(done.grade_was),
        grade=Grade.of(done.grade),
        defects_were=done.defects_were,
        defects=done.defects,
        gained=[flaw.id for flaw in done.gained],
        lost=[flaw.id for flaw in done.lost],
        lost_though_confirmed=done.lost_though_confirmed,
        is_lower_bound=done.is_lower_bound,
    )


@router.get("/api/articles/{article_id}/colourways")
def list_colourways(session: Reading, article_id: RowId, paging: Paging) -> Paged[Colourway]:
    """By name, each with its shade standard on the lines that have run it."""
    own = select(ColourwayRow).filter_by(article_id=found(session, ArticleRow, article_id, "article").id)
    rows = page_of(session, own, [ColourwayRow.key], paging.after, paging.limit)
    items = {row.id: Colourway(id=row.id, name=row.name, calibrations=[]) for row in rows.items}
    for row in session.scalars(select(DyeRow).where(DyeRow.colourway_id.in_(items)).order_by(DyeRow.line_id)):
        if row.dye:
            calibration = Calibration(
                line=row.line.name, shade=row.dye.level, roll_id=row.roll_id, at=moment(row.at)
            )
            items[row.colourway_id].calibrations.append(calibration)
    return Paged(items=list(items.values()), next=rows.next)


@router.delete("/api/colourways/{colourway_id}/calibrations", status_code=204)
def reset_calibration(user: QualityManager, office: TheOffice, colourway_id: RowId) -> None:
    """The colourway calibrates itself again on its next roll."""
    with office.database.writing() as session:
        colourway = found(session, ColourwayRow, colourway_id, "colourway")
        forget_calibration(session, user, session.get_one(ArticleRow, colourway.article_id), colourway)
