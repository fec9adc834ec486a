"""Write the lens catalogue, by fitting our model to profiles of Gyroflow's CC0 collection.

python tools/fit_catalogue.py PROFILE_FOLDER > streamcorrect/lens/catalogue.toml
"""

import json
import sys
from pathlib import Path

import numpy as np

from streamcorrect.lens.profiles import load_profile

HEADER = """\
# Written by tools/fit_catalogue.py. Fitted to profiles of github.com/gyroflow/lens_profiles (CC0); `source` names each
# profile and who calibrated it.
#
# angle     the ray's angle in radians is a·r + b·r³ + c·r⁵ + d·r⁷, with r in half-widths of the unstretched frame
# zoom      how much each kind of stabilisation magnifies
"""
HERO5, HERO8 = {"eis-y": 1.13}, {"hseis": 1.09, "hsboost": 1.31}
HERO9 = {"hseis": 1.078, "hsboost": 1.342}
LINEAR9 = {"hseis": 1.095, "hsboost": 1.355}
OLDER, NEWER = ["HERO9 Black", "HERO10 Black"], ["HERO11 Black", "HERO12 Black", "HERO13 Black"]

# cameras, modes (a stretched one uses the same sensor area), profile, zoom
GOPRO = [
    (["HERO4 Black", "HERO4 Silver"], ["wide"], "Hero4_Wide_60 fps_1080p_16by9_1920x1080-0.00fps", {}),
    (["HERO4 Black", "HERO4 Silver"], ["wide", "superview"], "Hero4 Black___2.7k_4by3_2704x2028-0.00fps", {}),
    (["HERO5 Session"], ["wide"], "HERO5 Session_Wide_16by9", {"eis-y": 1.11}),
    (["HERO5 Session"], ["wide", "superview"], "HERO5 Session_Wide_4by3", {"eis-y": 1.11}),
    (["HERO5 Session"], ["medium"], "HERO5 Session_Medium_16by9", {}),
    (["HERO5 Session"], ["narrow"], "HERO5 Session_Narrow_16by9", {}),
    (["HERO5 Session"], ["linear"], "HERO5 Session_Linear_16by9", {}),
    (["HERO5 Black", "HERO6 Black"], ["wide"], "HERO5 Black_Wide_NO-EIS_16by9", HERO5),
    (["HERO5 Black", "HERO6 Black"], ["wide", "superview"], "HERO5 Black_Wide_NO-EIS_4by3", HERO5),
    (["HERO5 Black", "HERO6 Black", "HERO7 Black"], ["linear"], "HERO5 Black_Linear_NO-EIS_16by9", {}),
    (["HERO5 Black", "HERO6 Black", "HERO7 Black"], ["linear"], "HERO5 Black_Linear_NO-EIS_4by3", {}),
    (["HERO7 Black"], ["wide"], "HERO7 Black_Wide_NO-EIS_16by9", HERO5 | {"hseis": 1.09}),
    (["HERO7 Black"], ["wide", "superview"], "HERO7 Black_Wide_NO-EIS_4by3", HERO5 | {"hseis": 1.09}),
    (["HERO8 Black"], ["wide"], "HERO8 Black_Wide_NO-EIS_16by9", HERO8),
    (["HERO8 Black"], ["wide", "superview"], "HERO8 Black_Wide_NO-EIS_4by3", HERO8),
    (["HERO8 Black"], ["linear"], "HERO8 Black_Linear_NO-EIS_16by9", HERO8),
    (["HERO8 Black"], ["linear"], "HERO8 Black_Linear_NO-EIS_4by3", HERO8),
    (OLDER + NEWER, ["wide"], "HERO11 Black_Wide_16by9", HERO9),
    (OLDER + NEWER, ["wide", "superview"], "HERO11 Black_Wide_4by3", HERO9),
    (NEWER, ["wide", "hyperview"], "HERO11 Black_Wide_8by7", HERO9),
    (OLDER + NEWER, ["linear"], "HERO11 Black_Linear_16by9", LINEAR9),
    (OLDER + NEWER, ["linear"], "HERO11 Black_Linear_4by3", LINEAR9),
    (OLDER, ["narrow"], "HERO10 Black_Narrow_NO-EIS_16by9", {"hsboost": 1.1}),
    (OLDER, ["narrow"], "HERO10 Black_Narrow_NO-EIS_4by3", {"hsboost": 1.12}),
    (["MAX"], ["wide"], "Max_Wide_NO-EIS_1080p_16by9_1920x1080-50.00fps", {}),
    (["MAX"], ["max"], "Max_Max_NO-EIS_1080p_4by3_1920x1440-25.00fps", {}),
]
OTHERS = [
    ("DJI Osmo Action", "DJI_Osmo Action 1_Default_Wide angle, No Rocksteady or dewarp_4k_16by9_3840x2160-29.97fps"),
    ("DJI Osmo Action", "DJI_Osmo Action 1_DJI_4K 4_3_4k_4by3_4000x3000-29.97fps"),
    ("DJI Osmo Action 3", "DJI_Action 3_FOV 155 f2.8__4k_16by9_3840x2160-59.94fps"),
    ("DJI Osmo Action 3", "DJI_Osmo Action 3_Ultra Wide 155_4_3_C4k_4by3_4096x3072-59.94fps"),
    ("DJI FPV", "DJI_FPV___4k_16by9_3840x2160-0.00fps"),
    ("DJI Air Unit", "DJI_Air Unit_DJI 2.1 mm, f2.1_Wide_1080p_16by9_1920x1080-0.00fps"),
    ("Insta360 GO 2", "Insta360_GO 2_Wide_NO-EIS_1080p_16by9_1920x1080-119.88fps"),
    ("Insta360 GO 2", "Insta360_GO 2_Wide_NO-EIS_2.5k_1by1_2688x2688-50.00fps"),
    ("Insta360 GO 3S", "Insta360_GO 3S_Ultrawide_NO-EIS_2.7k_4by3_3072x2304-50.00fps"),
    ("Insta360 Ace Pro", "Insta360_Ace Pro_Ultrawide 109_NO-EIS_C4k_4by3_4032x3024-50.00fps"),
    ("Insta360 SMO 4K", "Insta360_SMO 4K___4k_16by9_3840x2160-0.00fps"),
    ("Insta360 SMO 4K", "Insta360_SMO 4K_Wide__4k_4by3_4000x3000-0.00fps"),
    ("Insta360 ONE R 1-inch", "Insta360_oneR_1inch__2.7k_16by9_3072x1728-0.00fps"),
]


