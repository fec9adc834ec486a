"""The networks in PyTorch, their training, and their files."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from streamcorrect import Corrector, MediaError
from streamcorrect.networks import runtime
from streamcorrect.networks.rectangler import SHIPPED_CONBO, Rectangler
from streamcorrect.networks.student import SHIPPED_CUES, SHIPPED_STUDENT, Student
from streamcorrect.research.training.recipe import CuesRecipe, StagedRecipe, read_recipe
from tests.scenes import COURTYARD, LENS, selfie, stretch_of

torch = pytest.importorskip("torch")

from streamcorrect.networks import mamba  # noqa: E402
from streamcorrect.networks.conbo import thin_plate_spline  # noqa: E402
from streamcorrect.networks.loading import load_people_finder  # noqa: E402
from streamcorrect.networks.qdwc import QdwcNet  # noqa: E402

CONFIGS = Path(__file__).parents[1] / "configs"
TINY = """
steps = 4
pairs = 2
held_out_pairs = 1
pairs_per_step = 2
checkpoint_every = 2
pretrained = false
"""
TINY_STUDENT = TINY + 'views_per_step = 1\n[network]\nstem = "mobilenetv3_small_050"\npixels = 6144\nwidth = 48\n'


def recurrence(x, delta, a, b, c, chunk=None):
    """One way, step by step, with mamba-ssm's layout: x (b, l, h, p), delta (b, l, h), b and c (b, l, 1, n)."""
    state, outputs = 0, []
    for t in range(x.shape[1]):
        step = delta[:, t, :, None, None]
        state = (step * a[:, None, None]).exp() * state + step * x[:, t, :, :, None] * b[:, t, :, None]
        outputs.append((state * c[:, t, :, None]).sum(-1))
    return torch.stack(outputs, dim=1)


def test_the_scan_is_the_selective_recurrence_both_ways():
    torch.manual_seed(0)
    inputs = (
        torch.randn(2, 3, 17, 5),
        torch.rand(2, 2, 3, 17),
        -torch.rand(2, 3) * 2,
        torch.randn(2, 17, 4),
        torch.randn(2, 17, 4),
    )
    torch.testing.assert_close(
        mamba.two_way_scan(*inputs), mamba.chunked_two_way_scan(recurrence, *inputs), atol=1e-4, rtol=1e-4
    )


def test_the_thin_plate_spline_passes_through_its_points_and_keeps_planes_flat():
    spline, points = thin_plate_spline(5, 9), torch.randn(25)
    torch.testing.assert_close((points @ spline).reshape(9, 9)[::2, ::2], points.reshape(5, 5), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        torch.arange(5.0).repeat(5) @ spline, (torch.arange(9.0) / 2).repeat(9), atol=1e-4, rtol=0
    )


def test_shipped_weights_are_small_and_pytorch_agrees_with_onnx_runtime():
    assert sum(path.stat().st_size for path in (SHIPPED_STUDENT, SHIPPED_CUES, SHIPPED_CONBO)) < 30e6
    student, network = Student(), load_people_finder(SHIPPED_STUDENT)
    picture = np.array(Image.fromarray(selfie(40)[0]).resize(student.input_size(16 / 9)))
    ours, theirs = student.people(picture), network(torch.tensor(picture[None]).float())[0].numpy()
    assert np.abs(ours - theirs).sum() < 0.05 * theirs.sum()


