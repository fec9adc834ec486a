import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from streamcorrect.cli.main import main
from tests.clips import write_clip
from tests.waiting import free_port, program

signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background would hand down an ignored Ctrl-C
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

COMMAND = [sys.executable, "-m", "streamcorrect"]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether it failed with one clear line that has these words."""
        lines = [line for line in self.err.splitlines() if line.startswith("streamcorrect: ")]
        return self.status > 0 and len(lines) == 1 and all(word in lines[0] for word in words)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        return Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Starts a process that is killed when the test ends."""
    processes = []

    def start(*line, **options):
        processes.append(subprocess.Popen([str(part) for part in line], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def children_hear_hangups():
    """Under nohup, children inherit an ignored SIGHUP. A handler shields this process alone, as exec resets it."""
    earlier = signal.getsignal(signal.SIGHUP)
    if earlier == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)
    yield
    signal.signal(signal.SIGHUP, earlier)


@pytest.fixture(autouse=True)
def own_downloads(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache") / "lens_profiles"
    monkeypatch.setattr("streamcorrect.lens.names.downloaded_profiles", lambda: folder)


@pytest.fixture(autouse=True, scope="session")
def no_users_verdicts(tmp_path_factory):
    """For the fixtures that outlive a test."""
    os.environ["STREAMCORRECT_VERDICTS"] = str(tmp_path_factory.mktemp("verdicts"))


@pytest.fixture(autouse=True)
def own_verdicts(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("STREAMCORRECT_VERDICTS", str(tmp_path_factory.mktemp("verdicts")))


@pytest.fixture(autouse=True)
def ordinary_priority():
    """A real-time thread that is left behind freezes some later test, and the timeout with it."""
    yield
    if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        pytest.fail("this test left its thread at real-time priority")


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mp4")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def browser_page():
    playwright = pytest.importorskip("playwright.sync_api")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
    software_webgl = ["--enable-unsafe-swiftshader"]
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=quiet + software_webgl)
        context = browser.new_context(viewport={"width": 1400, "height": 1000})
        context.set_default_timeout(60_000)
        yield context.new_page()
        browser.close()


@pytest.fixture
def firefox(spawn):
    """Debian's Firefox, which Playwright cannot drive. It has WebGL only with a display."""
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.binary_location, driver = program("firefox-esr"), program("geckodriver")
    options.set_preference("webgl.force-enabled", True)
    for name in ("media.navigator.streams.fake", "media.navigator.permission.disabled"):
        options.set_preference(name, True)
    screen = spawn(program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1200x24", stdout=subprocess.PIPE)
    environment = os.environ | {"DISPLAY": f":{int(screen.stdout.readline())}"}
    service = webdriver.FirefoxService(driver, port=free_port(), env=environment)
    with webdriver.Firefox(options, service) as browser:
        browser.implicitly_wait(90)
        yield browser


@pytest.fixture
def hide_pytorch(monkeypatch):
    """A function after which PyTorch is not installed. Putting None in `sys.modules` would trip SciPy."""

    def hide():
        find = PathFinder.find_spec
        monkeypatch.delitem(sys.modules, "torch", raising=False)
        monkeypatch.setattr(PathFinder, "find_spec", lambda name, *rest: None if name == "torch" else find(name, *rest))

    return hide
