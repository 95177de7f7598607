"""A stand-in for Amazon Neptune: its HTTP API, limits and errors, in front of a real Gremlin Server and moto's S3."""

import json
import re
import threading
from collections import Counter
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.server import ThreadedMotoServer

from .gremlin import ScriptError
from .neptune_loader import RUNNING, BulkLoader
from .process import HOST

REGION, BUCKET = "eu-central-1", "staging"
STAGING = f"s3://{BUCKET}/bulk"
ROLE = "arn:aws:iam::123456789012:role/NeptuneLoadFromS3"
KEY, SECRET = "test-key", "test-secret"

HANG_UP = "hang up"
"""As a fault: the script is applied, and the connection closes with no answer."""

_STATUS = {"TooManyRequests": 429, "ClientTimeout": 408, "AccessDenied": 403, "BulkLoadIdNotFound": 404}
_STATUS |= dict.fromkeys(("ConstraintViolation", "ReadOnlyViolation", "MalformedQuery", "BadRequest"), 400)
_STATUS |= dict.fromkeys(("InvalidParameter", "QueryTooLarge"), 400)
_QUOTED = re.compile(r"'[^'\\]*(?:\\.[^'\\]*)*'")


class Failure(Exception):
    """An error code without its `Exception`, and a message."""


class Neptune:
    """`fault` is called with each script, and may give an error code or HANG_UP. `requests` counts by path.

    While `awake` is cleared, no request is answered.
    """

    def __init__(self, gremlin):
        self.gremlin = gremlin
        self.awake = threading.Event()

    def __enter__(self):
        with ExitStack() as stack:
            moto = ThreadedMotoServer(HOST, 0, verbose=False)
            moto.start()
            stack.callback(moto.stop)
            self._s3_url = f"http://{HOST}:{moto.get_host_and_port()[1]}"
            self.s3 = boto3.Session(KEY, SECRET, region_name=REGION).client("s3", endpoint_url=self._s3_url)
            self.s3.create_bucket(Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": REGION})
            stack.callback(self.s3.delete_bucket, Bucket=BUCKET)
            front = stack.enter_context(ThreadingHTTPServer((HOST, 0), _Handler))
            front.neptune = self
            threading.Thread(target=front.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(front.shutdown)
            self.url = f"http://{HOST}:{front.server_port}"
            self.loader = BulkLoader(self.gremlin, self.s3)
            self.clear()
            stack.callback(self.clear)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def clear(self):
        self.awake.set()
        self._joined_labels = set()
        self.loader.finish()
        self.loader = BulkLoader(self.gremlin, self.s3)
        self.gremlin.clear()
        for key in self.staged():
            self.s3.delete_object(Bucket=BUCKET, Key=key)
        self.fault, self.iam_auth = lambda script: None, False
        self.requests, self.replicas = Counter(), set()
        self.connections = set()

    @property
    def settings(self):
        """For a Site."""
        bulk = {"ekg_target_s3_staging": STAGING, "ekg_target_iam_role": ROLE}
        return {"ekg_graph_target": "neptune", "ekg_target_endpoint": self.url, **bulk}

    def environment(self):
        """What boto3 needs to find this S3 and to sign."""
        login = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return {**login, "AWS_ENDPOINT_URL_S3": self._s3_url, "AWS_REGION": REGION}

    def staged(self):
        return [item["Key"] for item in self.s3.list_objects_v2(Bucket=BUCKET).get("Contents", ())]

    def query(self, script):
        self._joined_labels.update(re.findall(r"addV\('(\w+(?:::\w+)+)'\)", script))
        return self.gremlin.query(script)

    def fail_over(self):
        """Every connection that is open now leads to a replica."""
        self.replicas = set(self.connections)

    def answer_gremlin(self, request, connection):
        script = request["gremlin"]
        steps = _QUOTED.sub("", script)
        if request.keys() != {"gremlin"} or not all(part.endswith(".iterate()") for part in steps.split(";")[:-1]):
            raise Failure("MalformedQuery", "No bindings, and only the last statement may go without iterate()")
        if len(script.encode()) >= 150 * 10**6 or steps.count("(") > 1500:
            raise Failure("QueryTooLarge", script)
        if "\0" in script or "\\u0000" in script.replace("\\\\", ""):
            raise Failure("InvalidParameter", script)
        if connection in self.replicas and re.search(r"add[VE]\(|drop\(", steps):
            raise Failure("ReadOnlyViolation", "This is a replica")
        fault = self.fault(script)
        if fault not in (None, HANG_UP):
            raise Failure(fault, script)
        try:
            answer = self.gremlin.post(re.sub(r"^g\.V\(\)\.hasLabel\('(\w+)'", self._with_joined_labels, script))
        except ScriptError as error:
            codes = {"already exists": "ConstraintViolation", "Failed to interpret": "MalformedQuery"}
            code = next((code for text, code in codes.items() if text in str(error)), "InternalFailure")
            raise Failure(code, str(error)) from None
        return None if fault else answer

    def _with_joined_labels(self, found):
        """To Neptune a vertex `A::B` has both labels. To TinkerPop it has that one."""
        return found[0] + "".join(f",'{labels}'" for labels in self._joined_labels if found[1] in labels.split("::"))

    def answer_loader(self, method, job_id, query, request):
        jobs = self.loader.jobs
        if method == "POST":
            if (request["format"], request["iamRoleArn"], request["region"]) != ("csv", ROLE, REGION):
                raise Failure("InvalidParameter", "Wrong format, role or region")
            if not request.get("queueRequest") and any(job.status in RUNNING for job in jobs.values()):
                raise Failure("BadRequest", "Another job runs")
            return {"loadId": self.loader.start(request)}
        if not job_id:
            return {"loadIds": list(reversed(jobs))[:100]}
        if job_id not in jobs:
            raise Failure("BulkLoadIdNotFound", job_id)
        if method == "GET":
            return jobs[job_id].report(int(query.get("errorsPerPage", 10)) if query.get("errors") == "true" else 0)
        if jobs[job_id].status not in RUNNING:
            raise Failure("BadRequest", "The job has ended")
        self.loader.cancel(jobs[job_id])
        return {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The client gave up waiting.
            super().handle()

    def do_POST(self):
        neptune, url = self.server.neptune, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        service, _, job_id = url.path[1:].partition("/")
        neptune.awake.wait()
        neptune.requests[service] += 1
        neptune.connections.add(self.client_address)
        try:
            if neptune.iam_auth and not self._is_signed(body):
                raise Failure("AccessDenied", "Missing or wrong signature")
            request = json.loads(body or "{}")
            if service == "gremlin":
                status, answer = 200, neptune.answer_gremlin(request, self.client_address)
            elif service == "status":
                status, answer = 200, json.dumps({"status": "healthy"})
            else:
                payload = neptune.answer_loader(self.command, job_id, dict(parse_qsl(url.query)), request)
                status, answer = 200, json.dumps({"status": "200 OK", "payload": payload})
        except Failure as failure:
            code, message = failure.args
            status = _STATUS.get(code, 500)
            answer = json.dumps({"code": f"{code}Exception", "detailedMessage": message, "requestId": str(uuid4())})
        if answer is None:
            self.close_connection = True
            return
        content = answer.encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass

    def _is_signed(self, body):
        given = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", self.headers.get("Authorization", ""))
        if not given:
            return False
        url = urlsplit(self.path)
        headers = {name: self.headers[name] for name in given[1].split(";")}
        address = f"http://{self.headers['Host']}{url.path}"
        request = AWSRequest(self.command, address, headers, body, dict(parse_qsl(url.query)))
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(KEY, SECRET), "neptune-db", REGION)
        return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == given[2]
