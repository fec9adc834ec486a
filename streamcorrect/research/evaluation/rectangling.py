"""ConBo-Net's claims: one warp beats two, a learned α beats a constant one, and later models see more."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch

from streamcorrect.analysis.lines import LineFinder
from streamcorrect.analysis.observer import FINE_LINES
from streamcorrect.arrays import Array, Size
from streamcorrect.geometry.mesh import nodes_of, regrid, to_pixels, unit_grid
from streamcorrect.lens.blind import blind_lens
from streamcorrect.lens.choose import choose_lens
from streamcorrect.lens.footage import Footage
from streamcorrect.lens.model import Lens
from streamcorrect.media.picture import blank_picture, from_array, to_array
from streamcorrect.networks.rectangler import SHIPPED_CONBO, Rectangler
from streamcorrect.plan.rectangle import Rectangle
from streamcorrect.research.evaluation.cases import pictures_in, read_labels, read_rgb, true_lines
from streamcorrect.research.evaluation.measures import bend, forward_map
from streamcorrect.research.evaluation.tables import Row, sheet_row
from streamcorrect.research.training.conbo.pairs import distorted, photo_view
from streamcorrect.research.training.pictures import Pictures
from streamcorrect.research.training.warping import ssim
from streamcorrect.sample.clip import CAMERA
from streamcorrect.views import perspective
from streamcorrect.warp.resample import resample

_SIZE, _DOWNSTREAM_SIZE = (480, 270), (800, 450)
_MATCH = 0.5  # IoU at which a person counts as found


def compare(folder: Path, count: int, others: list[Path]) -> tuple[list[Row], list[Array]]:
    """Each method against the solver's picture, on the folder's pictures through random lenses. `others` are further
    weights files, such as one trained with a constant α."""
    pictures, random = Pictures(), np.random.default_rng(0)
    for rgb in map(read_rgb, pictures_in(folder)):
        (pictures.panoramas if rgb.shape[1] == 2 * rgb.shape[0] else pictures.scenes).append(rgb)
    scores: dict[str, list[tuple[float, float, float, float]]] = defaultdict(list)
    sheet = []
    for _ in range(count):
        pair = distorted(pictures, _SIZE, random)
        rgb, lens, nodes = pair.rgb, pair.lens, perspective.mesh_nodes(_SIZE)
        target = _warped(rgb, to_pixels(unit_grid(nodes) + regrid(pair.rectangling, nodes), _SIZE))
        guessed = blind_lens(Footage(_SIZE, sample=lambda rgb=rgb: [[from_array(rgb)]])).lens  # type: ignore[misc]
        unified, blind = _mesh(rgb, lens), _mesh(rgb, guessed)
        meshes = {
            "uncorrected": (perspective.unchanged(_SIZE, _SIZE), None),
            "two-stage": (unified, lens),
            "unified": (unified, None),
            "unified, with the solve": (_mesh(rgb, lens, refine=True), None),
            "the solve, with no network": (_mesh(rgb, lens, None, refine=True), None),
            **{f"unified, {path.parent.name}/{path.name}": (_mesh(rgb, lens, path), None) for path in others},
            "blind, two-stage": (blind, guessed),
            "blind, unified": (blind, None),
        }
        lines, results = true_lines(rgb, lens, np.zeros(rgb.shape[:2], np.uint8)), {}
        for method, (mesh, through) in meshes.items():
            result = results[method] = _warped(rgb, mesh, through)
            moved = [points for points in forward_map(mesh, lens)(lines) if np.isfinite(points).all()]
            bends = sum(map(bend, moved)), sum(map(bend, lines)) * len(moved) / max(len(lines), 1)
            scores[method].append((min(cv2.PSNR(result, target), 60), _ssim(result, target), *bends))
        sheet.append(sheet_row([rgb, results["two-stage"], results["unified"], target]))
    rows: list[Row] = []
    for method, values in scores.items():
        psnr, similarity, after, before = np.mean(values, axis=0)
        rows.append(
            {"method": method, "PSNR, dB": psnr, "SSIM, %": 100 * similarity, "share of bend left": after / before}
        )
    return rows, sheet[:12]


def downstream(folder: Path, count: int, device: str, detect: Callable[[Array], Array]) -> list[Row]:
    """How well `detect` finds and outlines the people of straight photos, seen through a GoPro."""
    lens = choose_lens(CAMERA, Footage(_DOWNSTREAM_SIZE)).lens
    rays = lens.rays(to_pixels(unit_grid(lens.size), lens.size))
    scores: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for path in pictures_in(folder)[:count]:
        photo = read_rgb(path)
        rgb, mask = (
            photo_view(photo, rays),
            photo_view((read_labels(path, photo, device) > 0).astype(np.uint8) * 255, rays),
        )
        unified, raw = _mesh(rgb, lens, refine=True), perspective.unchanged(lens.size, lens.size)
        for method, (mesh, through) in {
            "raw": (raw, None),
            "two-stage": (unified, lens),
            "unified": (unified, None),
        }.items():
            truth, found = _warped(mask, mesh) > 127, detect(_warped(rgb, mesh, through))
            people = [found == label for label in np.unique(found[found > 0])]
            right = sum((person & truth).sum() >= _MATCH * person.sum() for person in people)
            scores[method].append((right, ((found > 0) & truth).sum() / max(((found > 0) | truth).sum(), 1)))
    return [
        {
            "method": method,
            "people found": str(int(np.sum(values, axis=0)[0])),
            "mask IoU, %": 100 * np.mean(values, axis=0)[1],
        }
        for method, values in scores.items()
    ]


def _mesh(rgb: Array, lens: Lens, weights: Path | None = SHIPPED_CONBO, refine: bool = False) -> Array:
    nodes, network = perspective.mesh_nodes(lens.size), Rectangler(weights) if weights else None
    crop = perspective.crop(lens, lens.size)
    rectangle = Rectangle(lens, crop, nodes)
    if network and not network.shape.lines:
        small = cv2.resize(rgb, network.size, interpolation=cv2.INTER_AREA)
        return rectangle.through(network.flow_of_picture(small, rectangle.rectification, crop.aspect)).mesh(lens, nodes)
    return rectangle.view([LineFinder(lens, FINE_LINES)(from_array(rgb))], network, refine).mesh(lens, nodes)


def _warped(pixels: Array, mesh: Array, through: Lens | None = None) -> Array:
    """In one resample; or in two, `through` a lens's rectified picture of the same size."""
    size: Size = nodes_of(pixels)
    if through:
        full = perspective.full(through, size)
        rays = through.rays(mesh)
        flat = rays[..., :2] / np.maximum(rays[..., 2:], 1e-3) / full.reach
        pixels, mesh = (
            _warped(pixels, full.mesh(through, perspective.mesh_nodes(size))),
            to_pixels(flat.clip(-1, 1), size),
        )
    source = from_array(pixels)
    resample(source, target := blank_picture(source, size), mesh)
    return to_array(target)


def _ssim(first: Array, second: Array) -> float:
    return float(
        ssim(*(torch.from_numpy(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[None, None] / 255 for rgb in (first, second)))
    )
