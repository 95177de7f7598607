"""An Apache TinkerPop Gremlin Server with one TinkerGraph, over HTTP. The default cardinality is set."""

import http.client
import json
import signal
import tempfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from .maven import SHORT_LIVED, classpath
from .process import HOST, ServerProcess, free_port

VERSION = "3.7.4"

GRAPHSON_2, GRAPHSON_3 = "application/vnd.gremlin-v2.0+json", "application/vnd.gremlin-v3.0+json"
UNTYPED = f"{GRAPHSON_2};types=false"

# A request that names this language is parsed by the grammar. Any other is compiled by Groovy, slowly.
_LANGUAGE = "gremlin-lang"
_GRAPH = """
gremlin.graph=org.apache.tinkerpop.gremlin.tinkergraph.structure.TinkerGraph
gremlin.tinkergraph.vertexIdManager=ANY
gremlin.tinkergraph.edgeIdManager=ANY
gremlin.tinkergraph.defaultVertexPropertyCardinality=set
"""
# The strategies that refuse a traversal stay. The optimisers take longer over a write than running it does.
_SOURCE = """
import org.apache.tinkerpop.gremlin.process.traversal.TraversalStrategy.VerificationStrategy
def plain = graph.traversal()
def optimisers = plain.strategies.toList().findAll { !(it instanceof VerificationStrategy) }
[g: plain.withoutStrategies(optimisers*.getClass() as Class[])]
"""
_LARGEST = 160 * 2**20


class ScriptError(RuntimeError):
    """The server's message about a script that failed."""


class GremlinServer:
    """TinkerGraph has no transactions: scripts take turns, and one that fails half way stays half applied."""

    def __init__(self):
        artifacts = (f"org.apache.tinkerpop:{name}:{VERSION}" for name in ("gremlin-server", "tinkergraph-gremlin"))
        self._java = ["java", "-Xmx1g", "-Xmn128m", "-Xss16m", *SHORT_LIVED, "-cp", classpath(*artifacts)]
        self._turn = threading.Lock()

    def __enter__(self):
        with ExitStack() as stack:
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ekg-gremlin-")))
            self._port = free_port()
            self._connection = stack.enter_context(closing(http.client.HTTPConnection(HOST, self._port, timeout=300)))
            (home / "graph.properties").write_text(_GRAPH)
            (home / "source.groovy").write_text(_SOURCE)
            (home / "server.yaml").write_text(json.dumps(self._settings(), indent=1))
            command = [*self._java, "org.apache.tinkerpop.gremlin.server.GremlinServer", "server.yaml"]
            process = ServerProcess(command, home / "server.log", self.clear, OSError)
            stack.callback(process.stop, signal.SIGKILL)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def post(self, script, accept=GRAPHSON_3):
        """The text of the server's answer to one script, in GraphSON. A failure is a ScriptError."""
        request = json.dumps({"gremlin": script, "language": _LANGUAGE}).encode()
        headers = {"Content-Type": "application/json", "Accept": accept}
        with self._turn:
            try:
                self._connection.request("POST", "/gremlin", request, headers)
                response = self._connection.getresponse()
                answer = response.read().decode()
                if response.status != 200:
                    raise ScriptError(json.loads(answer)["message"])
            except BaseException:
                self._connection.close()  # The next request opens it again.
                raise
        return answer

    def query(self, script):
        """The results of one script, as plain JSON values."""
        return json.loads(self.post(script, UNTYPED))["result"]["data"]

    def clear(self):
        self.post("g.V().drop()")

    def _settings(self):
        serializers = "GraphSONMessageSerializerV3", "GraphSONUntypedMessageSerializerV2"
        script_files = {"org.apache.tinkerpop.gremlin.jsr223.ScriptFileGremlinPlugin": {"files": ["source.groovy"]}}
        return {
            "host": HOST,
            "port": self._port,
            "channelizer": "org.apache.tinkerpop.gremlin.server.channel.HttpChannelizer",
            "evaluationTimeout": 300_000,
            "maxContentLength": _LARGEST,
            "graphs": {"graph": "graph.properties"},
            "scriptEngines": {"gremlin-groovy": {"plugins": script_files}, _LANGUAGE: {}},
            "serializers": [{"className": f"org.apache.tinkerpop.gremlin.util.ser.{name}"} for name in serializers],
        }
