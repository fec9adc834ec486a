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
OLDER = ["HERO9 Black", "HERO10 Black"]
NEWER = ["HERO11 Black", "HERO11 Black Mini", "HERO12 Black", "HERO13 Black"]
MAX_LENS_MOD, MAX_LENS_MOD_2 = OLDER + NEWER[:2], NEWER[2:]
HERO7_LESSER = ["HERO7 Silver", "HERO7 White"]

# cameras, modes (a stretched one uses the same sensor area), profile, zoom
GOPRO = [
    (["HERO3 Silver"], ["wide"], "HERO3 Silver_Wide__1080p_16by9_1920x1080-0.00fps", {}),
    (["HERO4 Session"], ["wide", "superview"], "HERO4 Session__30 fps_1080p_4by3_1920x1440-0.00fps", {}),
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
    (["HERO5 Black"], ["medium"], "HERO5 Session_Medium_16by9", {"eis-y": 1.11}),
    (["HERO5 Black"], ["narrow"], "HERO5 Black_Narrow__1080p_16by9_1920x1080-23.98fps", {"eis-y": 1.11}),
    (HERO7_LESSER, ["wide"], "HERO7 Silver_Wide_EIS-Y_1080p_16by9_1920x1080-60.01fps", {}),
    (HERO7_LESSER, ["wide"], "HERO7 Silver_Wide_EIS-Y_1440p_4by3_1920x1440-30.01fps", {}),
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
    (MAX_LENS_MOD, ["max wide"], "HERO10 Black_Max Wide_HS EIS_2.7k_16by9", {"hsboost": 1.17}),
    (MAX_LENS_MOD, ["max wide"], "HERO10 Black_Max Wide_NO-EIS_2.7k_4by3", {"hsboost": 1.17}),
    (MAX_LENS_MOD, ["max superview"], "HERO10 Black_Max_NO-EIS_2.7k_16by9", {}),
    (MAX_LENS_MOD, ["max superview"], "HERO10 Black_Max_NO-EIS_2.7k_4by3", {}),
    (MAX_LENS_MOD_2, ["max wide"], "HERO12 Black_Max Wide_HS EIS_1080p_16by9_1920x1080-59.94fps", {}),
    (MAX_LENS_MOD_2, ["max wide"], "HERO12 Black_MaxLensMOD2.0Wide_MaxLensMOD2.0 Wide_4k_4by3_4000x3000-29.97fps", {}),
    (MAX_LENS_MOD_2, ["max superview"], "HERO12 Black_Max_NO-EIS_1080p_16by9_1920x1080-23.98fps", {}),
    (MAX_LENS_MOD_2, ["max superview"], "HERO12 Black_Max_MSV_4k_4by3_4000x3000-59.94fps", {}),
    (["HERO13 Black"], ["macro wide"], "HERO13 Black_Wide_HB series Macro Lens mod_4k_4by3_4000x3000-25.00fps", {}),
    (["MAX"], ["wide", "max wide"], "Max_Wide_NO-EIS_1080p_16by9_1920x1080-50.00fps", {}),
    (["MAX"], ["max superview"], "Max_Max_NO-EIS_1080p_4by3_1920x1440-25.00fps", {}),
]
OTHERS = [
    ("DJI Osmo Action", "DJI_Osmo Action 1_Default_Wide angle, No Rocksteady or dewarp_4k_16by9_3840x2160-29.97fps"),
    ("DJI Osmo Action", "DJI_Osmo Action 1_DJI_4K 4_3_4k_4by3_4000x3000-29.97fps"),
    ("DJI Osmo Action 3", "DJI_Action 3_FOV 155 f2.8__4k_16by9_3840x2160-59.94fps"),
    ("DJI Osmo Action 3", "DJI_Osmo Action 3_Ultra Wide 155_4_3_C4k_4by3_4096x3072-59.94fps"),
    ("DJI FPV", "DJI_FPV___4k_16by9_3840x2160-0.00fps"),
    ("DJI Air Unit", "DJI_Air Unit_DJI 2.1 mm, f2.1_Wide_1080p_16by9_1920x1080-0.00fps"),
    ("DJI O3 Air Unit", "DJI_Goggles2 From Avata_O3 air Unit__1080p_16by9_1920x1080-50.00fps"),
    ("DJI Avata", "DJI_Goggles2 From Avata_O3 air Unit__1080p_16by9_1920x1080-50.00fps"),
    ("DJI O4 Air Unit with Flywoo lens", "DJI_O4_Air_Flywoo O4 Wide lens_normal_4k_16by9_3840x2160-59.94fps"),
    ("DJI O4 Air Unit with Flywoo lens", "DJI_O4_Air_Flywoo O4 Wide lens_normal_4k_4by3_3840x2160-59.94fps"),
    ("Insta360 GO 2", "Insta360_GO 2_Wide_NO-EIS_1080p_16by9_1920x1080-119.88fps"),
    ("Insta360 GO 2", "Insta360_GO 2_Wide_NO-EIS_2.5k_1by1_2688x2688-50.00fps"),
    ("Insta360 GO 3S", "Insta360_GO 3S_Ultrawide_NO-EIS_2.7k_4by3_3072x2304-50.00fps"),
    ("Insta360 Ace Pro", "Insta360_Ace Pro_Ultrawide 109_NO-EIS_C4k_4by3_4032x3024-50.00fps"),
    ("Insta360 Ace Pro", "Insta360_Ace Pro_Ultra__1080p_16by9_1920x1080-29.97fps"),
    ("Insta360 X4", "Insta360_X4_X4_8K 30_4k_16by9_3840x2160-29.97fps"),
    ("Insta360 ONE X2", "Insta360_ONE X2_Ultrawide 137_NO-EIS_1080p_16by9_1920x1080-119.88fps"),
    ("Insta360 ONE RS 4K", "Insta360_OneRS_4K BOOST 16_9_NO-EIS_4k_16by9_3840x2160-59.94fps"),
    ("Insta360 ONE RS 4K", "Insta360_OneRS_4K BOOST 4_3_NO-EIS_4k_4by3_4000x3000-29.97fps"),
    ("Insta360 ONE RS 1-inch", "Insta360_OneRS_Leica 1inch_5.3K_5k_16by9_5312x2988-29.97fps"),
    ("Insta360 SMO 4K", "Insta360_SMO 4K___4k_16by9_3840x2160-0.00fps"),
    ("Insta360 SMO 4K", "Insta360_SMO 4K_Wide__4k_4by3_4000x3000-0.00fps"),
    ("Insta360 ONE R 1-inch", "Insta360_oneR_1inch__2.7k_16by9_3072x1728-0.00fps"),
    ("Caddx Vista", "Caddx_Vista__DVR_480p_4by3_960x720-0.00fps"),
    ("Caddx Walnut", "Caddx_Walnut_NO-LDC_4k60_16by9"),
    ("Caddx Walnut", "Caddx_Walnut_NO-LDC_2.7k60_4by3"),
    ("RunCam 5 Orange", "RunCam_5_Orange_1080p_16by9_1920x1080"),
    ("RunCam 5 Orange", "RunCam_5_Orange_1440p_4by3_1920x1440-59.94fps"),
    ("RunCam 6", "Runcam_6_wide__4k_16by9_3840x2160-30.00fps-1704787078"),
    ("RunCam 6", "Runcam_6_wide__1440p_4by3_1920x1440-60.00fps-1704791175"),
    ("RunCam Thumb", "RunCam_Thumb_1080p_16by9_1920x1080"),
    ("RunCam Thumb 2", "Runcam_Thumb2_16by9"),
    ("RunCam Thumb 2", "Runcam_Thumb2_4by3"),
    ("RunCam Thumb Pro", "RunCam_Thumb_Pro_4k30_16by9"),
    ("RunCam Thumb Pro", "RunCam_Thumb_Pro_1440p60_4by3"),
    ("RunCam Thumb Pro W", "Runcam_ThumbPW_wide_4k30_16by9"),
    ("RunCam Thumb Pro W", "Runcam_ThumbPW_wide_1440p60_4by3"),
    ("Walksnail Avatar Moonlight", "Walksnail_AvatarMoonlight___4k_16by9_3840x2160-60.00fps"),
    ("Walksnail Avatar Pro", "Walksnail_Avatar Pro Wide___1080p_16by9_1920x1080-60.01fps"),
    ("Walksnail Avatar V2", "Walksnail Avatar_FPVcam V2_2.1mm Stock_1080p60_16by9_1080p_16by9_1920x1080-60.03fps"),
    ("Xiaomi Yi", "Xiaomi_Yi__50 fps_1080p_16by9_1920x1080-0.00fps"),
    ("Xiaomi Yi", "Xiaomi_Yi___720p_4by3_1600x1200-0.00fps"),
    ("Xiaomi Yi 4K", "Xiaomi_Yi 4K_Wide__2.7k_4by3_2704x2032-0.00fps"),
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