def test_the_shipped_student_loads_in_pytorch_without_timm():
    script = """
import sys
sys.modules["timm"] = sys.modules["torchvision"] = None  # importing either now fails
import streamcorrect.gpu.student
from streamcorrect.networks.loading import load_people_finder
from streamcorrect.networks.student import SHIPPED_STUDENT
print(type(load_people_finder(SHIPPED_STUDENT)).__name__)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["PeopleNet"]


def test_the_stem_computes_what_the_published_model_does(monkeypatch):
    import timm

    from streamcorrect.networks.dino import PLACES, DinoStem
    from streamcorrect.networks.shape import PATCH, PeopleShape
    from streamcorrect.research.training.staged.published_stem import fill_stem

    torch.manual_seed(0)
    shape, side = PeopleShape(layers=(2,)), PATCH * PLACES
    published = timm.create_model(shape.stem, patch_size=PATCH, img_size=side, depth=2, init_values=0.7)
    monkeypatch.setattr(timm, "create_model", lambda *given, **options: published)
    fill_stem(stem := DinoStem(shape), shape.stem, pretrained=False)
    picture = 255 * torch.rand(1, side, side, 3)
    expected = published.forward_features(stem.colours(picture))[:, 1:]
    assert (stem(picture).flatten(1, 2) - expected).abs().mean() < 0.01


def test_threads_share_one_load_of_each_graph(tmp_path, monkeypatch):
    (weights := tmp_path / "own.onnx").write_bytes(SHIPPED_STUDENT.read_bytes())
    loads, load = [], runtime.Graph
    monkeypatch.setattr(runtime, "Graph", lambda content, threads: loads.append(threads) or load(content, threads))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda shade: Student(weights).people(np.full((32, 32, 3), shade)), range(4)))
    Student(weights, threads=4).flow(np.ones((9, 16), np.float32), np.zeros((0, 2, 2)), 1, (1.0, 0.6))
    assert loads == [1, 1]  # the two stages


def test_no_integer_weight_can_overflow_a_processor_without_vnni():
    whole = [tensor for tensor in load_people_finder(SHIPPED_STUDENT).buffers() if tensor.dtype == torch.int8]
    assert len(whole) == 48 and 2 * 255 * max(int(tensor.abs().max()) for tensor in whole) < 2**15


def test_one_network_is_not_taken_for_the_other():
    with pytest.raises(MediaError, match="not a student"):
        Student(SHIPPED_CONBO)


def test_running_out_of_memory_is_not_blamed_on_the_weights(tmp_path, monkeypatch):
    def exhausted(*arguments, **options):
        raise RuntimeError("[ONNXRuntimeError] : 1 : FAIL : Exception during initialization: std::bad_alloc")

    (tmp_path / "student.onnx").touch()
    monkeypatch.setattr("onnxruntime.InferenceSession", exhausted)
    with pytest.raises(MemoryError):
        Student(tmp_path / "student.onnx")


@pytest.mark.parametrize("refine", [True, False])
def test_the_first_releases_student_still_corrects_people(tmp_path, refine):
    line = ["git", "-C", CONFIGS, "show", "5d3634a:streamcorrect/networks/weights/student.onnx"]
    if (shown := subprocess.run(line, capture_output=True)).returncode:
        pytest.skip("the history is absent")
    (weights := tmp_path / "old.onnx").write_bytes(shown.stdout)
    corrector = Corrector(LENS.size, lens=LENS, weights=weights, refine=refine)
    corrector.still(selfie(38)[0])
    assert stretch_of(corrector.mesh, selfie(38)[1]) < (1.1 if refine else 1.25)
    assert isinstance(load_people_finder(weights), QdwcNet)
    old = Student(weights)
    assert old.cues(np.array(Image.fromarray(selfie(38)[0]).resize(old.input_size(16 / 9)))).graphics < 0.5


def test_the_configs_are_the_shipped_recipes_and_the_papers_sizes():
    recipe, shape = read_recipe(CONFIGS / "student.toml"), Student().shape
    assert recipe == StagedRecipe() and (shape.people, shape.flow) == (recipe.people.network, recipe.flow.network)
    assert read_recipe(CONFIGS / "conbo.toml").network == Rectangler().shape
    assert read_recipe(CONFIGS / "cues.toml") == CuesRecipe()
    with torch.device("meta"):
        networks = {path.stem: QdwcNet(read_recipe(path).network) for path in CONFIGS.glob("paper-*.toml")}
    millions = {name: sum(p.numel() for p in network.parameters()) / 1e6 for name, network in networks.items()}
    assert [millions[f"paper-{kind}-16"] for kind in ("mamba", "cnn", "transformer")] == pytest.approx(
        [22.1] * 3, abs=1.5
    )
    assert millions["paper-mamba-2"] < millions["paper-mamba-4"] < millions["paper-mamba-8"] < 15


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name in ("people", "masks", "scenes"):
        (folder / name).mkdir()
    for index, bearing in enumerate((0, 20)):
        picture, mask = selfie(bearing)
        Image.fromarray(picture).save(folder / "people" / f"{index}.jpg")
        Image.fromarray(mask.astype(np.uint8)).save(folder / "masks" / f"{index}.png")
        Image.fromarray(COURTYARD.view(70 * index)).save(folder / "scenes" / f"empty{index}.jpg")
    Image.fromarray(COURTYARD.view()).resize((512, 256)).save(folder / "panorama.jpg")
    return folder


def train(cli, pictures, run, recipe):
    run.with_suffix(".toml").write_text(recipe)
    return cli("train", pictures, "-o", run, "--recipe", run.with_suffix(".toml"), "--device", "cpu")


@pytest.mark.parametrize("network", ['backbone = "cnn"', 'backbone = "transformer"\nbins = 1'])
def test_each_backbone_trains_and_loads_as_weights(cli, pictures, tmp_path, network):
    assert train(cli, pictures, tmp_path / "run", TINY_STUDENT + network).status == 0
    weights = tmp_path / "run" / "student.onnx"
    assert load_people_finder(weights).shape.backbone in network
    for size in ((480, 270), (270, 480)):
        student = Student(weights)
        output = student.flow_of_picture(np.zeros((*student.input_size(size[0] / size[1])[::-1], 3)), (1, 1))
        assert output.flow.shape == output.confidence.shape
        assert Corrector(size, lens=LENS, weights=weights)(np.zeros(size[::-1], np.uint8)).shape == size[::-1]


def test_the_staged_student_trains_and_loads_as_weights(cli, pictures, tmp_path):
    people = "[people.network]\nlayers = [1, 2]\npatches = 24\nwidth = 24\nblocks = 1\n"
    recipe = f'model = "staged-student"\n[people]{TINY}{people}[flow]{TINY}[flow.network]\ncells = 96\nblocks = 1'
    assert train(cli, pictures, tmp_path / "run", recipe).status == 0
    student = Student(tmp_path / "run" / "student.onnx")
    assert student.people(np.zeros((96, 64, 3))).shape == (48, 32)
    assert student.flow(np.ones((16, 9), np.float32), np.zeros((0, 2, 2)), 1, (0.6, 1.0)).flow.shape == (13, 9, 2)
    assert "bend_p95" in (tmp_path / "run" / "flow" / "scores.jsonl").read_text()


def test_the_heads_train_and_load_inside_a_student(cli, pictures, tmp_path):
    assert train(cli, pictures, tmp_path / "run", 'model = "cues"' + TINY + "[network]\nwidth = 16").status == 0
    own, picture = Student(tmp_path / "run" / "student.onnx"), np.array(Image.fromarray(selfie(40)[0]).resize((96, 64)))
    assert np.array_equal(own.people(picture), Student().people(picture))
    assert own.cues(picture).down.shape == (4, 6, 3) and own.cues(picture).fov != Student().cues(picture).fov
    assert "down_within_spread" in (tmp_path / "run" / "calibrated.json").read_text()


def test_a_stopped_run_resumes_to_the_same_weights(cli, pictures, tmp_path, monkeypatch):
    from streamcorrect.research.training.student import batches

    def stop_at_three(step, *arguments, draw=batches.draw):
        if step == 3:
            raise KeyboardInterrupt
        return draw(step, *arguments)

    assert train(cli, pictures, tmp_path / "whole", TINY_STUDENT).status == 0
    with monkeypatch.context() as patch:
        patch.setattr(batches, "draw", stop_at_three)
        assert train(cli, pictures, tmp_path / "parts", TINY_STUDENT).status == 130
    assert "Resuming from step 2" in cli("train", pictures, "-o", tmp_path / "parts", "--device", "cpu").err
    whole, parts = (load_people_finder(tmp_path / name / "student.onnx").state_dict() for name in ("whole", "parts"))
    torch.testing.assert_close(whole, parts, atol=2e-3, rtol=1e-3)
    assert train(cli, pictures, tmp_path / "parts", "seed = 1\n" + TINY_STUDENT).refused("another recipe")


@pytest.mark.parametrize("network", ["constant_alpha = 0.5", "lines = true\n[loss]\nlines = 0.05\nshape = 20"])
def test_conbo_net_trains_and_is_evaluated(cli, pictures, tmp_path, network):
    recipe = 'model = "conbo"' + TINY + '[network]\nstem = "mobilenetv3_small_050"\nside = 64\n' + network
    assert train(cli, pictures, tmp_path / "run", recipe).status == 0
    if "lines" not in network:  # a run of the first release, which had no such keys, resumes
        record = json.loads((tmp_path / "run" / "run.json").read_text())
        del record["recipe"]["network"]["lines"], record["recipe"]["loss"]["shape"]
        (tmp_path / "run" / "run.json").write_text(json.dumps(record))
        assert "Resuming from step 4" in train(cli, pictures, tmp_path / "run", recipe).err
    ran = cli(
        "eval",
        pictures / "scenes",
        "--task",
        "rectangle",
        "--count",
        "2",
        "--also",
        tmp_path / "run" / "conbo.onnx",
        "-o",
        tmp_path,
    )
    psnr = {cells[1].strip(): float(cells[2]) for line in ran.out.splitlines()[2:] if (cells := line.split("|"))}
    assert psnr["unified, with the solve"] > psnr["unified"] > psnr["uncorrected"] and "unified, run/conbo.onnx" in psnr


def test_the_ordinal_loss_accepts_a_lens_and_not_its_opposite():
    from streamcorrect.research.training.conbo.losses import ordinal

    grid = torch.tensor(list(product(np.linspace(-1, 1, 9), repeat=2))).flip(1).T.reshape(1, 2, 9, 9)
    barrel = -0.1 * grid * (grid**2).sum(dim=1, keepdim=True)
    assert ordinal(barrel) < 1e-6 and ordinal(-barrel) > 1
