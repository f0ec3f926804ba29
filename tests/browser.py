"""Headless Chromium, driven through its DevTools pipe."""

import json
import os
import subprocess

KEY_CODES = {"Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36, "Tab": 9}
KEY_CODES |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self, profile):
        as_root = "--no-sandbox" if os.geteuid() == 0 else ""
        launch = (
            f'exec chromium --headless {as_root} --remote-debugging-pipe --user-data-dir="$0" '
            "--disable-gpu --disable-background-networking --disable-component-update --mute-audio "
            '--host-resolver-rules="MAP * ~NOTFOUND" 3<&0 4>&1 >/dev/null 2>&1'
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(["sh", "-c", launch, profile], **pipes)
        self.session, self.events = {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, until=None, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            letters = iter(lambda: self.process.stdout.read(1) or b"\0", b"\0")
            self.events.append(message := json.loads(b"".join(letters)))
            if message.get("method") == until:
                return message.get("result")

    def open(self, page, width=1200, height=900):
        self.events.clear()
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", until="Page.loadEventFired", url=page.as_uri())

    def run(self, script):
        """The value of some JavaScript, in which `$` and `$$` select elements."""
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True}
        found = self.call(
            "Runtime.evaluate", expression=script, includeCommandLineAPI=True, **options
        )
        assert "exceptionDetails" not in found, found
        return found["result"].get("value")

    def wait(self, script):
        """The value of some JavaScript, once it is true."""
        for _ in range(600):
            if value := self.run(script):
                return value
            self.run("new Promise((resolve) => setTimeout(resolve, 50))")
        raise AssertionError(f"never true: {script}")

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key) or ord(key.upper())}
            text = key if len(key) == 1 else {"Enter": "\r"}.get(key, "")
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def errors(self):
        kinds = ("Log.entryAdded", "Runtime.exceptionThrown")
        return [event for event in self.events if event.get("method") in kinds]

    def requests(self):
        sent = (event.get("params", {}).get("request") for event in self.events)
        return [request["url"] for request in sent if request]

    def close(self):
        self.process.terminate()
        self.process.communicate()
