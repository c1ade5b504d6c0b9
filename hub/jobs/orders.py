"""What people, or an article's policy, ask of the queue. The dispatcher does the rest."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hub.articles.catalogue import article_named
from hub.changes import Who, record_change
from hub.jobs.data_sets import gather, version_of
from hub.jobs.pictures import add_clean_frames, settle_part
from hub.jobs.record import abandon, say
from hub.jobs.redis_link import why_no_queue
from hub.jobs.words import Order
from hub.names import checked_name
from hub.office import Office
from hub.recipes import find_engine
from hub.rollout import cancel_rollout
from hub.store.reviews import IS_IN_FORCE
from hub.store.tables.jobs import UNFINISHED, DataSetRow, JobRow, PolicyRow
from hub.store.tables.reviews import ReviewRow
from hub.store.tables.rolls import RollRow
from protocol.errors import InputError
from protocol.recipe import Recipe
from protocol.roll.points import class_name

# No user's name may hold a bracket.
AUTOMATIC = "(automatic)"
LEARNING_ROLL = "(learning)"
LATEST_REVIEWS = 5_000
USUAL_NAMING_MINUTES = 10.0
# A hundred times what a job takes on one core, besides the minutes that it is given for names.
TIMEOUT_S = 2 * 3600


class Retraining(NamedTuple):
    train: JobRow
    evaluate: JobRow
    roll_out: JobRow


def current_recipe(session: Session, article: str) -> Recipe:
    recipe = article_named(session, article).current.recipe
    if not recipe.engine_id:
        raise InputError(f"{article} has no engine to retrain. Give it one first.")
    return recipe


def policy_of(session: Session, article: str) -> PolicyRow:
    """To change it, add it to the session."""
    return session.get(PolicyRow, article) or PolicyRow(
        article=article,
        after_reviews=None,
        is_automatic=False,
        naming_minutes=USUAL_NAMING_MINUTES,
        last_review_id=0,
    )


def new_reviews(session: Session, article: str) -> int:
    """How many of its flaws were reviewed since it was last retrained."""
    since_id = policy_of(session, article).last_review_id
    count = session.scalar(
        select(func.sum(ReviewRow.flaw_count))
        .where(ReviewRow.roll_id.in_(select(RollRow.id).filter_by(article=article)), ReviewRow.id > since_id)
        .where(IS_IN_FORCE)
    )
    return int(count or 0)


def lately_reviewed(session: Session) -> Counter[str]:
    """How many of the latest reviews each article has."""
    latest = select(RollRow.article).join(ReviewRow).order_by(ReviewRow.id.desc()).limit(LATEST_REVIEWS)
    return Counter(session.scalars(latest))


def unfinished_jobs(session: Session, article: str) -> Sequence[JobRow]:
    jobs = select(JobRow).filter_by(article=article).where(JobRow.state.in_(UNFINISHED))
    return session.scalars(jobs.order_by(JobRow.id)).all()


def order_learning(
    office: Office,
    who: Who,
    article: str,
    files: Sequence[tuple[str, bytes]],
    mm_per_px: float | None,
    roll: str = "",
    *,
    quick: bool = False,
) -> JobRow:
    """From the names and contents of pictures of good cloth. It activates nothing."""
    article, roll = checked_name(article, "an article"), roll or LEARNING_ROLL
    if not files:
        raise InputError("Give pictures of good cloth to learn from.")
    samples = add_clean_frames(office, article, roll, files, mm_per_px)
    order = Order("learn", TIMEOUT_S, mm_per_px=mm_per_px, quick=quick)
    with office.database.writing() as session:
        settle_part(session, article, roll, is_held_out=False)
        data_set = version_of(session, article, samples)
        if any(picture.is_held_out for picture in data_set.pictures):
            raise InputError(f"Roll {roll} is held out to judge engines by. Learn from another.")
        for job in unfinished_jobs(session, article):
            if (job.order, job.data_set_id) == (order, data_set.id):
                return job
        record_change(session, who, "started learning", f"article {article}")
        return _add(session, who, order, data_set)


def order_retraining(office: Office, who: Who, article: str) -> Retraining:
    """While one is under way, or awaits approval on the same data, that one is returned."""
    if trouble := why_no_queue(office.settings):
        raise InputError(trouble)
    with office.database.reading() as session:
        current_recipe(session, article)
        last_review_id = session.scalar(select(func.max(ReviewRow.id))) or 0
    pictures = gather(office, article)
    with office.database.writing() as session:
        recipe, policy = current_recipe(session, article), policy_of(session, article)
        earlier = next((job for job in unfinished_jobs(session, article) if job.kind == "roll-out"), None)
        if earlier and not earlier.awaits_approval:
            return retraining_of(session, earlier)
        data_set = version_of(session, article, pictures)
        if recipe.material == "cloth":
            _check_enough(data_set)
        else:
            _check_enough_pieces(session, recipe, data_set, policy)
        policy.last_review_id = last_review_id
        session.add(policy)
        if earlier:
            if (earlier.data_set_id, earlier.order.current_engine_id) == (data_set.id, recipe.engine_id):
                return retraining_of(session, earlier)
            abandon(session, earlier, "cancelled", "A newer retraining took its place.")
        jobs: list[JobRow] = []
        for kind in ("train", "evaluate", "roll-out"):
            order = Order(
                kind,
                TIMEOUT_S + round(60 * policy.naming_minutes),
                current_engine_id=recipe.engine_id,
                sensitivity=recipe.sensitivity,
                naming_minutes=policy.naming_minutes,
                material=recipe.material,
            )
            jobs.append(_add(session, who, order, data_set, jobs[-1].id if jobs else None))
        record_change(
            session, who, "started retraining", f"article {article}", f"data set {data_set.version}"
        )
        return Retraining(*jobs)


def retraining_of(session: Session, job: JobRow) -> Retraining:
    """From any of its three jobs."""
    while job.after_id is not None:
        job = session.get_one(JobRow, job.after_id)
    evaluate = session.scalars(select(JobRow).filter_by(after_id=job.id)).one()
    return Retraining(job, evaluate, session.scalars(select(JobRow).filter_by(after_id=evaluate.id)).one())


def _check_enough(data_set: DataSetRow) -> None:
    confirmed, dismissed, clean = (data_set.counts[kind] for kind in ("confirmed", "dismissed", "clean"))
    if not clean[0]:
        raise InputError(
            f"The hub has no clean cloth of {data_set.article} to train on. It takes a few frames from each "
            "roll that runs, or you can upload some."
        )
    if not (confirmed[1] or clean[1]) or (dismissed[0] and not (dismissed[1] or confirmed[1])):
        raise InputError(
            f"A new engine is judged on rolls that it did not train on, and {data_set.article} has too few. "
            "Review another roll."
        )


def _check_enough_pieces(session: Session, recipe: Recipe, data_set: DataSetRow, policy: PolicyRow) -> None:
    if not policy.naming_minutes:
        raise InputError(f"{recipe.article} is given no minutes to train. Change that in its settings.")
    engine, trained = (
        find_engine(session, recipe.engine_id),
        [p for p in data_set.pictures if not p.is_held_out],
    )
    shown = {name for picture in trained for name, _ in picture.flaws}
    if engine and engine.good_class and not all(picture.flaws for picture in trained):
        shown.add(class_name(engine.good_class))
    if lacking := sorted(set(map(class_name, engine.classes if engine else ())) - shown):
        raise InputError(
            f"The hub has no picture of {', '.join(lacking)} to train on, so a new engine would not know it. "
            f"Import the set that the engine of {recipe.article} was trained on."
        )
    if not data_set.counts["confirmed"][1]:
        raise InputError(
            f"A new engine is judged on lots that it did not train on, and {recipe.article} has too few. "
            "Confirm some flaws in another lot."
        )


def _add(
    session: Session, who: Who, order: Order, data_set: DataSetRow, after_id: int | None = None
) -> JobRow:
    job = JobRow(
        kind=order.kind,
        article=data_set.article,
        who=str(who),
        created_at=time.time(),
        order=order,
        data_set=data_set,
        after_id=after_id,
    )
    session.add(job)
    session.flush()
    return job


def approve(session: Session, who: Who, job: JobRow) -> None:
    """Lets a roll-out start. It can be asked only for a candidate that has passed the gate."""
    if not job.awaits_approval:
        raise InputError(f"Job {job.id} is not a roll-out that waits for approval.")
    check_still_current(session, job)
    job.approved_by, job.step = str(who), ""
    say(session, job, f"Approved by {who}.")
    record_change(session, who, "approved", f"a new engine for {job.article}", job.engine_id or "")


def check_still_current(session: Session, job: JobRow) -> None:
    if current_recipe(session, job.article).engine_id != job.order.current_engine_id:
        raise InputError(
            f"{job.article} has another engine than the candidate was judged against. Retrain it."
        )


def cancel(session: Session, who: Who, job: JobRow) -> None:
    if not job.is_unfinished:
        raise InputError(f"Job {job.id} has already ended.")
    if job.rollout_id is None:
        abandon(session, job, "cancelled", f"Cancelled by {who}.")
    else:
        # The job ends once the lines are rolled back.
        cancel_rollout(session, who, job.rollout_id)
    record_change(session, who, "cancelled", f"job {job.id}", f"{job.kind} {job.article}")


def retrain_where_due(office: Office) -> None:
    with office.database.reading() as session:
        due = [
            policy.article
            for policy in session.scalars(select(PolicyRow))
            if policy.after_reviews
            and new_reviews(session, policy.article) >= policy.after_reviews
            and not unfinished_jobs(session, policy.article)
        ]
    for article in due:
        # The article's page says that it is due, and its button says what is lacking.
        with suppress(InputError):
            order_retraining(office, AUTOMATIC, article)
