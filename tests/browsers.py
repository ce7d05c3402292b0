"""Firefox through WebDriver BiDi, and a way to hear what a page plays."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import soundfile
import soxr
from recordings import ANGRY, RATE, SAD, silence, speech
from scipy.signal import correlate
from websockets.sync.client import connect

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PREFERENCES = {
    "network.dns.disabled": True,  # so that it reaches no host, whatever the settings below miss
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "media.autoplay.default": 0,
    "media.navigator.permission.disabled": True,
}
# Chooses the last stretch, and gives the rate and the samples that leave the player.
HEAR_THE_LAST_STRETCH = """(async () => {
  const context = new AudioContext(), tap = context.createScriptProcessor(16384, 1, 1), heard = [];
  tap.onaudioprocess = ({ inputBuffer }) => heard.push(...inputBuffer.getChannelData(0));
  context.createMediaElementSource(audio).connect(tap).connect(context.destination);
  segments.lastChild.click();
  await new Promise((resolve) => audio.addEventListener("pause", () => setTimeout(resolve, 400)));
  return [context.sampleRate, heard.map((sample) => Math.round(sample * 1e6))];
})()"""


class Firefox:
    def __init__(self, socket):
        self.socket = socket
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.getTree")["contexts"][0]["context"]

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(30))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        outcome = self.call(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self.context},
            awaitPromise=True,
            userActivation=True,
        )
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return json.loads(outcome["result"]["value"])

    def until(self, condition):
        poll = f"setInterval(() => ({condition}) && resolve(), 50)"
        self.evaluate(f"new Promise((resolve) => {poll})")

    def choose(self, selector, path):
        locator = {"type": "css", "value": selector}
        found = self.call("browsingContext.locateNodes", context=self.context, locator=locator)
        element = {"sharedId": found["nodes"][0]["sharedId"]}
        self.call("input.setFiles", context=self.context, element=element, files=[str(path)])


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def sound_card(folder):
    """A PulseAudio of our own, whose microphone hears its loudspeaker. Gives the environment.

    Firefox runs no Web Audio on a machine that has no sound card.
    """
    modules = [
        f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1",
        "module-null-sink sink_name=room norewinds=1",
        "module-remap-source master=room.monitor",
    ]
    own = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"), str(folder))
    settings = os.environ | own | {"PULSE_SERVER": f"unix:{folder}/socket"}
    options = ["-n", "--exit-idle-time=-1", *(f"--load={module}" for module in modules)]
    with running("pulseaudio", *options, env=settings) as process:
        while not (folder / "socket").exists():
            assert process.poll() is None
            time.sleep(0.02)
        yield settings


@contextmanager
def open_firefox(profile, settings):
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    # Without the second, it ignores the setting that stops its downloads of remote settings.
    settings = settings | {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with running(*command, env=settings, stderr=subprocess.PIPE, text=True) as process:
        url = next(line for line in process.stderr if "BiDi listening" in line).split()[-1]
        with connect(f"{url}/session", proxy=None, max_size=None) as socket:
            yield Firefox(socket)


def uneven_mp3(corpora, path):
    """Noise takes many bytes a second and silence few, so a place cannot be told from the size."""
    first, last = (speech(corpora, name)[RATE // 2 : 2 * RATE] for name in (SAD, ANGRY))
    samples = soxr.resample(np.r_[first, silence(38), last, silence(7)], RATE, 44100)
    samples[3 * 44100 : 33 * 44100] = np.random.default_rng(0).normal(0, 0.1, 30 * 44100)
    soundfile.write(path, samples, 44100, bitrate_mode="VARIABLE", compression_level=0)
    return soxr.resample(samples, 44100, RATE)


def played_span(page, samples):
    """The seconds of `samples` between which the page's last stretch really plays."""
    rate, heard = page.evaluate(HEAR_THE_LAST_STRETCH)
    heard = soxr.resample(np.trim_zeros(np.array(heard, float)), rate, RATE)
    # A busy machine puts gaps into what is heard, so each end is placed by itself.
    size = RATE // 2
    head, tail = (
        correlate(samples, end, "valid").argmax() for end in (heard[:size], heard[-size:])
    )
    return head / RATE, (tail + size) / RATE