def entry(path: Path, cameras: list[str], modes: list[str], zoom: dict[str, float]) -> str:
    lens = load_profile(path).variants[0].lens
    width, height = lens.size
    focal = np.mean(lens.focal) / (width / 2)
    radii = np.linspace(0, min(np.hypot(1, height / width), focal * lens.projection.radius(lens.projection.limit)), 200)
    powers, angles = radii[:, None] ** np.array([1, 3, 5, 7]), lens.projection.angle(radii / focal)
    fit = np.linalg.lstsq(powers, angles)[0]
    error = np.sqrt(np.mean((powers @ fit - angles) ** 2)) * focal * 960
    print(f"{error:5.2f} px RMS at 1920 wide  {path.stem}", file=sys.stderr)
    author = json.loads(path.read_bytes()).get("calibrated_by", "unknown")
    return (
        f"[[lens]]\ncameras = {json.dumps(cameras)}\nmodes = {json.dumps(modes)}\nsize = [{width}, {height}]\n"
        f"angle = {fit.round(5).tolist()}\nzoom = {{{', '.join(f'{k} = {v}' for k, v in zoom.items())}}}\n"
        f"source = {json.dumps(f'{path.stem}, by {author}')}\n"
    )


def main() -> None:
    paths = {path.stem: path for path in Path(sys.argv[1]).rglob("*.json")}
    rows = [(f"GoPro_{name}", [f"GoPro {c}" for c in cameras], modes, zoom) for cameras, modes, name, zoom in GOPRO]
    rows += [(name, [camera], ["wide"], {}) for camera, name in OTHERS]
    print(HEADER, *(entry(paths[name], cameras, modes, zoom) for name, cameras, modes, zoom in rows), sep="\n", end="")


if __name__ == "__main__":
    main()
