import numpy as np
import onnx
import pytest

from engines.bundle import Engine
from engines.models.detector.boxes import overlaps
from engines.models.detector.foreign import with_imported_detector
from engines.models.detector.infer import Detection, Detector, DetectorError, with_starter_detector
from engines.models.detector.quality import best_cut_off, match, mean_average_precision, pooled
from engines.runtimes.graph import Graph
from protocol.errors import InputError
from protocol.geometry import PixelBox


@pytest.fixture(scope="module")
def starter():
    return Detector(with_starter_detector(Engine.empty()))


def cloth(*shape):
    return np.random.default_rng(0).normal(140, 4, shape).astype(np.uint8)


@pytest.mark.parametrize(
    ("shape", "hole"),
    [
        pytest.param((101, 117), PixelBox(60, 30, 84, 54), id="a-crop"),
        pytest.param((96, 96, 3), PixelBox(20, 40, 44, 64), id="colour"),
        pytest.param((160, 2500), PixelBox(1012, 90, 1036, 114), id="at-a-tile's-edge"),
        pytest.param((2500, 160), PixelBox(30, 2460, 54, 2484), id="in-the-last-tile"),
    ],
)
def test_the_starter_boxes_a_hole_wherever_it_is(starter, shape, hole):
    image = cloth(*shape)
    image[hole.y0 : hole.y1, hole.x0 : hole.x1] = 250
    (found,) = starter.detect(image)
    assert found.flaw_class == "hole"
    assert overlaps(np.array([found.box]), np.array([hole])) > 0.6


@pytest.mark.parametrize("shape", [(128, 128), (1, 1), (3, 700)])
def test_the_starter_names_nothing_on_plain_cloth(starter, shape):
    assert starter.detect(cloth(*shape)) == []


def test_a_lower_cut_off_only_adds_weaker_boxes(starter):
    image = cloth(128, 128)
    image[40:60, 40:60] = 20
    strong, every = starter.detect(image), starter.detect(image, 0.001)
    assert strong
    assert every[: len(strong)] == strong
    assert len(every) > len(strong)


@pytest.fixture
def imported(tmp_path):
    """Imports a stand-in for a YOLO file, which always answers with this table."""

    def imported(table, input_shape=(1, 3, 64, 64), names="{0: 'hole', 1: 'stain'}", **options):
        graph = Graph()
        answer = graph("Add", graph("Mul", graph("ReduceMean", "images", keepdims=0), 0.0), np.array([table]))
        model = onnx.load_from_string(graph.model({"images": input_shape}, {answer: np.shape([table])}))
        onnx.helper.set_model_props(model, {"names": names, "imgsz": "[64, 64]"} if names else {})
        onnx.save(model, tmp_path / "best.onnx")
        return Detector(with_imported_detector(Engine.empty(), tmp_path / "best.onnx", **options))

    return imported


V5 = [[32, 16, 16, 8, 0.5, 0.1, 1.0]]
V8 = np.transpose([[32, 16, 16, 8, 0.05, 0.5]])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        pytest.param(V5, {}, id="yolov5"),
        pytest.param(V8, {}, id="yolov8"),
        pytest.param(V8, {"input_shape": ("batch", 3, "height", "width")}, id="free-size"),
        pytest.param(V5, {"names": None, "classes": ["hole", " stain"]}, id="named-by-the-user"),
    ],
)
def test_an_imported_detector_maps_its_letterbox_back(imported, table, options):
    detector = imported(table, image_px=256, **options)
    assert detector.detect(cloth(128, 256)) == [Detection("stain", 0.5, PixelBox(96, 48, 160, 80))]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        pytest.param(V5, {"names": None}, "--classes", id="no-names"),
        pytest.param(V5, {"classes": ["hole"]}, "Check the classes", id="too-few-names"),
        pytest.param(np.zeros((300, 6)), {"classes": ["hole"]}, "without NMS", id="nms-built-in"),
        pytest.param(V5, {"input_shape": (1, 64, 64, 3)}, "must take one float32", id="channels-last"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(imported, table, options, cause):
    with pytest.raises(InputError, match=cause):
        imported(table, **options)


def test_a_file_that_is_not_onnx_is_refused(tmp_path):
    (tmp_path / "best.pt").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match="as an ONNX model"):
        with_imported_detector(Engine.empty(), tmp_path / "best.pt")


def test_a_model_that_wants_a_second_input_is_refused(tmp_path):
    graph, shape = Graph(), (1, 3, 64, 64)
    model = graph.model({"picture": shape, "sizes": shape}, {graph("Add", "picture", "sizes"): shape})
    (tmp_path / "best.onnx").write_bytes(model)
    with pytest.raises(InputError, match="does not run on one picture"):
        with_imported_detector(Engine.empty(), tmp_path / "best.onnx", ["hole"])


def test_output_that_is_not_finite_is_never_nothing_found(imported):
    with pytest.raises(DetectorError):
        imported([[32, 16, 16, 8, np.nan, 0, 0]]).detect(cloth(64, 64))


LEFT, RIGHT, ELSEWHERE = PixelBox(0, 0, 10, 10), PixelBox(20, 0, 30, 10), PixelBox(50, 50, 60, 60)


def matched(*found):
    detections = [Detection(name, 0.9 - 0.2 * rank, box) for rank, (name, box) in enumerate(found)]
    return pooled([match(detections, ["hole", "hole"], np.array([LEFT, RIGHT]))])


@pytest.mark.parametrize(
    ("found", "map50", "cut_off"),
    [
        pytest.param([("hole", LEFT), ("hole", RIGHT), ("hole", ELSEWHERE)], 1, 0.6, id="false-one-last"),
        pytest.param(
            [("hole", ELSEWHERE), ("hole", LEFT), ("hole", RIGHT)], 2 / 3, 0.5, id="false-one-first"
        ),
        pytest.param([("hole", LEFT), ("hole", LEFT)], 51 / 101, 0.8, id="one-found-twice"),
        pytest.param([("stain", LEFT)], 0, None, id="wrong-class"),
        pytest.param([], 0, None, id="nothing"),
    ],
)
def test_average_precision_and_the_cut_off(found, map50, cut_off):
    assert mean_average_precision(matched(*found))[0] == pytest.approx(map50)
    assert best_cut_off(matched(*found)) == pytest.approx(cut_off)
