"""The API's calls that write, in an order that the hub accepts, with uploads in proportion to the store."""

import io
import zipfile

import cv2

from benchmarks.big_store import LONG_ARTICLE, LONG_ROLL_ID, MM_PER_PX, USUAL_ARTICLE, USUAL_ROLL_ID
from benchmarks.console.reads import lot_ids
from benchmarks.console.visit import Visit
from engines.data.web import GeneratedWeb
from protocol.keys import KeyPair

_ROLL, _ARTICLE, _SHIPMENT = (
    "/api/rolls/{roll_id}",
    "/api/articles/{article_id}",
    "/api/shipments/{shipment_id}",
)


def write_everything(visit: Visit, long_roll_m: int, engine: bytes) -> None:
    _review_the_roll(visit)
    _ship(visit, rolls=long_roll_m // 2)
    _review_pieces(visit)
    _keep_articles(visit, long_roll_m, engine)
    _upload_pictures(visit, count=long_roll_m // 20)
    _run_lines(visit)
    _administer(visit)


def _review_the_roll(visit: Visit) -> None:
    roll, flaws, after = f"/api/rolls/{LONG_ROLL_ID}", [], ""
    while after is not None:
        page = visit.client.get(f"{roll}/flaws?status=unreviewed&limit=500{after}").json()
        flaws += [flaw["id"] for flaw in page["items"]]
        after = page["next"] and f"&after={page['next']}"
    for named, remark in ((flaws[:1], "(one flaw)"), (flaws, "(all flaws)")):
        visit.ask(f"POST {_ROLL}/reviews", remark, json={"action": "dismiss", "flaws": named})
        visit.ask(f"POST {_ROLL}/undo", remark, json={})
    box = {"along_m": 1, "across_mm": 500, "length_mm": 20, "width_mm": 20}
    visit.ask(f"POST {_ROLL}/flaws", json={"flaw_class": "slub", "box": box})
    visit.ask(f"PATCH {_ROLL}", json={"loom": "Loom 7"})
    visit.ask(f"PUT {_ROLL}/profile", json={"profile_id": 1})
    visit.ask(f"POST {_ROLL}/audits", files={"file": visit.client.get(f"{roll}/defects.csv").content})
    visit.ask(f"POST {_ROLL}/sign-off", json={})
    visit.ask(f"POST {_ROLL}/reopen", json={"reason": "To time it"})


def _ship(visit: Visit, rolls: int) -> None:
    profile = {"name": "Outerwear", "rules": {"roll_limit_per_100_m2": 30}}
    visit.ids["profile_id"] = visit.ask("POST /api/profiles", json=profile).get("id")
    visit.ask("PUT /api/profiles/{profile_id}", json=profile | {"rules": {}})
    visit.ask("DELETE /api/profiles/{profile_id}")
    visit.ids["shipment_id"] = visit.ask("POST /api/shipments", json={"name": "New"}).get("id")
    visit.ask(f"POST {_SHIPMENT}/rolls", json={"numbers": [f"R-{100 + n}" for n in range(rolls)]})
    visit.ask(f"PUT {_SHIPMENT}", json={"name": "New", "profile_id": 1})
    visit.ask(f"DELETE {_SHIPMENT}/rolls?number=R-100")
    visit.ask(f"DELETE {_SHIPMENT}")


def _review_pieces(visit: Visit) -> None:
    for material, lot_id in lot_ids(visit).items():
        visit.ids["lot_id"] = lot_id
        review = {"action": "confirm", "flaws": [1] if material == "leather" else []}
        visit.ask("POST /api/lots/{lot_id}/pieces/{number}/reviews", f"({material})", json=review)
        visit.ask("POST /api/lots/{lot_id}/undo", f"({material})", json={})


def _keep_articles(visit: Visit, count: int, engine: bytes) -> None:
    visit.ask("POST /api/articles", json={"articles": [{"name": "Calf", "material": "leather"}]})
    rows = "".join(f"Cloth {number // 10},Shade {number % 10}\n" for number in range(10 * count))
    visit.ask("POST /api/articles/import", files={"file": f"article,colourway\n{rows}".encode()})
    visit.ask("POST /api/engines", files={"file": engine})
    visit.ask(f"POST {_ARTICLE}/engine", files={"file": engine})
    visit.ask(f"POST {_ARTICLE}/recipes", json={"false_alarms_per_100_m2": 2})
    visit.ask(f"PUT {_ARTICLE}/stops", json={"any_flaw": True})
    visit.ask("DELETE /api/colourways/{colourway_id}/calibrations")
    visit.ask("PUT /api/retraining-policy", json={"article": LONG_ARTICLE, "after_reviews": 100})


def _upload_pictures(visit: Visit, count: int) -> None:
    web, archive = GeneratedWeb(3, "twill", 512), io.BytesIO()
    pictures = [cv2.imencode(".jpg", web.frame(index)[0])[1].tobytes() for index in range(2 * count)]
    with zipfile.ZipFile(archive, "w") as yolo:
        yolo.writestr("classes.txt", "slub")
        for number, jpeg in enumerate(pictures[count:]):
            yolo.writestr(f"{number}.jpg", jpeg)
            yolo.writestr(f"{number}.txt", "0 0.5 0.5 0.1 0.1")
    files = [("files", (f"{number}.jpg", jpeg)) for number, jpeg in enumerate(pictures[:count])]
    usual, size = {"article": USUAL_ARTICLE}, {"mm_per_px": MM_PER_PX}
    visit.ask("POST /api/samples", data=usual | {"roll": "R-2"}, files=files)
    visit.ask("POST /api/data-sets/import", data=usual, files={"file": archive.getvalue()})
    visit.ids["data_set_id"] = visit.ask("POST /api/data-sets", json={"article": LONG_ARTICLE}).get("id")
    visit.ask("GET /api/data-sets/{data_set_id}/export", "(of the long roll)")
    visit.ids["job_id"] = visit.ask("POST /api/retrainings", json=usual).get("train", {}).get("id")
    visit.ask("POST /api/jobs/{job_id}/cancel")
    visit.ids["article_id"] = USUAL_ROLL_ID
    visit.ids["lesson_id"] = visit.ask(f"POST {_ARTICLE}/lessons/from-images", data=size, files=files).get(
        "id"
    )
    visit.ask("GET /api/lessons/{lesson_id}")
    visit.ask("POST /api/lessons/{lesson_id}/cancel")


def _run_lines(visit: Visit) -> None:
    visit.ask("POST /api/alarms/{alarm_id}/acknowledge")
    visit.ask(
        "PUT /api/shifts", json=[{"name": "Day", "starts": "06:00"}, {"name": "Night", "starts": "18:00"}]
    )
    visit.ask("POST /api/machines", json={"name": "new", "key": KeyPair.generate().public, "line": "New"})
    visit.ask("POST /api/machines/revoke", json={"name": "new"})


def _administer(visit: Visit) -> None:
    visit.ids["craft"] = "knitting"
    visit.ask("POST /api/defect-codes/starters/{craft}")
    visit.ask("POST /api/defect-codes", json={"name": "oil spot", "code": "OS", "is_hole": True})
    visit.ids["code_id"] = visit.ask("POST /api/defect-codes", json={"name": "snag", "code": "SG"}).get("id")
    visit.ask("DELETE /api/defect-codes/{code_id}")
    user = {"name": "ada", "password": "another password for the benchmark", "role": "viewer"}
    visit.ids["user_id"] = visit.ask("POST /api/users", json=user).get("id")
    visit.ask("PATCH /api/users/{user_id}", json={"enabled": False})
    visit.ask("POST /account/tokens", data={"name": "ERP", "role": "viewer"})
    visit.ask("DELETE /api/tokens/{token_id}")
    # No chore runs beside this console, so nothing is sent.
    receiver = {"url": str(visit.client.base_url)}
    visit.ids["webhook_id"] = visit.ask("POST /api/webhooks", json=receiver | {"name": "New"}).get("id")
    visit.ask("PUT /api/webhooks/{webhook_id}", json=receiver)
    visit.ask("POST /api/webhooks/{webhook_id}/test")
    visit.ask("DELETE /api/webhooks/{webhook_id}")
    visit.ask("POST /logout")
