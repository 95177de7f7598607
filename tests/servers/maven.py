"""The jars of a Java server, fetched by Maven once and kept in the user's cache."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from filelock import FileLock

from .process import ServerMissing

_INSTALL = "Run: apt-get install default-jre-headless maven"
_POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>ekg</groupId><artifactId>server</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
_DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"

SHORT_LIVED = (
    # A test ends before Java's optimising compiler has paid for itself.
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
    # Without that compiler the code cache shrinks to 48 MB, and a server would compile the same methods over and over.
    *("-XX:ReservedCodeCacheSize=256m", "-XX:MetaspaceSize=256m"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
)


def classpath(*artifacts):
    """The class path of these `group:artifact:version`s and all they need."""
    if not shutil.which("java"):
        raise ServerMissing(f"Java is not installed. {_INSTALL}")
    name = "+".join("-".join(artifact.split(":")[1:]) for artifact in artifacts)
    return str(cached(name, partial(_fetch, artifacts)) / "*")


def cached(name, fill):
    """A folder in the user's cache, which `fill(folder)` fills if it is absent. It is whole, even after a kill."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ekg-etl" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                new = Path(scratch, name)
                new.mkdir()
                fill(new)
                new.rename(folder)
    return folder


def _fetch(artifacts, jars):
    if not shutil.which("mvn"):
        raise ServerMissing(f"Maven is not installed, and is needed to fetch {artifacts[0]}. {_INSTALL}")
    dependencies = "".join(_DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
    (jars.parent / "pom.xml").write_text(_POM.format(dependencies))
    command = ["mvn", "-B", "-q", "dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
    done = subprocess.run(command, cwd=jars.parent, capture_output=True, text=True)
    if done.returncode:
        raise ServerMissing(f"Maven cannot fetch {artifacts[0]}. Check the network.\n{done.stdout[-1000:]}")
